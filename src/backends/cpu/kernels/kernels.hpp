#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels/prefetch.hpp"
#include "spec/arithmetic.hpp"
#include "spec/reduction.hpp"
#include "strew/detail/tuning.hpp"
#include "strew/dtype.hpp"

// What the strategies see of the kernels. A kernel neither validates, allocates nor starts threads.

namespace strew::cpu {

class OverflowSums;
struct MessageKernels;
struct SegmentKernels;

/// Row `from[i]` goes to row `to[i]`, for i = 0, 1, 2, ...
struct Pairs {
  const std::int64_t* to;
  const std::int64_t* from;
  std::int64_t count;
  /// Further pairs in the same lists, which a later call will take, and this one may prefetch for.
  std::int64_t upcoming = 0;
};

/// Element c of row n lies at `base + n * unit + c * stride`.
struct Rows {
  std::byte* base;
  std::int64_t unit;
  std::int64_t stride;
  /// The rows come in no order and are not in the cache.
  bool prefetch;
  /// Too many rows are written for the cache to keep, so a copy may go straight to memory.
  bool bypasses_cache = false;
  /// Where the rows are exact sums: what takes over those that would round.
  OverflowSums* overflow_sums = nullptr;
};

/// The same pairs are taken `count` times, each time this many bytes further on.
struct OuterLoop {
  std::int64_t count = 1;
  std::int64_t to_stride = 0;
  std::int64_t from_stride = 0;
};

struct Transfer {
  Rows to;
  Rows from;
  std::int64_t width;
  NanRule nan;
  /// For `fold_runs`: null, or one element per pair, by which its row is multiplied.
  const std::byte* weights = nullptr;
  /// For `apply`, where the reduction is stateless.
  OuterLoop outer_window = {};
};

/// Combines the pairs in order. Returns how many elements went through SIMD lanes.
using ApplyKernel = std::int64_t (*)(const Pairs& pairs, const Transfer& transfer);

/// A reducer's `finish`, from rows of states to the target. `counts` has each pair's number of
/// updates; it may be null unless the op is `mean`.
using FinishKernel = void (*)(const Pairs& pairs, const Transfer& transfer,
                              const std::int64_t* counts, const Reduction& reduction);

/// A stream's steps are taken `count` times, each time this many bytes further on.
struct StreamRounds {
  std::int64_t count = 1;
  std::int64_t indices_stride = 0;
  std::int64_t target_stride = 0;
  std::int64_t values_stride = 0;
};

/// Consecutive steps of one contiguous row each, whose indices lie side by side. Step i pairs
/// `values + i * value_stride` with `target + i * target_stride + indices[i] * index_stride`.
struct Stream {
  const std::byte* indices;
  std::int64_t count;
  /// The indices from 0 up to this need no policy.
  std::uint64_t starts;
  std::byte* target;
  std::int64_t index_stride;
  std::int64_t target_stride;
  std::byte* values;
  std::int64_t value_stride;
  std::int64_t width;
  NanRule nan;
  /// What to add to a negative index.
  std::int64_t wrap;
  /// Bit 0 is set if a start that is too large is skipped, and bit 1 if a negative one is.
  unsigned skips;
  /// What a skipped step takes in place of an element of the target.
  std::byte* outside;
  /// The steps come from memory, not from a cache.
  bool prefetches = false;
  /// Step i prefetches `next_target + i * next_stride`, unless that stands still.
  const std::byte* next_target = nullptr;
  std::int64_t next_stride = 0;
  /// For a gather of rows: those of the target are not in the cache.
  bool prefetches_target = false;
  /// For single elements, where a round has too few steps for a call of its own.
  StreamRounds rounds = {};
};

/// Runs steps straight from their indices, since for narrow rows a list of pairs would cost
/// as much as the work. It stops at an index that only a policy can place, and returns how many
/// steps it did, over all rounds.
using StreamKernel = std::int64_t (*)(const Stream& stream);

/// Consecutive indices of one component.
struct IndexSpan {
  const std::byte* data;
  std::int64_t stride;
  DType dtype;
  /// What to add to a negative index.
  std::int64_t wrap;
  /// The last start at which the window fits.
  std::int64_t last;
  std::int64_t dst_row_stride;
  /// For `count_plain`: a lower index does not count. Not negative.
  std::int64_t first = 0;
};

/// Consecutive steps of one element each, with several components. Step i pairs element i of
/// `values` with the element of `target` that its dst row numbers.
struct TupleStream {
  const IndexSpan* components;
  int depth;
  std::int64_t count;
  std::byte* target;
  std::byte* values;
  NanRule nan;
  Level target_level;
};

/// Runs some leading steps that need no policy, and returns how many: none if it has no loop for
/// the type and layout of the indices.
using TupleStreamKernel = std::int64_t (*)(const TupleStream& stream);

/// A reducer's functions, on rows. A stateless reduction needs only `apply`, and an exact sum has
/// only that and `finish`.
struct FoldKernels {
  /// The reducer's `update`.
  ApplyKernel apply;
  /// Does the same for contiguous rows, faster where consecutive pairs share a destination. Only
  /// sums, differences and extremes in float32 and float64 have it.
  ApplyKernel fold_runs;
  ApplyKernel init;
  /// Just one of these two is set: `store` where finishing needs no count.
  FinishKernel finish;
  ApplyKernel store;
  /// For int32 and int64 indices, where the reduction is stateless; the gathers under `set` only.
  StreamKernel scatter_stream[2];
  StreamKernel gather_stream[2];
  /// The same for wider rows, where the elements have 4 or 8 bytes.
  StreamKernel scatter_row_stream[2];
  /// For rows of up to a line, where the target moves only with the index.
  StreamKernel gather_row_stream[2];
  /// For tuples: under `set`, and the scatter also for reals of 4 or 8 bytes.
  TupleStreamKernel scatter_tuple_stream;
  TupleStreamKernel gather_tuple_stream;
};

/// The numbers `first`, `first + stride`, ...
struct Ramp {
  std::int64_t first;
  std::int64_t stride;
};

/// The bits `word >> shift & mask`.
struct Field {
  int shift;
  std::uint64_t mask;
};

struct Kernels {
  FoldKernels (*fold)(const Reduction& reduction);

  void (*write_ramp)(std::int64_t* numbers, std::int64_t count, Ramp ramp);

  /// Writes, for each word, the number of `ramp` that its field names.
  void (*unpack)(std::int64_t* numbers, const std::uint64_t* words, std::int64_t count, Field field,
                 Ramp ramp);

  /// Writes `ramp` plus the dst rows that the components give. Where a window does not simply fit,
  /// so that a policy must decide, the dst row is negative; returns whether there is any such.
  bool (*resolve)(std::int64_t* dst_rows, std::int64_t count, Ramp ramp,
                  const IndexSpan* components, int depth);

  /// A lower bound on the leading indices that are *plain*: in range without any policy. It is
  /// `count` if all are.
  std::int64_t (*count_plain)(const IndexSpan& component, std::int64_t count);

  /// Keeps, in order, the entries whose dst row is from `first` up to `end`, and returns their
  /// number.
  std::int64_t (*keep)(std::int64_t* dst_rows, std::int64_t* src_rows, std::int64_t count,
                       std::int64_t first, std::int64_t end);

  /// The largest of some contiguous int32 or int64 indices, or -1 if that is larger.
  std::int64_t (*largest[2])(const std::byte* indices, std::int64_t count);

  const SegmentKernels* segments;
  const MessageKernels* messages;
};

namespace baseline {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace avx512 {
extern const Kernels kKernels;
}

}  // namespace strew::cpu
