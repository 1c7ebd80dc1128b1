#pragma once

#include <memory>

#include "strew/options.hpp"
#include "strew/view.hpp"

namespace strew {

class KeptMemory;
struct AxisRule;

/// A plan's steps in the order of their destinations, as its back end keeps them.
struct Grouping {
  virtual ~Grouping() = default;

  /// What else to keep where the steps are edges, and `index` holds their other ends. Null if the
  /// back end has no use for them.
  [[nodiscard]] virtual std::unique_ptr<const Grouping> paired_with(
      const View& /*index*/, const AxisRule& /*rule*/) const {
    return nullptr;
  }
};

/// What a `Plan` holds.
struct PlannedIndex {
  /// Dense and row-major, with each tuple's components last.
  View indices;
  /// One extent per component.
  Dims size;
  /// Unset if each call follows its own.
  Negative negative = Negative::unset;
  Bounds bounds = Bounds::unset;
  /// The rule under which the indices were checked and grouped. Unset if none of them is negative,
  /// so that every rule agrees.
  Negative checked_under = Negative::unset;
  /// Whether the caller gave offsets, and has never seen `indices`.
  bool is_from_offsets = false;
  /// Null if the back end has no use for one.
  std::unique_ptr<const Grouping> grouping;
  std::shared_ptr<KeptMemory> memory;
  /// The plan of the edges' other end, if any, and what `Grouping::paired_with` made of it.
  const PlannedIndex* partner = nullptr;
  std::unique_ptr<const Grouping> pairing;
};

}  // namespace strew
