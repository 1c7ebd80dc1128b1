"""strew as a JAX primitive, which every `strew.*` call on a traced array becomes.

The first call on a JAX array imports this module, and so does making a plan once JAX is imported.
Import it yourself only to run a function that another process has compiled or exported, or to pass
JAX a plan that is older than its import.

XLA runs the primitive as one custom call with no Python in it, under `jit`, `grad`, `jvp`,
`jacfwd`, `hessian`, `vmap`, `scan` and `shard_map`. A call on concrete arrays runs directly, and
compiles nothing. Tested with JAX 0.9.0, 0.10.2, 0.11.2 and 0.12.1.

# Under a transformation

- **Memory.** A scatter works on the buffer of `x` if that is donated, a `scan` carry or a
  temporary. Otherwise XLA copies `x` first.
- **In-place calls** take a `jax.Ref`, since arrays are immutable. For a cache that is an array, use
  `strew.dialects.onnx.tensor_scatter`.
- **Errors.** Shapes, dtypes and options raise while tracing. In compiled code a bad index is a
  `JaxRuntimeError` with the usual message, at the latest when the result is read. JAX makes it a
  `ValueError` once the function has run without one. A donated `x` or a `Ref` is then lost. XLA
  removes a call whose result is unused or empty, and its check with it.
- **Threads** are XLA's own, up to `strew.get_num_threads()`.
- **`vmap`** makes one call for the whole batch. It loops for torch_scatter's softmaxes, and, where
  the ids are batched, for a softmax, a tuple of ops or a segment op that `scatter` lacks.
- **Some values must be known** while tracing: `fill_value`, a mask, the index or offsets of a new
  plan, the ids of `coalesce`, and ids without `num_segments`.
- **Without `jax_enable_x64`**, 64-bit NumPy arguments and results are narrowed as JAX narrows them,
  but an integer that would change or a float that would overflow is a `ValueError`. Traced
  arithmetic is then in 32 bits, and wraps as `jnp.sum` does. Positions are int32, and a `dtype` of
  64 bits is refused.
- **Random keys** can be gathered and set. Any other op is a `TypeError`.
- **On several devices**, XLA gathers the operands on each. Use `shard_map` to work on the shards.
- **On a GPU** the custom call uses XLA's stream and scratch memory, and under `bounds="error"` it
  waits for its check. It has not run on a GPU.
- **`jax.export`** must allow the custom call "strew". Shapes cannot be symbolic.

# Plans under jit

A plan is a pytree whose one leaf is its index, so a new graph of the same length, size and policies
needs no new program. The program holds only the index, and each call on the CPU looks for a live
plan that matches it. Without one, as in an exported program or on a GPU, the call uses the index
and gives the same bits.

- Prefer to pass a plan as an argument. The call then finds it by the address of its index, through
  any `scan` or inner `jit`.
- If a plan is closed over, stacked or returned, XLA copies its index. Each call then compares every
  value, though it still sorts nothing. A closed-over index is compiled in as a constant.
- A plan that a compiled function returns has only the index. Keep the original, and pass that.
- Without `jax_enable_x64`, a plan of int64 keeps a second copy of its index, in int32.

# Building

The extension is compiled against one C header of jaxlib 0.9.0, which pip and `make` fetch, and
links nothing of JAX. A traced call raises `ImportError` if the installed JAX is older than that
header. Two CMake options change this:

- `STREW_JAXLIB_DIR` names the `jaxlib` package to take the header from. By default it is the one
  that Python finds.
- `STREW_JAX=OFF` builds without the header. JAX's arrays then work only outside transformations.
"""

import contextlib as _contextlib

# Plain arrays work even where the primitive cannot be registered. A traced call imports the module
# again, and so raises the reason.
with _contextlib.suppress(ImportError):
    from strew.frameworks.jax import _framework  # noqa: F401 - it registers the primitive

__all__: list[str] = []
