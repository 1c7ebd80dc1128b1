#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "strew/detail/export.hpp"
#include "strew/options.hpp"
#include "strew/routine.hpp"
#include "strew/view.hpp"

// From `Options::segment_axis` on, the shape of `data` begins with that of `ids`, which puts each
// slice of it into a segment. One axis of segments replaces those axes. Ids need not be sorted, and
// a negative one is out of range unless `Options::negative` says otherwise. An input that overlaps
// an output is read as it was before the call. A refused call throws `Error` and leaves its outputs
// as they were. On a GPU, finding the number of segments or the distinct ids waits for the stream.

namespace strew {

class KeptMemory;

/// The largest id plus 1, or 0 if none is 0 or more.
STREW_API std::int64_t count_segments(const View& ids, const Options& options = {});

/// The shape of a result with one slice per segment. `num_segments` defaults to `count_segments`.
STREW_API Dims segment_shape(const View& data, const View& ids,
                             std::optional<std::int64_t> num_segments = std::nullopt,
                             const Options& options = {});

/// Folds each segment's slices, in order, into its slice of `out`, which has a `segment_shape`.
///
/// `op` is any but `sub` and `div`. For `count`, `argmin` and `argmax`, `out` is int64. For the
/// others `data` is converted to the dtype of `out`, which may be of its own kind or of a later one
/// among bool, integers, floats and complex numbers: so a sum of uint8 need not wrap. That dtype
/// must hold every value of the data's, except that integers may be summed or multiplied in any
/// integer type, and any arithmetic on them may be in float32 or wider. `var`, `std` and
/// `logsumexp` give real floats, which they work out in float64.
///
/// An empty segment gives `Options::fill_value`. By default that is 0, but 1 for `mul`, all bits
/// set for `bit_and`, -inf for `logsumexp`, -1 for a position and NaT for a time.
STREW_API void segment_reduce(const MutableView& out, const View& data, const View& ids, Op op,
                              const Options& options = {});

/// One of several results of a `segment_reduce`.
struct SegmentResult {
  MutableView out;
  Op op = Op::unset;
  /// In place of `Options::fill_value`.
  std::optional<Scalar> fill_value = std::nullopt;
};

/// Several ops over one grouping, each with the bits of its own call. No two outputs may overlap.
///
///     segment_reduce_many({{{means, Op::mean}, {counts, Op::count}}}, data, ids);
STREW_API void segment_reduce_many(std::span<const SegmentResult> results, const View& data,
                                   const View& ids, const Options& options = {});

/// Where each segment first has the value that `segment_reduce` gives for `max`, as a row-major
/// position in `ids`, or -1 if it is empty. `out` is int64 and has a `segment_shape`.
STREW_API void segment_argmax(const MutableView& out, const View& data, const View& ids,
                              const Options& options = {});
STREW_API void segment_argmin(const MutableView& out, const View& data, const View& ids,
                              const Options& options = {});

/// The softmax of `data` within each segment; `out` has the shape and dtype of `data`.
///
/// `data - max` and its exponential are rounded to the accumulator type of `add`, and summed in
/// that of `mean`. A segment that holds a NaN or +inf, or only -inf, is NaN throughout; under
/// `Nan::skip` a NaN stays in its own place. A skipped id gives `Options::fill_value`, 0 by
/// default.
STREW_API void segment_softmax(const MutableView& out, const View& data, const View& ids,
                               std::optional<std::int64_t> num_segments = std::nullopt,
                               const Options& options = {});

/// Its logarithm, without the underflow. A skipped id gives -inf by default.
STREW_API void segment_log_softmax(const MutableView& out, const View& data, const View& ids,
                                   std::optional<std::int64_t> num_segments = std::nullopt,
                                   const Options& options = {});

/// The distinct values among `ids`, once `negative` and `bounds` have been applied. It lives on
/// their device, keeps no reference to them, and its size does not depend on how large they are.
class STREW_API UniqueIds {
 public:
  explicit UniqueIds(const View& ids, std::optional<std::int64_t> num_segments = std::nullopt,
                     const Options& options = {});

  [[nodiscard]] std::int64_t size() const { return sorted_.shape[0]; }

  /// Ascending, in the dtype of `ids`.
  [[nodiscard]] View sorted() const { return sorted_; }

  /// For each of `ids`, its position in `sorted()`, or -1 if it is skipped.
  [[nodiscard]] View inverse() const { return inverse_; }

  /// Keeps the GPU memory of both views until the work now queued on `stream` is done, even if this
  /// object is destroyed first. `coalesce` does so for its own work.
  void note_use(void* stream) const;

 private:
  std::shared_ptr<KeptMemory> memory_;
  View sorted_;
  View inverse_;
};

/// Writes the distinct ids in ascending order, and the sum of each one's slices. Both outputs have
/// `ids.size()` entries on their first axis. `data` is converted as in `segment_reduce`.
STREW_API void coalesce(const MutableView& unique_ids, const MutableView& sums, const View& data,
                        const UniqueIds& ids, const Options& options = {});

// The same functions as a `Call`, for a caller who lends the workspace. `num_segments` must be
// given, unless `ids` is a plan.

STREW_API Routine prepare_segment_reduce(const MutableView& out, const View& data, const View& ids,
                                         Op op, const Options& options = {});
STREW_API Routine prepare_segment_reduce_many(std::span<const SegmentResult> results,
                                              const View& data, const View& ids,
                                              const Options& options = {});
STREW_API Routine prepare_segment_argmax(const MutableView& out, const View& data, const View& ids,
                                         const Options& options = {});
STREW_API Routine prepare_segment_argmin(const MutableView& out, const View& data, const View& ids,
                                         const Options& options = {});
STREW_API Routine prepare_segment_softmax(const MutableView& out, const View& data, const View& ids,
                                          std::optional<std::int64_t> num_segments,
                                          const Options& options = {});
STREW_API Routine prepare_segment_log_softmax(const MutableView& out, const View& data,
                                              const View& ids,
                                              std::optional<std::int64_t> num_segments,
                                              const Options& options = {});
/// The result keeps the memory of `ids` alive.
STREW_API Routine prepare_coalesce(const MutableView& unique_ids, const MutableView& sums,
                                   const View& data, const UniqueIds& ids,
                                   const Options& options = {});

}  // namespace strew
