#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "strew/detail/export.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

namespace strew {

struct EdgePlans;

/// An index whose work is done once: copied, checked, and grouped by destination.
///
/// A plan can be passed for any index, and changes no result. It fixes `bounds`, and `negative` if
/// that is set; otherwise each call has its own `negative`. A call that asks for other policies, or
/// whose indexed axes do not have the plan's size, is refused. A plan is immutable, so any threads
/// may share it, and copies of it are cheap. It lives on its index's device, and must outlive a
/// `Call` or a CUDA graph that uses it, but not other queued GPU work.
class STREW_API Plan {
 public:
  /// For an index into one axis of extent `size`. Throws `Error` if an index is refused.
  Plan(const View& index, std::int64_t size, const Options& options = {});
  /// For the nd form: `indices` is [..., K], and `size` holds the K extents.
  static Plan for_nd(const View& indices, const Dims& size, const Options& options = {});
  /// For segments given by where they start, as the rows of a CSR matrix are: [0, 2, 2, 3] stands
  /// for the int64 ids [0, 0, 2] and a size of 3. Throws `Error` unless `offsets` has one axis of
  /// integers, which start at 0 and never fall.
  static Plan from_offsets(const View& offsets, const Options& options = {});
  /// For the two ends of a graph's edges, which are 1-D and equally long. Each is an ordinary plan,
  /// but a `gather_scatter` that gets both, in either direction, walks the graph as a CSR matrix.
  static EdgePlans for_edges(const View& source_index, const View& target_index,
                             std::int64_t source_size, std::int64_t target_size,
                             const Options& options = {});

  /// The plan's own copy of the index. Its `View::plan` leads calls back to the plan.
  [[nodiscard]] const View& index() const;
  operator const View&() const { return index(); }

  [[nodiscard]] const Dims& size() const;
  /// `unset` if the plan was made without one.
  [[nodiscard]] Negative negative() const;
  [[nodiscard]] Bounds bounds() const;
  /// The other end of the edges, if `for_edges` made this plan. Either keeps both alive.
  [[nodiscard]] std::optional<Plan> partner() const;

 private:
  explicit Plan(std::shared_ptr<const PlannedIndex> planned) : planned_(std::move(planned)) {}

  std::shared_ptr<const PlannedIndex> planned_;
};

struct EdgePlans {
  Plan sources;
  Plan targets;
};

}  // namespace strew
