#pragma once

#include <cstddef>
#include <cstdint>

#include "core/reduction.hpp"

namespace strew::cpu {

/// The long sums of one tile of exact running values. An element's sum is its running value plus
/// its long sum, which it gets when it first meets an addition that would round.
class Spills {
 public:
  struct Memory {
    /// For each running value: 1 more than the number of its long sum, or 0.
    std::uint32_t* numbers = nullptr;
    std::int64_t elements = 0;
    std::byte* sums = nullptr;
    std::int64_t capacity = 0;
  };
  static constexpr std::int64_t kBytesPerElement = sizeof(std::uint32_t);

  static std::int64_t bytes_per_sum(const Reduction& reduction);

  Spills(const Reduction& rules, std::byte* running_values, const Memory& memory);

  /// Moves a running value and `term` to the long sum.
  void take(std::byte* running, double term);

  /// Moves there all that another tile of the same shape holds, once that is sealed.
  void take_all(const Spills& other);

  /// Whether some element found no room, so that the tile means nothing.
  [[nodiscard]] bool has_overflowed() const { return overflowed_; }

  /// Ends the sums. The running value of each element with a long sum moves there and becomes NaN,
  /// which no kernel can finish without `rounded`.
  void seal();

  /// The element's sum plus `term`, over `count`, as `ExactSum::rounded` gives it.
  [[nodiscard]] double rounded(const std::byte* running, double term, std::int64_t count) const;

  void clear();

  const Reduction& reduction;

 private:
  template <class Real>
  struct Entry;

  template <class Real>
  Entry<Real>* entry_for(std::byte* running);

  template <class Real>
  const Entry<Real>& sealed_entry(const std::byte* running) const;

  std::byte* const values_;
  const Memory memory_;
  std::int64_t used_ = 0;
  // Most tiles never spill, and so never touch the memory.
  bool has_numbers_ = false;
  bool overflowed_ = false;
};

}  // namespace strew::cpu
