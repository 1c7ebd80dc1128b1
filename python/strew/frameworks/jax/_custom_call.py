"""An operation as one custom call of XLA's, which runs without Python."""

import re
from collections.abc import Sequence
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from strew import _core
from strew._framework import Arrays
from strew._inference import infer
from strew._operation import Operation
from strew._types import Array
from strew.frameworks.jax._encoding import encode
from strew.frameworks.jax._plans import PlanKey

_TARGET = "strew"


def _installed_version() -> tuple[int, ...]:
    header = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h").read_text("utf-8")
    return tuple(map(int, re.findall(r"#define XLA_FFI_API_M(?:AJ|IN)OR (\d+)", header)))


def check_version(built: tuple[int, ...], installed: tuple[int, ...]) -> None:
    """Refuse to register a handler that XLA would reject, which would keep JAX from starting."""
    if installed[:1] == built[:1] and installed >= built:
        return
    ours, theirs = (".".join(map(str, version)) for version in (built, installed))
    way_out = "upgrade JAX" if installed < built else "upgrade strew"
    raise ImportError(
        f"strew was built for version {ours} of XLA's FFI, but JAX {jax.__version__} has {theirs}; "
        f"{way_out}"
    )


def register() -> None:
    """Give XLA the handlers. JAX holds the CUDA one until it has such a back end, if ever."""
    if not hasattr(_core, "xla_handlers"):
        raise ImportError("strew was built with STREW_JAX=OFF, so JAX cannot trace it; rebuild it")
    check_version(_core.XLA_FFI_VERSION, _installed_version())
    for platform, handler in _core.xla_handlers().items():
        try:
            jax.ffi.register_ffi_target(_TARGET, handler, platform=platform)
        except jax.errors.JaxRuntimeError as error:
            # Only XLA knows how old a version it still takes.
            raise ImportError(f"JAX {jax.__version__} refuses this strew; upgrade strew") from error


def custom_call(
    operation: Operation, x: Array, indices: Arrays, values: Arrays, keys: Sequence[PlanKey | None]
) -> list[Array]:
    """Stage `operation`. A scatter works on the memory of `x`, which XLA copies only if it must."""
    shape, definition = infer(operation, x, indices, values).shape, operation.definition
    specs = [] if definition.outputs == "positions" else [jax.ShapeDtypeStruct(shape, x.dtype)]
    if definition.outputs != "values":
        # Positions are int64, which JAX may have turned off, so they come as their two halves.
        specs.append(jax.ShapeDtypeStruct((*shape, 2), np.int32))
    aliases = {0: 0} if definition.direction == "scatter" else {}
    call = jax.ffi.ffi_call(_TARGET, specs, input_output_aliases=aliases)
    plans = {"plans": ";".join(key.text if key else "" for key in keys)} if any(keys) else {}
    *results, last = call(
        x, *indices, *values, text=encode(operation), indices=np.int32(len(indices)), **plans
    )
    if definition.outputs != "values":
        is_wide = jax.config.jax_enable_x64
        last = jax.lax.bitcast_convert_type(last, jnp.int64) if is_wide else last[..., 0]
    return [*results, last]
