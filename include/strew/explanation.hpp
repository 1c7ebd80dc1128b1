#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "strew/operator.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

namespace strew {

/// What a call would do.
struct Explanation {
  std::string_view name;
  Form form = Form::slices;
  /// `unset` for a gather.
  Op op = Op::unset;
  Negative negative = Negative::unset;
  Bounds bounds = Bounds::unset;
  /// The name of the type that holds an element's running value, or `exact`.
  std::string_view accumulator;

  std::int64_t x_elements = 0;
  /// The row-major strides of the shape of `x`, in elements.
  Dims x_strides;
  /// Index positions.
  std::int64_t steps = 0;
  /// Components in each index tuple.
  int index_depth = 0;
  /// Elements that one step addresses.
  std::int64_t window_elements = 0;

  /// Steps that are skipped whole.
  std::int64_t skipped = 0;
  /// Steps that `negative` leaves with a component out of range, whatever `bounds` then does.
  std::int64_t out_of_range = 0;

  // How the work is done. These values are for people, and may differ in any version.

  std::string_view backend;
  std::string_view strategy;
  /// The kernel that each thread runs: `apply` (rows), `stream` (single elements), `accumulate`
  /// (running values), `exact` (exact sums), `terms` (segments), `messages` or `dots` (edges), some
  /// with a method after a slash; or `stages` for several.
  std::string_view kernel;
  std::string_view isa;
  int threads = 1;
  /// Elements per kernel row, once axes are merged.
  std::int64_t row_elements = 0;
  std::size_t scratch_bytes = 0;
};

}  // namespace strew
