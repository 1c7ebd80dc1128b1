#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/cpu/threads/workers.hpp"
#include "base/layout.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

// The loops of the passes that are neither a scatter nor a gather.

namespace strew::cpu {

/// The threads worth waking for a pass over `elements`.
Workers workers_for(std::int64_t elements, const Options& options);

/// Cuts 0 to `count` into one range per worker and calls `task(part, begin, end)` for each, in the
/// default float mode. `task` must not throw.
void for_each_part(const Workers& workers, std::int64_t count,
                   FunctionRef<void(int, std::int64_t, std::int64_t)> task);

/// Evenly spaced elements of `N` tensors.
template <std::size_t N>
struct Span {
  std::array<std::int64_t, N> offsets;
  std::array<std::int64_t, N> strides;
  /// The row-major position of the first.
  std::int64_t position;
  std::int64_t count;

  [[nodiscard]] std::int64_t offset(std::size_t tensor, std::int64_t i) const {
    return offsets[tensor] + i * strides[tensor];
  }
};

/// Calls `visit(span)`, in parallel, until the spans have covered `shape`.
template <std::size_t N, class Visit>
void for_each_span(Dims shape, std::array<Dims, N> strides, const Options& options, Visit visit) {
  const std::int64_t count = element_count(shape);
  if (count == 0) return;
  merge_axes(shape, strides);
  const int last = shape.size() - 1;
  const auto task = [&](int /*part*/, std::int64_t begin, std::int64_t end) {
    Dims at = unravel(begin, shape);
    Span<N> span{{}, {}, begin, 0};
    for (; span.position < end; span.position += span.count) {
      for (std::size_t t = 0; t < N; ++t) {
        span.strides[t] = strides[t][last];
        span.offsets[t] = 0;
        for (int axis = 0; axis <= last; ++axis) span.offsets[t] += at[axis] * strides[t][axis];
      }
      span.count = std::min(shape[last] - at[last], end - span.position);
      visit(Span<N>(span));  // a copy, which no store through a byte pointer can change
      at[last] = 0;
      for (int axis = last - 1; axis >= 0 && ++at[axis] == shape[axis]; --axis) at[axis] = 0;
    }
  };
  for_each_part(workers_for(count, options), count, task);
}

}  // namespace strew::cpu
