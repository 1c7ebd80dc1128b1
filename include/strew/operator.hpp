#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "strew/dtype.hpp"
#include "strew/export.hpp"
#include "strew/options.hpp"

namespace strew {

/// How indices address a tensor.
enum class Form : std::int32_t { slices = 1, nd, elements, windows, cache, key };

enum class Direction : std::int32_t { scatter = 1, gather };

/// Rules of other systems that the native calls do not offer.
struct Quirks {
  /// Test a tuple's flat row-major offset, not each component, and skip it if that is outside.
  bool flat_bounds = false;
  /// Refuse a negative index, whatever `bounds` does with a large one.
  bool refuse_negative = false;
  /// Visit the index positions with their first axis fastest.
  bool column_major_order = false;
  /// Let the lists of a `ScatterDims` be unsorted, which transposes the window.
  bool unsorted_dims = false;
  /// In `min` and `max`, any update replaces a stored NaN.
  bool replace_stored_nan = false;
  /// `mean` rounds or wraps its sum to the element type before it divides.
  bool mean_narrows_sum = false;
  /// `mean` adds the old value to the sum but not to the count.
  bool mean_omits_self_from_count = false;
  /// An integer `mean` rounds towards zero.
  bool mean_truncates = false;
};

struct Request;

/// One row of the operator table: a native call, or another system's.
struct Operator {
  /// `scatter_nd`, or `ascend.tensor_scatter_sub`.
  std::string_view name;
  Direction direction = Direction::scatter;
  Form form = Form::slices;
  /// `unset` if the caller, or `adapt`, chooses.
  Op op = Op::unset;

  // The defaults for what a request leaves unset.
  Negative negative = Negative::from_end;
  Bounds bounds = Bounds::error;
  Accumulator accumulator = Accumulator::automatic;
  Nan nan = Nan::propagate;
  Quirks quirks = {};

  DTypeSet element_types = kAllTypes;
  /// float32 and float64 indices, where listed, must hold whole numbers.
  DTypeSet index_types = kIntegers;
  /// Whether the operator's own spelling updates its first argument.
  bool in_place = false;
  /// Whether it scatters rows of `updates` that `Request::source_index` picks.
  bool gathers_updates = false;
  /// The way out that an index error offers. If empty, it names the native options.
  std::string_view advice = {};
  /// What index errors call `x` and `indices`, if not what the form does.
  std::string_view target_name = {};
  std::string_view indices_name = {};
  /// Checks the original's constraints, and restates the request in native terms. It reads no
  /// tensor's data, and `request.out` may still be unset.
  void (*adapt)(Request& request) = nullptr;
};

STREW_API std::span<const Operator> operators();

/// Throws `Error` if the table has no such row.
STREW_API const Operator& find_operator(std::string_view name);

}  // namespace strew
