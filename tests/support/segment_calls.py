"""One call of each function of torch_scatter, for any module that has them."""

import torch

from strew.dialects import torch_scatter as dialect

NAMES = dialect.__all__
# The original does these in plain PyTorch.
PLAIN = ["scatter", "scatter_add", "scatter_mean", "scatter_std", "scatter_sum"]


def inputs(name, rows=7, segments=4, width=3, dtype=torch.float32):
    """Return `src` and its index. Segment 1 is empty, and the last is not."""
    seeded = torch.Generator().manual_seed(rows)
    index = torch.randint(2, segments, (rows,), generator=seeded)
    index[:2] = torch.tensor([segments - 1, 0])
    shape = (segments if name.startswith("gather") else rows, width)
    src = (4 * torch.randn(shape, generator=seeded)).to(dtype)
    if not name.startswith("scatter"):
        index = index.sort().values
    if name.endswith("csr"):
        index = torch.searchsorted(index, torch.arange(segments + 1))
    return src, index


def options(name, size=None):
    """Return the keywords that go with `inputs`. `size` is given where a function takes one."""
    is_sized = size is not None and not name.endswith("csr") and not name.startswith("gather")
    return ({"dim": 0} if name.startswith("scatter") else {}) | (
        {"dim_size": size} if is_sized else {}
    )


def parts(result):
    return [result] if isinstance(result, torch.Tensor) else list(result)


def both_passes(function, src, *rest):
    """Return the results, and then the gradient in `src`."""
    src = src.detach().requires_grad_()
    results = parts(function(src, *rest))
    cotangent = torch.arange(results[0].numel()).sin().view(results[0].shape).to(results[0])
    return [*(part.detach() for part in results), *torch.autograd.grad(results[0], src, cotangent)]
