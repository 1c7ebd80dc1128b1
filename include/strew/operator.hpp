#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "strew/detail/export.hpp"
#include "strew/detail/quirks.hpp"
#include "strew/dtype.hpp"
#include "strew/options.hpp"

namespace strew {

/// How indices address a tensor.
enum class Form : std::int32_t { slices = 1, nd, elements, windows, cache, key };

enum class Direction : std::int32_t { scatter = 1, gather };

struct Request;

/// One row of the operator table: a native call, or another system's. Only strew makes them.
struct Operator {
  /// `scatter_nd`, or `ascend.tensor_scatter_sub`.
  std::string_view name;
  /// Internal. strew's own, whose defaults a plan replaces; another system's rules bind the plan.
  bool native = false;
  Direction direction = Direction::scatter;
  Form form = Form::slices;
  /// `unset` if the caller, or `adapt`, chooses.
  Op op = Op::unset;

  // Internal, from here on.

  // The defaults for what a request leaves unset.
  Negative negative = Negative::from_end;
  Bounds bounds = Bounds::error;
  Accumulator accumulator = Accumulator::automatic;
  /// For `min` and `max`. Other ops propagate a NaN.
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

/// The order may change.
STREW_API std::span<const Operator> operators();

/// Throws `Error` if the table has no such row.
STREW_API const Operator& find_operator(std::string_view name);

}  // namespace strew
