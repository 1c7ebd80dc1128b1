"""The kernels. Each gives the same bits on any number of programs, in any order.

Offsets count elements, in 64 bits. A *line* is a contiguous run of `width` elements, and a window
is several lines, whose offsets from its start stand in a table. Lines are cut into tiles that fit
the on-chip buffer.
"""

import inspect
from collections.abc import Callable
from typing import Any

import triton
import triton.language as tl

# What `resolve` gives in place of an offset. Among the components of a tuple, the least counts.
SKIPPED = tl.constexpr(-1)
REFUSED = tl.constexpr(-2)
PADDING = tl.constexpr(-3)

# The 8-bit floats: the bits of the mantissa, and the bias of the exponent.
FLOAT8 = {"float8_e4m3fn": (3, 7), "float8_e5m2": (2, 15)}


def _kernel(function: Callable[..., None]) -> Any:
    """Compile once for each type, and not again for a size that is 1 or a multiple of 16."""
    return triton.jit(function, do_not_specialize=list(inspect.signature(function).parameters))


@triton.jit
def _where_negative(tested: tl.tensor, value: tl.tensor) -> tl.tensor:
    """Return `value`, or 0. A chain of 64-bit selects crashes the 950's compiler."""
    return (tested >> 63) & value


@_kernel
def resolve(
    offsets: tl.tensor, indices: tl.tensor, count: tl.int64, extent: tl.int64, length: tl.int64,
    page: tl.int64, page_stride: tl.int64, stride: tl.int64, wrap: tl.int64, padding: tl.int64,
    tile: tl.constexpr, bounds: tl.constexpr,
) -> None:  # fmt: skip
    """Add one component of each step's index to its offset, as `src/spec/index_rules.hpp` does.

    A window of `length` positions is that many steps in a row, each with the window's start. A
    negative index has `wrap` added, and the outcome `padding`. The axis has pages of `page`.
    """
    for block in range(tl.program_id(0), tl.cdiv(count, tile), tl.num_programs(0)):
        steps = tl.cast(block, tl.int64) * tile + tl.arange(0, tile)
        index = tl.load(indices + steps, mask=steps < count)
        before = tl.load(offsets + steps, mask=steps < count)
        start, within = index + _where_negative(index, wrap), steps % tl.maximum(length, 1)
        worst = tl.minimum(before, _where_negative(index, padding))
        # Held this near, a start cannot overflow, and is outside exactly where it was.
        near = tl.minimum(tl.maximum(start, -length - 1), extent + 1)
        if bounds == "periodic":
            place = (start % extent + extent + within) % extent
        elif bounds == "clamp":
            place = tl.minimum(tl.maximum(near, 0), extent - length) + within
        else:
            place = near + within
            if bounds == "crop":
                room = tl.minimum(place, extent - 1 - place)
            else:
                room = tl.minimum(near, extent - length - near)
            outside: tl.constexpr = REFUSED if bounds == "error" else SKIPPED
            worst = tl.minimum(worst, _where_negative(room, outside))
        offset = before + place // page * page_stride + place % page * stride
        tl.store(
            offsets + steps, offset + _where_negative(worst, worst - offset), mask=steps < count
        )


@_kernel
def move(
    target: tl.tensor, source: tl.tensor, to_windows: tl.tensor, from_windows: tl.tensor,
    to_lines: tl.tensor, from_lines: tl.tensor, windows: tl.int64, lines: tl.int64, width: tl.int64,
    tile: tl.constexpr,
) -> None:  # fmt: skip
    """Copy windows, no two of which go to the same place."""
    tiles = tl.cdiv(width, tile)
    for item in range(tl.program_id(0), windows * lines * tiles, tl.num_programs(0)):
        window, line = item // tiles // lines, item // tiles % lines
        columns = item % tiles * tile + tl.arange(0, tile)
        first = tl.load(from_windows + window) + tl.load(from_lines + line)
        values = tl.load(source + first + columns, mask=columns < width)
        first = tl.load(to_windows + window) + tl.load(to_lines + line)
        tl.store(target + first + columns, values, mask=columns < width)


@triton.jit
def _widen(values: tl.tensor) -> tl.tensor:
    if values.dtype.is_floating():
        return values.to(tl.float32)
    else:  # noqa: RET505 - Triton would compile both returns
        return values


@_kernel
def fold(
    target: tl.tensor, updates: tl.tensor, to_windows: tl.tensor, runs: tl.tensor,
    from_windows: tl.tensor, to_lines: tl.tensor, windows: tl.int64, lines: tl.int64,
    width: tl.int64, tile: tl.constexpr, subtracts: tl.constexpr, rounds_each: tl.constexpr,
) -> None:  # fmt: skip
    """Add to window w of `target` the updates from `runs[w]` up to `runs[w + 1]`, in that order.

    Only one program has any element of `target`. The lines of an update follow one another.
    """
    tiles = tl.cdiv(width, tile)
    for item in range(tl.program_id(0), windows * lines * tiles, tl.num_programs(0)):
        window, line = item // tiles // lines, item // tiles % lines
        columns = item % tiles * tile + tl.arange(0, tile)
        mask = columns < width
        places = target + tl.load(to_windows + window) + tl.load(to_lines + line) + columns
        total = _widen(tl.load(places, mask=mask))
        for step in range(tl.load(runs + window), tl.load(runs + window + 1)):
            first = tl.load(from_windows + step) + line * width
            update = _widen(tl.load(updates + first + columns, mask=mask))
            total = total - update if subtracts else total + update
            if rounds_each:
                # Left to a bfloat16 addition, the compiler would round once, after the loop.
                total = total.to(target.dtype.element_ty).to(tl.float32)
        tl.store(places, total.to(target.dtype.element_ty), mask=mask)


@triton.jit
def _bits(values: tl.tensor) -> tl.tensor:
    return values.to(tl.int32, bitcast=True)


@triton.jit
def _floats(bits: tl.tensor) -> tl.tensor:
    return bits.to(tl.float32, bitcast=True)


@_kernel
def quantize(
    codes: tl.tensor, reals: tl.tensor, scales: tl.tensor, zero_points: tl.tensor, count: tl.int64,
    tile: tl.constexpr, mantissa: tl.constexpr, bias: tl.constexpr,
) -> None:  # fmt: skip
    """Round float32 as `src/spec/quantization.hpp` does. A `mantissa` of 0 stands for int8."""
    for block in range(tl.program_id(0), tl.cdiv(count, tile), tl.num_programs(0)):
        places = tl.cast(block, tl.int64) * tile + tl.arange(0, tile)
        mask = places < count
        quotients = tl.load(reals + places, mask=mask) / tl.load(scales + places, mask=mask)
        bits = _bits(quotients + tl.load(zero_points + places, mask=mask))
        magnitude = bits & 0x7FFFFFFF
        if mantissa == 0:
            # At 1.5 * 2^23 a float's ulp is 1, so the addition does the rounding.
            whole = _bits(_floats(tl.minimum(magnitude, 0x43000000)) + 12582912.0) - 0x4B400000
            code = tl.where(bits < 0, -whole, tl.minimum(whole, 127))
            code = tl.where(magnitude > 0x7F800000, 0, code)
        else:
            # This one rounds to the ulp of the nearest codes, and counts them in the low byte.
            least: tl.constexpr = (128 - bias) << 23
            finite = tl.minimum(magnitude, 0x48000000)
            power = tl.maximum(finite & 0x7F800000, least)
            total = _bits(_floats(finite) + _floats(power + ((23 - mantissa) << 23)))
            code = ((power - least) >> (23 - mantissa)) + (total & 0xFF)
            code = tl.minimum(code, 0x7E if mantissa == 3 else 0x7B)
            code = tl.where(magnitude > 0x7F800000, 0x7F, tl.where(bits < 0, code - 128, code))
        tl.store(codes + places, code.to(tl.int8), mask=mask)


@_kernel
def dequantize(
    reals: tl.tensor, codes: tl.tensor, scales: tl.tensor, count: tl.int64, tile: tl.constexpr,
    mantissa: tl.constexpr, bias: tl.constexpr,
) -> None:  # fmt: skip
    """Multiply the value of each code by its scale, in float32."""
    for block in range(tl.program_id(0), tl.cdiv(count, tile), tl.num_programs(0)):
        places = tl.cast(block, tl.int64) * tile + tl.arange(0, tile)
        mask = places < count
        code = tl.load(codes + places, mask=mask).to(tl.int32)
        if mantissa == 0:
            value = code.to(tl.float32)
        else:
            magnitude = code & 0x7F
            normal = magnitude * (1 << (23 - mantissa)) + ((127 - bias) << 23)
            subnormal = _bits(magnitude.to(tl.float32) * 2.0 ** (1 - bias - mantissa))
            bits = tl.where(magnitude < (1 << mantissa), subnormal, normal)
            if mantissa == 2:
                bits = tl.where(magnitude == 0x7C, 0x7F800000, bits)
            bits = tl.where(magnitude > (0x7E if mantissa == 3 else 0x7C), 0x7FC00000, bits)
            value = _floats(bits | (code & -0x80000000))
        product = _bits(value * tl.load(scales + places, mask=mask))
        product = tl.where((product & 0x7FFFFFFF) > 0x7F800000, 0x7FC00000, product)
        tl.store(reals + places, _floats(product), mask=mask)
