#pragma once

#include "strew/view.hpp"

namespace strew {

/// StableHLO's scatter dimension numbers.
struct ScatterDims {
  Axes update_window_dims = {};
  Axes inserted_window_dims = {};
  Axes scatter_dims_to_operand_dims = {};
  int index_vector_dim = 0;
  Axes input_batching_dims = {};
  Axes scatter_indices_batching_dims = {};
};

/// StableHLO's gather dimension numbers.
struct GatherDims {
  Axes offset_dims = {};
  Axes collapsed_slice_dims = {};
  Axes start_index_map = {};
  int index_vector_dim = 0;
  Axes operand_batching_dims = {};
  Axes start_indices_batching_dims = {};

  /// The scatter that writes what this gather reads.
  [[nodiscard]] ScatterDims mirrored() const {
    return {offset_dims,      collapsed_slice_dims,  start_index_map,
            index_vector_dim, operand_batching_dims, start_indices_batching_dims};
  }
};

}  // namespace strew
