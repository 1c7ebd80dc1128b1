#pragma once

#include <string_view>

#include "strew/request.hpp"

// Rules that several systems share, for their operators' `canonicalize`. Nothing here reads a
// tensor's data.

namespace strew::dialects {

/// Returns the options of a dialect's function, whose system has rules of its own. Throws `Error`
/// if any is set that could change a result.
Options execution_only(const Options& options);

/// For the systems that do not broadcast their updates.
void require_updates_shape(const Request& request, const Dims& shape);

/// The number of axes that each tuple names in the nd form. Throws `Error` if `x` lacks them.
std::int64_t tuple_depth(const Dims& x, const Dims& indices);

/// The shape of the updates in the nd form.
Dims nd_updates_shape(const Request& request);

/// What `x[key]` comes to.
struct Selection {
  Dims shape;
  bool indexes_empty_axis = false;
};

Selection selection_of(const Request& request);

/// For the systems whose assignment to a key keeps leading axes of extent 1 in the updates.
void require_updates_rank_within(const Request& request, const Dims& shape);

/// A gather in the windows form may otherwise give a collapsed axis the size 0.
void require_unit_collapsed_sizes(const Request& request);

/// In the windows form, lets a call on an empty `x` pass if it has nothing to read.
void tolerate_empty_operand(Request& request);

}  // namespace strew::dialects
