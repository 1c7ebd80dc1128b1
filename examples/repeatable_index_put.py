"""A large `index_put_(accumulate=True)` on two threads, without and with `strew.patch`.

Stock PyTorch lets its threads add to one element in whichever order they arrive, so the last bits
change from run to run. Under the patch, every run gives those of the serial loop.

    python examples/repeatable_index_put.py [updates]
"""

import sys

import numpy as np
import torch

import strew

RUNS, ROWS, WIDTH = 5, 1000, 16
updates = int(sys.argv[1]) if len(sys.argv) > 1 else 500_000

torch.set_num_threads(2)
torch.manual_seed(0)
index, values = torch.randint(ROWS, (updates,)), torch.randn(updates, WIDTH)
serial = np.zeros((ROWS, WIDTH), np.float32)
np.add.at(serial, index.numpy(), values.numpy())


def run_repeatedly(title: str) -> list[np.ndarray]:
    """Return the result of each run, and say how they compare."""
    results = [
        torch.zeros(ROWS, WIDTH).index_put_((index,), values, accumulate=True).numpy()
        for _ in range(RUNS)
    ]
    distinct = len({result.tobytes() for result in results})
    shares = ", ".join(f"{np.mean(result != serial):.0%}" for result in results)
    print(f"{title}: {distinct} distinct in {RUNS} runs; elements unlike the serial loop: {shares}")
    return results


stock = run_repeatedly("Stock PyTorch")
with strew.patch("torch") as report:
    patched = run_repeatedly("Under the patch")
print(report)
