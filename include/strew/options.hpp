#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

#include "strew/detail/tuning.hpp"
#include "strew/dtype.hpp"
#include "strew/executor.hpp"

namespace strew {

/// How an update combines with the element it reaches. There is no default. The bitwise ones are
/// named "and", "or" and "xor". Those from `first` on are for `segment_reduce` alone.
enum class Op : std::int32_t {
  unset,
  set,
  add,
  sub,
  mul,
  div,
  min,
  max,
  mean,
  bit_and,
  bit_or,
  bit_xor,
  first,
  count,
  var,
  std,
  logsumexp,
  argmin,
  argmax,

  // Other spellings.
  sum = add,
  prod = mul,
  last = set,
};

/// What a negative index means. It is applied before `Bounds`, to each component.
enum class Negative : std::int32_t {
  unset,         ///< `from_end`, but `out_of_range` for caches and segments
  from_end,      ///< add the axis's extent, once
  drop,          ///< padding: skip the whole update
  out_of_range,  ///< leave it to `Bounds`
};

/// What happens to a window that does not lie inside its axis.
enum class Bounds : std::int32_t {
  unset,     ///< `error`
  error,     ///< refuse the call
  drop,      ///< skip the whole window
  clamp,     ///< move the window inside
  crop,      ///< skip the elements outside
  periodic,  ///< take each element's coordinate modulo the extent
};

/// What holds a float element's running value, from `x` to its one final rounding. A named type
/// must be the element's own or the next wider; a `mean` also takes float64 for 16-bit floats.
enum class Accumulator : std::int32_t {
  unset,  ///< `automatic`
  /// Double precision for the sum inside a `mean` or a softmax. Otherwise float32 for the 16-bit
  /// floats, and the element type for the rest.
  automatic,
  element,  ///< round at every update
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
  /// For `add`, `sub` and `mean` on the CPU: the exact result, rounded once, so that the order of
  /// the updates does not matter.
  exact,
};

/// What becomes of an update that is NaN.
enum class Nan : std::int32_t {
  unset,      ///< `propagate`
  propagate,  ///< it takes part; in `min` and `max`, a NaN on either side wins
  skip,       ///< it takes no part in any op, and is not counted; a NaN in `x` stays
};

enum class Backend : std::int32_t {
  unset,      ///< the tuned code for the tensors' device
  reference,  ///< the serial loop that defines every result; slow, and for the CPU only
};

/// One element, held by value.
struct Scalar {
  DType dtype;
  std::array<std::byte, 16> bytes{};

  Scalar(DType type, const void* element) : dtype(type) {
    std::memcpy(bytes.data(), element, static_cast<std::size_t>(size_of(type)));
  }

  template <class T>
  explicit Scalar(T value) : Scalar(dtype_of<T>(), &value) {}
};

/// The most scratch memory a call takes by default, apart from copies of inputs that overlap its
/// output.
inline constexpr std::size_t kDefaultScratchLimit = std::size_t{1} << 30;

/// An option that cannot affect the call is ignored.
struct Options {
  Negative negative = Negative::unset;
  Bounds bounds = Bounds::unset;
  Accumulator accumulator = Accumulator::unset;
  /// If false, an element's first update replaces its old value. Not for `sub` and `div`.
  bool include_self = true;
  Nan nan = Nan::unset;
  /// What a gather gives for skipped elements, in the type of `x`. Zero if absent.
  std::optional<Scalar> fill_value = std::nullopt;

  // Nothing from here to `index_status` changes a result.

  /// An upper limit, which may exceed the cores. 0 stands for `get_num_threads()`, or for the
  /// executor's concurrency.
  int threads = 0;
  Backend backend = Backend::unset;
  Executor* executor = nullptr;
  /// In bytes. If the state of a wide accumulator, `mean` or `include_self=false` does not fit, the
  /// call works in parts and rereads the indices for each, so a small limit can cost much time.
  std::size_t scratch_limit = kDefaultScratchLimit;
  /// The `cudaStream_t` for tensors on a GPU.
  void* stream = nullptr;
  /// A word in the tensors' GPU memory that takes the place of index errors, so that a call never
  /// waits for the GPU. A refused index sets it to 1, and while it is not 0 no call that is given
  /// it writes anything. The caller clears it. Ignored on the CPU.
  std::int32_t* index_status = nullptr;

  /// For `gather_scatter`: the zeros that the result starts from take part in every op, and not
  /// only in `add`, `sub` and `div`.
  bool include_zeros = false;
  /// For the functions of `segments.hpp`: the axis of `data` at which the shape of `ids` begins. A
  /// `Request` may give it as its `axis` instead.
  int segment_axis = 0;
  /// `var` and `std` divide by the number of values less this.
  std::int64_t ddof = 0;

  /// Internal.
  Tuning tuning = {};
};

}  // namespace strew
