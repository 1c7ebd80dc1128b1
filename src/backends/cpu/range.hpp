#pragma once

#include <algorithm>
#include <cstdint>

namespace strew::cpu {

/// The numbers from `begin` up to, but without, `end`.
struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  [[nodiscard]] std::int64_t size() const { return end - begin; }
  [[nodiscard]] bool empty() const { return end <= begin; }

  /// Part `index` of `parts` nearly equal ones, each a multiple of `grain` but for the last.
  [[nodiscard]] Range part(std::int64_t index, std::int64_t parts, std::int64_t grain = 1) const {
    if (parts == 1) return *this;
    const std::int64_t grains = (size() + grain - 1) / grain;
    const auto edge = [&](std::int64_t i) {
      return std::min(end, begin + (grains / parts * i + std::min(i, grains % parts)) * grain);
    };
    return {edge(index), edge(index + 1)};
  }

  /// Number `index` of `samples`, at most `size()`, that are spread over the range. Each sits
  /// elsewhere in its part, or periodic data would all look alike.
  [[nodiscard]] std::int64_t sample(std::int64_t index, std::int64_t samples) const {
    const Range stratum = part(index, samples);
    const auto noise = static_cast<std::uint64_t>(index + 1) * 0x9E3779B97F4A7C15 >> 33U;
    return stratum.begin + static_cast<std::int64_t>(noise) % stratum.size();
  }

  /// Calls `visit(piece)` on consecutive pieces of at most `longest` numbers.
  template <class Visit>
  void for_each_piece(std::int64_t longest, Visit visit) const {
    for (std::int64_t first = begin; first < end; first += longest) {
      visit(Range{first, std::min(end, first + longest)});
    }
  }

  friend bool operator==(const Range&, const Range&) = default;
};

}  // namespace strew::cpu
