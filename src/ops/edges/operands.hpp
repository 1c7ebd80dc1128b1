#pragma once

#include <vector>

#include "runtime/program.hpp"

namespace strew::edges {

/// Whether copying a tensor, so that its rows are contiguous, costs less than the request's edges
/// gain, and fits its scratch limit.
bool gains_from_packing(const View& rows, const Request& request);

/// A temporary for such a copy, which it takes off that limit.
MutableView room_to_pack(Program& program, const View& rows, Request& request);

/// Whether converting a whole table costs less than converting the rows that so many edges pick.
bool gains_from_converting(const View& table, std::int64_t edges);

/// Replaces each input of `request` that so gains by a temporary. `gate` holds its new gate.
void pack_inputs(Program& program, Request& request, std::vector<View>& gate);

/// Appends a stage that only checks both indices, and has `explain` describe `problem`, for which
/// the next stages stand. `request`, from which it was lowered, still has the caller's options.
void begin_stages(Program& program, const Request& request, const Problem& problem);

/// A temporary that holds the int64 numbers from 0 up to `end`.
View counting(Program& program, std::int64_t end);

/// Copies `from` to `to`, converting it if their dtypes differ.
void assign(Program& program, const MutableView& to, const View& from, const Options& options);

/// A view of a temporary, or of the caller's `out`, as the output that it is.
inline MutableView writable(const View& view) {
  return {const_cast<void*>(view.data), view.dtype, view.shape, view.strides, view.device};
}

}  // namespace strew::edges
