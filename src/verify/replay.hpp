#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "spec/problem.hpp"
#include "strew/request.hpp"

namespace strew {

/// The addressing faults that a replay can imitate. The default has none.
struct Deviation {
  Negative negative = Negative::unset;
  Bounds bounds = Bounds::unset;
  /// Ignored unless each component names a single coordinate.
  std::optional<bool> flat_bounds = std::nullopt;
  /// No component is tested, so that a write lands wherever its 64-bit offset points inside the
  /// tensor. Under `Bounds::clamp` that offset is moved inside.
  bool unchecked = false;
  /// The type as which an index is read, if that is no wider than its own.
  std::optional<DType> index_type = std::nullopt;
  /// An index is truncated to `index_type`, or to its own type, only after the extent is added.
  bool cuts_start = false;
  /// The type in which an element's offset is held. A negative offset is skipped.
  std::optional<DType> offset_type = std::nullopt;
  /// The coordinates before an indexed axis are also taken modulo its extent.
  bool wraps_leading_axes = false;
};

/// An axis of the *box*: the window axes that no index moves. `least` and `most` bound what this
/// axis and the later ones add to an element's number.
struct BoxAxis {
  std::int64_t extent;
  std::int64_t element_stride;
  std::int64_t position_stride;
  std::int64_t least = 0;
  std::int64_t most = 0;
};

/// A scatter taken apart, so that any range of its result can be worked out without the rest.
///
/// *Elements* of `x` are numbered in row-major or column-major order, and *positions* in the
/// broadcast updates in row-major order. A *lookup* reads one index tuple and places all the
/// updates that move with it: adding 5 rows of 64 takes 5 lookups. They are numbered in the serial
/// loop's order, so that a pass over the indices can be made in parts.
///
/// The request's tensors must outlive this; none is written.
class Replay {
 public:
  struct Pairs {
    std::vector<std::int64_t> elements;
    std::vector<std::int64_t> positions;
    /// The first lookup that was not made.
    std::int64_t next_lookup = 0;
  };

  /// Ignores `request.out`. Throws `Error` where `Call` would, and for tensors on a GPU.
  Replay(const Request& request, bool column_major, const Deviation& deviation);

  [[nodiscard]] const Request& validated() const { return request_; }
  [[nodiscard]] const Problem& problem() const { return problem_; }

  /// Throws `Error` for the first index that is refused. The other members skip such updates.
  void check() const;

  [[nodiscard]] std::int64_t lookup_count() const { return lookup_count_; }

  /// Whether none of `limit` lookups, from `first` on, has an index that is negative or too large.
  /// Only at such an index do the policies and most deviations matter. False for a
  /// `gather_scatter`, which has other indices too.
  [[nodiscard]] bool is_in_range(std::int64_t first, std::int64_t limit) const;

  /// Whether the deviation can misplace an update whose index is in range.
  [[nodiscard]] bool deviates_in_range() const { return deviates_in_range_; }

  /// A histogram of the destinations of `limit` lookups from `first` on, in bins of `width`
  /// elements from `begin` up to `end`. `width` is a power of two.
  [[nodiscard]] std::vector<std::int64_t> count(std::int64_t begin, std::int64_t end,
                                                std::int64_t width, std::int64_t first,
                                                std::int64_t limit) const;

  /// The updates that the same lookups send to those elements, each element's in the serial loop's
  /// order. Stops early after the lookup that brings the number of pairs to `limit`.
  [[nodiscard]] Pairs pairs(std::int64_t begin, std::int64_t end, std::int64_t first,
                            std::int64_t limit) const;

  /// The index tuple of the update at `position`.
  [[nodiscard]] std::vector<Int128> tuple_at(std::int64_t position) const;

  /// Each fills a dense 1-D tensor of the type of `x`.
  void read_x(std::int64_t begin, const MutableView& to) const;
  void read_updates(std::span<const std::int64_t> positions, const MutableView& to) const;

  /// Scatters 1-D `updates` into 1-D `values`, in place, with the call's quirks of `mean`.
  void fold(const MutableView& values, const View& slots, const View& updates, Op op,
            const Options& options, bool replace_stored_nan) const;

 private:
  void deviate();
  void arrange_axes();
  void check_destination(const MutableView& to) const;
  [[nodiscard]] std::int64_t unchecked_shift(const TupleAt& tuple) const;
  [[nodiscard]] std::optional<std::int64_t> element_at(const Dims& position) const;
  template <class Visit>
  std::int64_t for_each_lookup(std::int64_t first, std::int64_t limit, Visit visit) const;

  Request request_;
  Problem problem_;
  Deviation deviation_;
  /// `x` with its axes in the order of the numbering.
  View numbered_x_;
  /// The number of the target's first element, and the target's strides in elements.
  std::int64_t origin_ = 0;
  Dims strides_;
  /// For each component, the greatest index that lands where it says, whatever the deviation.
  Dims greatest_in_range_;
  bool deviates_in_range_ = false;
  /// The axes of the updates that the lookups run over, and the box that each lookup covers.
  Axes lookup_axes_;
  std::vector<BoxAxis> box_;
  Dims position_strides_;
  std::int64_t lookup_count_ = 0;
};

}  // namespace strew
