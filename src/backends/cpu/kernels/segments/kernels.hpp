#pragma once

#include <cstddef>
#include <cstdint>

#include "strew/dtype.hpp"
#include "strew/options.hpp"

// The kernels of `backends/cpu/segments`. Every result there is a sum, product or maximum of
// *terms*, which maps work out a block at a time, so no kernel knows both an element type and a
// way of finding segments. A *slot* is a segment's row in a table of running values, or *states*.

namespace strew::cpu {

/// Any list of slots or rows may be read this far past its end, for prefetching.
inline constexpr std::int64_t kListPadding = 64;

/// A core folds so many long runs of single floats in the time of one.
inline constexpr int kChainsAtOnce = 4;

/// Contiguous rows of `width` elements. Row i begins at `first + rows[i] * unit`.
struct ListedRows {
  const std::byte* first;
  std::int64_t unit;
  const std::uint32_t* rows;
  std::int64_t count;
  std::int64_t width;
  /// They come from memory, not from a cache.
  bool is_cold = false;
  /// The list is 0, 1, 2 and so on, so a kernel need not read it.
  bool is_ramp = false;
};

/// Data that later steps will read, `stride` bytes a step.
struct Upcoming {
  const std::byte* first = nullptr;
  std::int64_t stride = 0;
};

/// Slot s takes the terms from `offsets[s] - first` up to `offsets[s + 1] - first`, as far as there
/// are any.
struct Runs {
  const std::int64_t* offsets;
  std::int64_t count;
  std::int64_t first;
};

/// Maps elements to signed integers of 32 or 64 bits, their *keys*, so that the element that a
/// minimum or maximum wants has the greatest key. With the element's bits at the top of the word:
///
///     bits ^= flip;  if (bits < 0) bits ^= magnitude;  key = bits - offset;
///     key = key > top ? nan : key + gap;
///
/// For floats, `offset` brings the worst infinity to the lowest integer, which wraps every NaN to
/// above the best one. A `gap` of 1 frees the lowest integer to mean that there is no value.
struct KeyRule {
  std::int64_t flip = 0;
  std::int64_t magnitude = 0;
  std::int64_t offset = 0;
  std::int64_t top = 0;
  std::int64_t nan = 0;
  std::int64_t gap = 0;
};

/// Consecutive int32 or int64 ids, of which the first belongs to step `first_step`.
struct IdSpan {
  const std::byte* data;
  std::int64_t count;
  std::int64_t first_step;
};

/// What `select` kept, and whether it met an id below 0, or one past the last segment.
struct Selection {
  std::int64_t count;
  bool has_negative;
  bool has_beyond;
  /// An id did not fit 32 bits, so nothing else here holds.
  bool is_void;
};

struct SelectedRange {
  std::int64_t first;
  std::int64_t end;
  /// Of all segments. It fits an int32.
  std::int64_t segments;
  /// For `select`: what to add to a negative id.
  std::int64_t wrap = 0;
  /// For `stream`: no id should name another segment, so it need not select them.
  bool takes_all = false;
};

/// A dense table, whose rows have the width of the terms.
struct SlotTable {
  std::byte* states;
  bool is_cold;
  // For `key_folds` and `rank_folds`, as in `RowTables`.
  KeyRule rule = {};
  std::uint32_t first_step = 0;
  /// For the `stream` of a sum in float64: if set, it also counts each slot's steps here.
  std::uint32_t* counts = nullptr;
};

struct Streamed {
  std::int64_t steps;
  bool met_identity;
};

using TermStream = Streamed (*)(const SlotTable& table, const IdSpan& ids,
                                const SelectedRange& range, const ListedRows& terms,
                                Upcoming upcoming);

/// Each folds terms into a table, in order. A float sum or a maximum of `folds` by slot also tells
/// if it may have met a row that begins with the identity; if none did, only empty segments now do.
struct TermFolds {
  /// For consecutive terms, straight from their int32 or int64 ids. It may stop early, and does so
  /// before an id that names no segment. Given the same ids, range and coldness, the streams of all
  /// folds must stop at the same step.
  TermStream stream[2];
  /// Single terms must lie side by side.
  bool (*by_slot)(const SlotTable& table, const std::uint32_t* slots, const ListedRows& terms);
  /// Single terms must be consecutive.
  void (*by_run)(std::byte* states, const Runs& runs, const ListedRows& terms);
};

/// The tables of a `FusedFold`, from the first slot of its runs on.
struct RowTables {
  std::byte* states;
  // For deviations.
  std::byte* squares;
  const std::byte* centers;
  // For keys and ranks. A row's step is its number in the list plus `first_step`.
  KeyRule rule;
  std::uint32_t first_step;
};

/// Works out terms in registers, and folds them by run.
using FusedFold = void (*)(const RowTables& tables, const Runs& runs, const ListedRows& data);

/// Float32 results in contiguous rows, of which slot s begins at `first + s * unit`.
struct MeanRows {
  std::byte* first;
  std::int64_t unit;
  /// The bits that an empty run gives.
  std::uint32_t fill;
  /// Room for one row of doubles.
  std::byte* sums;
};

/// Rows may be mapped, or looked up, where they lie if their width is a multiple of this.
inline constexpr int kLookupLanes = 8;

/// Element by element over dense arrays. The result may take the place of an input of its size.
using UnaryMap = void (*)(std::byte* to, const std::byte* from, std::int64_t count);
using BinaryMap = void (*)(std::byte* to, const std::byte* a, const std::byte* b,
                           std::int64_t count);
/// From listed rows, to a dense array. A dense array serves as one row.
using RowMap = void (*)(std::byte* to, const ListedRows& from);
/// The second operand is listed rows, with as many elements as the first.
using LookupMap = void (*)(std::byte* to, const std::byte* from, const ListedRows& entries);
using RowKeyMap = void (*)(std::byte* to, const ListedRows& from, const KeyRule& rule);
using KeyMap = void (*)(std::byte* to, const std::byte* from, std::int64_t count,
                        const KeyRule& rule);

/// Arrays of two are for elements of 4 and 8 bytes, and arrays of four for 1, 2, 4 and 8. *Flags*
/// are uint32, and 0 means no.
struct SegmentKernels {
  /// For `add` and `mul` on float32 and float64, and `add` and `max` on int32 and int64.
  const TermFolds& (*folds)(Op op, DType state);

  /// For a sum of terms that are stored in the next narrower float, and else null. It lacks
  /// `by_run`.
  const TermFolds* (*widening_folds)(DType state, DType stored);
  /// For the greatest keys of rows of floats, which it reads as they lie. It lacks `by_run`.
  const TermFolds* key_folds[2];
  /// The same for the greatest ranks of rows of float32. It also streams single elements, if it
  /// `takes_all` into a table that is not cold.
  const TermFolds* rank_folds;

  // From float32 rows of `kLookupLanes` or more.
  /// In float64; the second also sums the squares.
  FusedFold sum_rows;
  FusedFold sum_deviations;
  /// For a rule with a gap, in the case of ranks.
  FusedFold greatest_keys;
  FusedFold greatest_ranks;

  /// From consecutive single elements.
  FusedFold greatest_single_keys[2];
  /// The same from float32, for a rule with a gap. It is meant for runs that fill vectors.
  FusedFold greatest_single_ranks;
  /// From consecutive single float32, in float64.
  FusedFold sum_singles;
  /// Writes the mean of each whole run of float32 rows of two or more, summed in float64. The
  /// list of rows may be null if they are consecutive.
  void (*mean_rows)(const MeanRows& means, const Runs& runs, const ListedRows& data);

  /// Lists the slot, counted from `range.first`, and the step of each id in the range.
  Selection (*select[2])(std::uint32_t* slots, std::uint32_t* steps, const IdSpan& ids,
                         const SelectedRange& range, Upcoming upcoming);
  /// Writes the step at which each segment after `previous`, up to `last`, begins. False, with no
  /// other entry written, unless the ids ascend from the one to the other.
  bool (*find_runs[2])(std::int64_t* offsets, const IdSpan& ids, std::int64_t previous,
                       std::int64_t last);
  /// Whether no id is less than the one before it.
  bool (*ascend[2])(const IdSpan& ids);
  /// Lists the slot of each of `count` terms.
  void (*list_slots)(std::uint32_t* slots, const Runs& runs, std::int64_t count);

  /// Copies rows whose `width` is in bytes to a dense array, or from one.
  void (*gather)(std::byte* to, const ListedRows& rows);
  void (*scatter)(const ListedRows& rows, const std::byte* from);
  /// Repeats each of `count` words `width` times.
  void (*repeat)(std::uint32_t* to, const std::uint32_t* from, std::int64_t count,
                 std::int64_t width);
  /// Repeats the bytes of `pattern`.
  void (*fill)(std::byte* to, std::int64_t bytes, std::uint64_t pattern);
  void (*count_from)(std::uint32_t* to, std::uint32_t first, std::uint32_t stride,
                     std::int64_t count);

  /// As `write_number`. Null where it would widen a float, or both types have under 4 bytes.
  UnaryMap (*convert)(DType to, DType from);
  /// From float16, bfloat16 or float32 to a wider float; null for other types.
  RowMap (*widen)(DType to, DType from);
  RowKeyMap to_keys[4];
  KeyMap from_keys[4];
  /// Gives the worse zero the key of the better, which is `zero`.
  void (*tie_zeros[2])(std::byte* keys, std::int64_t count, std::int64_t zero);
  /// An int64 of each int32 key above the complement of its row's step, so that the greatest has
  /// the first step of the greatest key. If `has_gap`, the lowest key gives the lowest int64.
  void (*rank)(std::byte* to, const std::byte* keys, const std::uint32_t* steps, std::int64_t rows,
               std::int64_t width, bool has_gap);
  /// The int64 step in each such number.
  UnaryMap step_of_rank;

  bool (*contains[2])(const std::byte* from, std::int64_t count, std::uint64_t bits);
  /// Flags of where the bits differ.
  BinaryMap differ[2];
  /// Flags of the floats that are no NaN.
  UnaryMap is_number[2];
  /// `a` where the flag is set, and else `b`.
  void (*choose[4])(std::byte* to, const std::byte* flags, const std::byte* a, const std::byte* b,
                    std::int64_t count);

  // On doubles.
  BinaryMap subtract;
  BinaryMap multiply;
  BinaryMap divide;
  UnaryMap root;
  /// Each row of four or more over its count, rounded to float32.
  void (*float_means)(std::byte* to, const std::byte* sums, const std::uint32_t* counts,
                      std::int64_t rows, std::int64_t width);
  /// From the sums of the squared deviations and of the deviations: see `statistic.hpp`.
  void (*variance)(std::byte* to, const std::byte* squares, const std::byte* deviations,
                   const std::byte* counts, double ddof, std::int64_t count);
  /// exp(a - b) on floats or doubles, with the difference and the power each rounded.
  LookupMap power[2];
  /// a / b in float64, rounded to the type of a. By the size of a, and then that of b.
  LookupMap quotient[2][2];
};

}  // namespace strew::cpu
