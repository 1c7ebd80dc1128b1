"""The calls that are timed: each function of torch_scatter, in each shape and pass."""

from dataclasses import dataclass
from typing import Any

import torch

_OPS = ("sum", "add", "mean", "min", "max")
FUNCTIONS = (
    "scatter",
    *(f"scatter_{op}" for op in (*_OPS, "mul", "std", "logsumexp", "softmax", "log_softmax")),
    *(
        name
        for form in ("coo", "csr")
        for name in (f"segment_{form}", *(f"segment_{op}_{form}" for op in _OPS), f"gather_{form}")
    ),
)


@dataclass(frozen=True)
class Case:
    """`values` floats in rows of `width`, with `length` rows in the average segment."""

    function: str
    values: int
    width: int
    length: int
    backward: bool

    @property
    def rows(self) -> int:
        return max(self.values // self.width, 1)

    def arguments(self, extra_rows: int = 0) -> dict[str, Any]:
        """Return the call's seeded arguments, by name. The first is `src`."""
        rows = self.rows + extra_rows
        segments = max(rows // self.length, 1)
        seeded = torch.Generator().manual_seed(rows)
        index = torch.randint(segments, (rows,), generator=seeded)
        gathers = self.function.startswith("gather")
        shape = (segments if gathers else rows, *([self.width] if self.width > 1 else []))
        src = torch.randn(shape, generator=seeded).requires_grad_(self.backward)
        if self.function.startswith("scatter"):
            return {"src": src, "index": index, "dim": 0, "dim_size": segments}
        index = index.sort().values
        if self.function.endswith("csr"):
            return {"src": src, "indptr": torch.searchsorted(index, torch.arange(segments + 1))}
        return {"src": src, "index": index} | ({} if gathers else {"dim_size": segments})
