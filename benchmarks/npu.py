"""Times the Ascend dialect on an NPU beside torch_npu's own operators, and prints a table."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
import torch_npu

from benchmarks.report import table
from benchmarks.timing import quickest
from strew.dialects import ascend

_Call = Callable[[], Any]


def _halves(*shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=torch.float16).npu()


def _subtract(x: torch.Tensor, pairs: torch.Tensor, updates: torch.Tensor) -> torch.Tensor:
    """Return `TensorScatterSub`, for which torch_npu has no call."""
    return x.index_put(tuple(pairs.T), -updates, accumulate=True)


def _rows() -> Iterator[tuple[str, _Call, _Call]]:
    pairs = torch.randint(512, (500_000, 2)).npu()
    sums = _halves(512, 512, 64), pairs, _halves(len(pairs), 64)
    yield "tensor_scatter_sub", partial(ascend.tensor_scatter_sub, *sums), partial(_subtract, *sums)

    rows = _halves(100_000, 64), torch.randperm(100_000)[:50_000, None].npu(), _halves(50_000, 64)
    ours, theirs = ascend.scatter_nd_update, torch_npu.npu_scatter_nd_update_
    yield "scatter_nd_update", partial(ours, *rows), partial(theirs, *rows)

    for length in (1, 512):
        starts = torch.randint(512, (8,)).npu()
        write = _halves(8, 32, 1024, 128), starts, _halves(8, 32, length, 128), -2
        theirs = partial(torch_npu.scatter_update_, *write)
        yield f"scatter, {length} positions", partial(ascend.scatter, *write), theirs

    for count in (32, 4096):
        tokens = _halves(count, 8, 128), _halves(count, 8, 128)
        caches = _halves(512, 128, 8, 128), _halves(512, 128, 8, 128)
        slots = torch.randperm(512 * 128)[:count].npu()
        yield (
            f"scatter_pa_kv_cache, {count} tokens",
            partial(ascend.scatter_pa_kv_cache, *tokens, *caches, slots, cache_mode="Norm"),
            partial(torch_npu.npu_scatter_pa_kv_cache, *tokens, *caches, slots, cache_mode="Norm"),
        )


def _seconds(call: _Call) -> float:
    def until_done() -> None:
        call()
        torch.npu.synchronize()

    until_done()  # The first call compiles.
    return quickest(until_done, 1.0)


def main() -> None:
    """Print each row's least time, from the call until the device is idle."""
    torch.manual_seed(0)
    lines = []
    for name, *calls in _rows():
        ours, theirs = map(_seconds, calls)
        lines.append([name, f"{ours * 1e3:.3f}", f"{theirs * 1e3:.3f}", f"{theirs / ours:.2f}"])
    print(table([torch.npu.get_device_name(), "strew, ms", "torch_npu, ms", "Ratio"], lines))


if __name__ == "__main__":
    main()
