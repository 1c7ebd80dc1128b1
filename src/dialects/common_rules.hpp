#pragma once

#include <string_view>

#include "strew/request.hpp"

// Rules that the `canonicalize` functions of several dialects share. None reads a tensor's data.

namespace strew::dialects {

/// Returns `options`. Throws `Error` if one could change a result, since a dialect fixes those.
Options execution_only(const Options& options);

/// Throws `Error` unless `shape` has from `lowest` to `highest` axes.
void require_rank(std::string_view name, const Dims& shape, int lowest, int highest);

/// For the systems that do not broadcast their updates.
void require_updates_shape(const Request& request, const Dims& shape);

/// The number of axes that each tuple names in the nd form. Throws `Error` if `x` lacks them.
std::int64_t tuple_depth(const Dims& x, const Dims& indices);

/// The shape of the updates in the nd form.
Dims nd_updates_shape(const Request& request);

/// The shape of `x[key]`, and whether an integer index of the key addresses an empty axis.
struct Selection {
  Dims shape;
  bool indexes_empty_axis = false;
};

Selection selection_of(const Request& request);

/// Refuses updates of a higher rank than `shape`. The key form would drop their leading axes of 1.
void require_updates_rank_within(const Request& request, const Dims& shape);

/// Refuses a collapsed axis whose slice size is not 1. The windows form would also take 0.
void require_unit_collapsed_sizes(const Request& request);

/// In the windows form, lets a call on an empty `x` pass if it has nothing to read.
void tolerate_empty_operand(Request& request);

}  // namespace strew::dialects
