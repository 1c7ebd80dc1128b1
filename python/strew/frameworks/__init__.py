"""strew inside other frameworks: their operators, their kernels and their threads.

Each module imports its framework, and so is loaded on first use, as in `strew.frameworks.torch`.

# The rules of gradients

PyTorch, JAX and TensorFlow share one set of rules, in forward and reverse mode. A derivative is
that of the result as strew computes it, under the call's own `negative` and `bounds`. Every sum in
it is one of strew's scatters, so a gradient has the same bits in every run and at every thread
count. Products and quotients of single elements are the framework's, so two frameworks or devices
may differ in the last bit.

Here `g` is the gradient of the element that an update reaches, and `y` is that element's result.

| Op | An update gets | The old value gets |
| --- | --- | --- |
| `set` | `g` if it is the last one there, else 0 | 0 where an update lands |
| `add`, `sub` | `g`, `-g` | `g` |
| `mean` | `g / count` | `g / count` |
| `min`, `max` | `g / ties` if it equals `y`, else 0 | the same |
| `mul` | `g` times the other factors | `g` times the updates |
| `div` | `-g * y / update`, even if `y` left the range | `g` divided by the updates |
| `first` | `g` if it is the first one there, else 0 | |
| `var` | `2 g (update - mean) / (count - ddof)`; 0 unless the count is above `ddof` | |
| `std` | that over `2 y`; 0 where `y` is 0 | |
| `logsumexp` | `g` times its softmax; 0 if `y` is -inf | |
| a gather | | the sum, in order, over the places that read it |

- A skipped update, id or edge gets 0, whatever it holds. A clamped one gets the gradient of the
  place where it lands. `fill_value` is a constant.
- With `include_self=False`, an old value that an update replaces gets 0, and is never a tie.
- -0 and +0 tie. Where the result is NaN, the NaNs that made it so share `g`. Under `nan="skip"` a
  NaN update is a skipped one.
- The gradient of a tuple of ops is the sum of theirs. Counts and positions have no derivative.
- For the 16-bit floats, counts and factors are worked out in float32.
- The slopes of `mul` and `div` hold for factors that are 0, infinite or NaN, and where a running
  product leaves the range. A tangent of 0 stays 0 under an infinite slope.
- Higher derivatives of a product with a factor that is not finite may be NaN, as the framework's
  own are. If m > 5 of an element's updates are 0 or not finite, a derivative of order m or more
  raises `NotImplementedError`; under `jit` and `vmap`, any of order 6 or more does.

# Gradients of the dialects

torch_scatter's `min` and `max` give all of `g` to the position that they return, as the originals
do. Under PyTorch's eager autograd its `mul` works in float64, so those slopes round once. Otherwise
a dialect follows the rules above, even where its original's gradients are wrong or missing:

| Original | There | In strew |
| --- | --- | --- |
| PyTorch's and TensorFlow's overwrites | every duplicate gets `g` | only the last |
| PyTorch's `amax`, `amin` without `include_self` | the old value can tie | it cannot |
| `min` and `max` with a NaN result | NaN in PyTorch, 0 in JAX | the NaNs share `g` |
| JAX's `multiply` and `divide` | refused without `unique_indices` | as above |
| JAX's `get` of a clamped index | dropped | goes to the element that was read |
| torch_scatter's `mul` | a factor of 0 gets 0 | it gets the others' product |
"""

from strew import _lazy

__dir__, __getattr__ = _lazy.lazy_submodules(__name__, __path__, "framework")
