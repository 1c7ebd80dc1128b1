#pragma once

#include <cstddef>
#include <cstdint>

#include "core/arithmetic.hpp"
#include "core/reduction.hpp"
#include "strew/dtype.hpp"
#include "strew/tuning.hpp"

// What the strategies see of the kernels. A kernel neither validates, allocates nor starts threads.

namespace strew::cpu {

/// Row `from[i]` goes to row `to[i]`, for i = 0, 1, 2, ...
struct Pairs {
  const std::int64_t* to;
  const std::int64_t* from;
  std::int64_t count;
};

/// Element c of row n lies at `base + n * unit + c * stride`.
struct Rows {
  std::byte* base;
  std::int64_t unit;
  std::int64_t stride;
  /// The rows come in no order and are not in the cache.
  bool prefetch;
};

struct Transfer {
  Rows to;
  Rows from;
  std::int64_t width;
  NanRule nan;
};

/// Combines the pairs in order. Returns how many elements went through SIMD lanes.
using ApplyKernel = std::int64_t (*)(const Pairs& pairs, const Transfer& transfer);

/// Stores each row of sums as its mean. `counts` has one entry per pair.
using MeanKernel = void (*)(const Pairs& pairs, const Transfer& transfer,
                            const std::int64_t* counts, MeanRule rule);

/// The kernels of one reduction. A stateless one needs only `apply`.
struct FoldKernels {
  /// Elements into running values.
  ApplyKernel apply;
  /// Copies elements to running values, and back.
  ApplyKernel start;
  ApplyKernel finish;
  MeanKernel finish_mean;
};

/// Consecutive indices of one component.
struct IndexRun {
  const std::byte* data;
  std::int64_t stride;
  DType dtype;
  /// What to add to a negative index.
  std::int64_t wrap;
  /// The last start at which the window fits.
  std::int64_t last;
  std::int64_t key_stride;
};

/// The numbers `first`, `first + step`, ...
struct Ramp {
  std::int64_t first;
  std::int64_t step;
};

struct Kernels {
  FoldKernels (*fold)(const Reduction& reduction);

  void (*write_ramp)(std::int64_t* numbers, std::int64_t count, Ramp ramp);

  /// Writes `ramp` plus the keys that the components give. Where a window does not simply fit, so
  /// that a policy must decide, the key is negative; returns whether there is any such.
  bool (*resolve)(std::int64_t* keys, std::int64_t count, Ramp ramp, const IndexRun* components,
                  int depth);

  /// Keeps, in order, the entries whose key is from `first` up to `end`, and returns their number.
  std::int64_t (*keep)(std::int64_t* keys, std::int64_t* positions, std::int64_t count,
                       std::int64_t first, std::int64_t end);
};

namespace baseline {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace avx512 {
extern const Kernels kKernels;
}

}  // namespace strew::cpu
