"""strew's operators in PyTorch, which importing this module registers.

The first call on a tensor does so. Import it yourself only to load a saved graph that holds them.

Tested with PyTorch 2.9.0 and 2.16.0, and `torch.compile` with 2.10 too.

# Autograd and transformations

- `backward`, forward mode and higher derivatives follow the rules in `strew.frameworks`.
- `torch.func.grad`, `jvp`, `vmap` and their nestings work, and a batch of scatters or gathers is
  one call.
- `torch.func.functionalize` raises an error, as do autograd's `vectorize=True` and
  `is_grads_batched`. For a Jacobian, use `torch.func.jacrev` or `jacfwd`.
- `fill_value`, `alpha` and a plan's index are constants. A tensor that requires grad or is traced
  is refused there, unless `torch.jit.trace` can keep it as an input.
- A call with no gradient and no tracing goes straight to the tensors' memory, past the dispatcher.
- From PyTorch 2.10 on, calls run on PyTorch's threads, up to the lesser of
  `torch.get_num_threads()` and `strew.get_num_threads()`. With older releases strew uses its own.

# Writing in place

`out=` and the in-place functions raise the version counter, so autograd notices if it had saved the
old values. Where a gradient is involved, the call computes a new tensor and copies it into place.
That differentiates as `copy_` does, so a leaf that requires grad is refused. Otherwise nothing is
copied, not even under Inductor. Take a view of a cache as another dtype outside the compiled
function, or Inductor copies the cache back.

# Compiling and exporting

Under `torch.compile` and `torch.export`, calls become `torch.ops.strew.apply`,
`apply_with_positions`, `update`, `count` and `unique`.

- Shapes may be dynamic. A new plan needs no new graph, nor do new integers in an index, a key or
  updates. Other Python numbers compile once for each value.
- A mask, `coalesce`, and a missing `num_segments` or `dim_size` give a shape that depends on data.
  `torch.compile` then breaks its graph or captures the size, as for `nonzero`. Pass the size to
  avoid that; `vmap` over the ids needs it.
- Plans serve both passes, as attributes or as arguments, and what autograd saves keeps them alive.
  Build a plan outside a function that must compile whole or that `torch.func` transforms. An
  exported program holds only the index.
- `torch.jit.trace` records each call as one node, `strew::call`, which makes the call anew. No size
  is frozen, gradients work, and the trace can be saved. The node holds the function's name and its
  arguments as JSON, in format 1.
- `torch.jit.script` takes only the functions of the `torch_scatter` package.
- An exported program or a saved trace needs strew's Python package to run.

# Export to ONNX

Both exporters of `torch.onnx.export` work, with dynamic sizes, on a module or an exported program.
They do not work on a trace that was made beforehand.

- `scatter`, `scatter_nd`, `scatter_elements`, `segment_reduce` and the caches without a `scale`
  export, as do their gathers and the `onnx` dialect.
- The op may be "set", "add", "sub", "mul", "min", "max" or "mean", with `include_self` and any
  accumulator but "exact".
- `bounds` must be "error", and `negative` must not be "drop", since ONNX has no other rules.

Any other call raises `NotImplementedError`, which says what ONNX lacks. ONNX Runtime gives strew's
values, NaN included, and refuses the same indices; only the sum in a mean of int64 may wrap there.
Every scatter becomes a `ScatterElements`, because the runtime's `ScatterND` loses updates to
repeated indices when it has several threads. ONNX itself promises no order, so on another runtime a
sum's last bits, and the winner of a "set", may differ.
"""

from strew.frameworks.torch import _framework, _jit_trace  # noqa: F401 - they register operators

__all__: list[str] = []
