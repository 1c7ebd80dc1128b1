#pragma once

#include <cstdint>
#include <vector>

#include "backends/cuda/kernels/elementwise.hpp"
#include "lowering/loop_nest.hpp"

// Writes nests and views, at their present addresses, in the form that kernels take.

namespace strew::cuda {

Steps steps_of(const Problem& problem, const LoopNest& nest);

/// Each index tuple once, with no dst rows or src rows. Unlike a nest, it allows an empty window.
Steps tuples_of(const Problem& problem);

/// Whether whole elements can be loaded and stored at once.
bool has_aligned_elements(const Problem& problem, const LoopNest& nest);

/// The largest power of two, up to `kWidestLane`, that divides every row's address and size, if
/// rows are contiguous; else 0.
std::int64_t row_alignment(const Problem& problem, const LoopNest& nest);

/// Whether neighbouring steps' values are closer than a row's, as in column-major tensors. The row
/// then joins the outer window.
bool steps_are_finer(const Problem& problem, const LoopNest& nest);

std::int64_t window_elements(const LoopNest& nest);

/// Lanes wider than an element need such a `row_alignment`. Narrower ones cut each element up.
Window window_of(const Problem& problem, const LoopNest& nest, std::int64_t lane_bytes);

/// The window with the widest lanes that bytes can be copied in.
Window window_to_copy(const Problem& problem, const LoopNest& nest);

/// Takes the strides of up to `Walk::kWalked` tensors of one shape, which must not be empty.
Walk walk_of(Dims shape, std::vector<Dims> strides);

Operand operand_of(const View& view);

}  // namespace strew::cuda
