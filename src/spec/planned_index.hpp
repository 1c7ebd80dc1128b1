#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "strew/options.hpp"
#include "strew/view.hpp"

namespace strew {

class KeptMemory;
struct AxisRule;

/// A plan's steps in the order of their destinations, as its back end keeps them.
struct Grouping {
  virtual ~Grouping() = default;

  /// The rows that another index of the same steps names, in this order. Empty if the back end has
  /// no use for them.
  [[nodiscard]] virtual std::vector<std::uint32_t> rows_of(const View& /*index*/,
                                                           const AxisRule& /*rule*/) const {
    return {};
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
  /// The plan of the edges' other end, if any, and its rows as `Grouping::rows_of` gives them.
  const PlannedIndex* partner = nullptr;
  std::vector<std::uint32_t> partner_rows;
};

}  // namespace strew
