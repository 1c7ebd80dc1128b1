#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "spec/reduction.hpp"

namespace strew::cpu {

/// The `ExactSum`s of one tile. An exact running value is one or two doubles, and overflows into
/// such a *long sum* when an addition would round, as 1e30 + 1 would. The element's sum is then its
/// running value plus its long sum.
class OverflowSums {
 public:
  static std::int64_t bytes_per_sum(const Reduction& reduction);

  OverflowSums(const Reduction& rules, std::byte* running_values, std::span<std::byte> memory);

  /// Moves a running value and `term` to the long sum.
  void take(std::byte* running, double term);

  /// Whether some element found no room, so that the tile means nothing.
  [[nodiscard]] bool is_out_of_room() const { return out_of_room_; }

  /// Ends the sums. The running value of each element with a long sum moves there and becomes NaN,
  /// which no kernel can finish without `rounded`.
  void seal();

  /// The element's sum over all tiles, plus `term`, over `count`, as `ExactSum::rounded` gives it.
  [[nodiscard]] double rounded(const std::byte* running, double term, std::int64_t count) const;

  void clear();

  const Reduction& reduction;
  std::byte* const values;
  /// Those of another tile, which holds further terms of the same sums.
  const OverflowSums* next = nullptr;

 private:
  template <class Real>
  struct Entry;

  template <class Real>
  [[nodiscard]] std::span<Entry<Real>> entries() const;

  template <class Real>
  [[nodiscard]] std::uint32_t& number_of(const std::byte* running) const;

  const std::int64_t capacity_;
  std::byte* const entries_;
  // A hash table, at most half full, of 1 more than each entry's number. It is set up on first use,
  // since most tiles need no long sum.
  const std::span<std::uint32_t> numbers_;
  std::int64_t used_ = 0;
  bool out_of_room_ = false;
};

}  // namespace strew::cpu
