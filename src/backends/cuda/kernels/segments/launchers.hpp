#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cuda/kernels/elementwise.hpp"
#include "spec/gathered_updates.hpp"
#include "spec/statistic.hpp"

// The kernels for problems with one id for each row: segments, and the edges of a graph. They work
// out each term in registers, and write every element of their result without reading it.

namespace strew::cuda {

/// Stands for the row of an index that is skipped or refused.
inline constexpr std::uint32_t kNoRow = UINT32_MAX;

/// The elements of a row, which all the matrices of a launch share.
struct Columns {
  std::int64_t count;
  int axis_count;
  Divisor extents[kMostAxes];
};

/// A tensor as rows of `Columns`. It is absent if its data is null.
struct Matrix {
  std::byte* data;
  std::int64_t row_stride;
  DType dtype;
  unsigned bytes;
  std::int64_t column_strides[kMostAxes];
};

/// The steps, grouped by segment. With the ids [1, 0, 1], `starts` is [0, 1, 3] and `steps` is
/// [1, 0, 2]. A *place* is a position in `steps`.
struct SegmentRuns {
  std::uint32_t segment_count;
  std::uint32_t step_count;
  const std::uint32_t* starts;
  /// Null if each step is at its own place.
  const std::uint32_t* steps;
  /// Where the steps are edges: the source row at each place, or `kNoRow`.
  const std::uint32_t* sources;
  /// A run of this length or more gets whole blocks.
  std::uint32_t long_run;
  /// Room to count such runs and then list their segments. Null if there can be none.
  std::uint32_t* long_list;
};

/// Writes each step's id, or `ids.rule.extent` if it has none, and its number.
void pair_steps(const RowIndex& ids, std::uint32_t count, Pairs pairs, std::int32_t* refusal,
                cudaStream_t stream);

/// Writes `segment_count + 1` starts, from sorted keys.
void find_starts(Keys keys, std::uint32_t count, std::uint32_t segment_count, std::uint32_t* starts,
                 cudaStream_t stream);

/// The same from one line of pointers.
void copy_starts(const Pointers& pointers, std::uint32_t* starts, cudaStream_t stream);

/// Writes `SegmentRuns::sources`.
void find_sources(const RowIndex& index, const std::uint32_t* steps, std::uint32_t count,
                  std::uint32_t* sources, cudaStream_t stream);

/// A `Gate`, by the end of the edges at which each tensor lies. Without extremes, their place holds
/// any rows that can be read.
struct GateMatrices {
  Matrix at_sources;
  Matrix at_targets;
  Matrix weights;
  bool is_reversed;
  bool has_extremes;
  bool nan_passes;
};

/// A fold into `out`, which holds real floats or integers. Its terms are rows of `data`,
/// times any `weights`, that pass any `gate`.
struct TermFold {
  Columns columns;
  Matrix out;
  /// If absent, each old value has the bits `fill`.
  Matrix old;
  std::uint64_t fill;
  /// By source if the runs have sources, and else by step.
  Matrix data;
  Matrix weights;
  GateMatrices gate;
  /// What each term is rounded to.
  DType term;
  /// A result is rounded to its `element`, and then to the type of `out`. `Op::count` needs a gate.
  Reduction reduction;
};

void fold_terms(const SegmentRuns& runs, const TermFold& fold, Queue queue);

/// A `Statistic` other than a fold.
struct Summary {
  Columns columns;
  Matrix out;
  Matrix data;
  Matrix shifts;
  Matrix sums;
  std::uint64_t fill;
  std::int64_t ddof;
  Statistic::Kind kind;
  bool skips_nan;
  bool zeros_tie;
};

/// For a result with a row for each segment.
void summarize_runs(const SegmentRuns& runs, const Summary& summary, Queue queue);

/// For one with a row for each of `count` steps.
void normalize_steps(const RowIndex& ids, std::int64_t count, const Summary& summary, Queue queue);

/// The products of rows at the two ends of each edge. The columns are the heads, and each matrix
/// addresses the first term of a head.
struct Dots {
  /// In bytes, from one term to the next.
  struct TermStrides {
    std::int64_t at_sources;
    std::int64_t at_targets;
    std::int64_t gate_at_sources;
    std::int64_t gate_at_targets;
    std::int64_t gate_weights;
  };

  std::int64_t edge_count;
  std::int64_t length;
  RowIndex sources;
  RowIndex targets;
  Columns columns;
  Matrix out;
  Matrix at_sources;
  Matrix at_targets;
  GateMatrices gate;
  TermStrides strides;
};

void take_dots(const Dots& dots, Queue queue);

}  // namespace strew::cuda
