#pragma once

#include "spec/problem.hpp"
#include "strew/request.hpp"

// Each form checks its shapes and says how indices address `problem.target`: it gives `values` its
// shape, and fills in the steps, the window and the components. It serves both directions.

namespace strew::lowering {

void address_slices(const Request& request, Problem& problem);
void address_nd(const Request& request, Problem& problem);
void address_elements(const Request& request, Problem& problem);
void address_windows(const Request& request, Problem& problem);
void address_cache(const Request& request, Problem& problem);
void address_paged(const Request& request, Problem& problem);
void address_key(const Request& request, Problem& problem);

/// Makes the updates of a slices problem the rows that `request.source_index` picks.
void gather_updates(const Request& request, Problem& problem);

/// Appends a step axis to `values`, and returns its number. `walks` is as in `Problem::walks`.
int add_step_axis(Problem& problem, std::int64_t extent, int walks = kNoAxis);

void add_window_axis(Problem& problem, std::int64_t extent, int walks);

/// Appends window axes that cover the target's axes from `first` up to `end`.
void add_whole_axes(Problem& problem, int first, int end);

/// Lets `index` address `target_axis`. Its axes run along the step axes, in order, so every axis of
/// `values` must be there already.
Component& add_component(Problem& problem, const View& index, int target_axis,
                         const Options& options);

}  // namespace strew::lowering
