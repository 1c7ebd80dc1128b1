#pragma once

#include <cstddef>
#include <cstdint>

#include "spec/reduction.hpp"
#include "strew/dtype.hpp"

// The kernels of `backends/cpu/messages`. They read rows where they lie, and store no message.
// Their lists may be read `kListPadding` entries past the end, for prefetching.

namespace strew::cpu {

/// Contiguous rows, of which row i begins at `first + i * unit`.
struct NodeRows {
  const std::byte* first = nullptr;
  std::int64_t unit = 0;
  /// Rows are prefetched this many edges ahead; 0 if they are near, or come in order.
  std::int64_t ahead = 0;
};

/// Edge e's weight for head h lies at `first + e * unit + h * head_unit`.
struct EdgeWeights {
  const std::byte* first = nullptr;
  std::int64_t unit = 0;
  std::int64_t head_unit = 0;
};

/// A graph as a CSR matrix. Target t has the entries from `offsets[t]` up to `offsets[t + 1]`.
struct EdgeRuns {
  const std::int64_t* offsets = nullptr;
  const std::uint32_t* sources = nullptr;
  /// Each entry's place in the caller's list of edges; null if that is its own.
  const std::uint32_t* edges = nullptr;
};

/// A `Gate` with extremes, whose two tables go by the ends at which they lie.
struct GateRows {
  NodeRows at_sources;
  NodeRows at_targets;
  EdgeWeights weights;
  bool nan_passes = false;
};

/// Writes the rows of `out` from `first` up to `end`, and reads none.
struct MessageFold {
  EdgeRuns runs;
  std::int64_t first = 0;
  std::int64_t end = 0;
  std::byte* out = nullptr;
  std::int64_t out_unit = 0;
  /// `out` would push the rows out of the cache, so it may go straight to memory.
  bool bypasses_cache = false;
  NodeRows rows;
  EdgeWeights weights;
  /// A row has `heads` times `head_width` elements.
  std::int64_t heads = 1;
  std::int64_t head_width = 1;
  /// What a row without messages gives, and what the others start from if they `include_self`.
  double old = 0;
  Op op = Op::add;
  bool include_self = true;
  std::int64_t self_count = 0;
  /// A mean of 16-bit floats is rounded to float32 on its way.
  bool rounds_twice = false;
  GateRows gate;
};

/// Writes `heads` dot products of `length` elements for each of `count` edges, side by side.
struct DotBlock {
  std::byte* out = nullptr;
  DType out_dtype = DType::float32;
  NodeRows a;
  NodeRows b;
  const std::uint32_t* a_rows = nullptr;
  const std::uint32_t* b_rows = nullptr;
  std::int64_t count = 0;
  std::int64_t heads = 1;
  std::int64_t length = 1;
  /// `a` lies at the sources. The weights begin with the block's first edge.
  GateRows gate;
};

using MessageKernel = void (*)(const MessageFold& fold);
using DotKernel = void (*)(const DotBlock& block);

struct MessageKernels {
  // Each of these three gives null where there is no such kernel.

  /// Where there are no weights, a 1 of the type that the elements are computed in stands for them.
  MessageKernel (*fold)(const Reduction& reduction, DType weights);
  MessageKernel (*gated_fold)(const Reduction& reduction, bool is_reversed);
  DotKernel (*dot)(DType element, bool is_gated);

  /// Copies a contiguous index of 4 or 8 bytes. False unless each entry is from 0 up to `extent`.
  bool (*plain_rows[2])(std::uint32_t* rows, const std::byte* index, std::int64_t count,
                        std::int64_t extent);
};

}  // namespace strew::cpu
