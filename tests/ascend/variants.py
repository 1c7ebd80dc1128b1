"""Every form in which a kernel is launched."""

import itertools

import torch
from toolchain import Variant

from strew.frameworks.torch._ascend import kernels
from strew.frameworks.torch._ascend.launch import TILES

I8, I64, F32 = torch.int8, torch.int64, torch.float32
SIGNED = (I8, torch.int16, torch.int32)


def variant(name, dtypes, **constants):
    return Variant.of(getattr(kernels, name), dtypes, tile=TILES[name], **constants)


VARIANTS = [
    *(
        variant("resolve", (I64, I64), bounds=bounds)
        for bounds in ("error", "drop", "clamp", "crop", "periodic")
    ),
    *(variant("move", (dtype, dtype, *[I64] * 4)) for dtype in SIGNED),
    *(
        variant("fold", (dtype, dtype, *[I64] * 4), subtracts=subtracts, rounds_each=rounds_each)
        for dtype in (*SIGNED, F32, torch.float16, torch.bfloat16)
        for subtracts, rounds_each in itertools.product((False, True), repeat=2)
        if not rounds_each or dtype in (torch.float16, torch.bfloat16)
    ),
    *(
        variant(name, dtypes, mantissa=mantissa, bias=bias)
        for name, dtypes in (("quantize", (I8, F32, F32, F32)), ("dequantize", (F32, I8, F32)))
        for mantissa, bias in ((0, 0), *kernels.FLOAT8.values())
    ),
]
