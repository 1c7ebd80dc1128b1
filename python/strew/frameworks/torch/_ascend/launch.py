"""Starts a kernel on the device's vector cores."""

import functools
from typing import Any

import torch
from triton.runtime import driver

# The elements of a tile. With the compiler's double buffers, twice as many overflow the 910B's.
TILES = {"resolve": 256, "move": 2048, "fold": 2048, "quantize": 1024, "dequantize": 1024}


@functools.cache
def count_cores(device: torch.device) -> int:
    """Return the number of vector cores."""
    return int(driver.active.utils.get_device_properties(device.index)["num_vectorcore"])


def launch(kernel: Any, items: int, *arguments: Any, **constants: Any) -> None:
    """Run `kernel`, which has at most `items` pieces of work, on the device of its first tensor."""
    device = arguments[0].device
    if items > 0:
        with torch.get_device_module(device).device(device):
            programs = min(items, count_cores(device))
            kernel[(programs,)](*arguments, tile=TILES[kernel.fn.__name__], **constants)
