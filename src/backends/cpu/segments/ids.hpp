#pragma once

#include <array>
#include <atomic>
#include <span>

#include "backends/cpu/kernels/kernels.hpp"
#include "backends/cpu/kernels/prefetch.hpp"
#include "backends/cpu/kernels/segments/kernels.hpp"
#include "backends/cpu/range.hpp"
#include "spec/index_rules.hpp"
#include "strew/detail/tuning.hpp"

namespace strew::cpu::segments {

/// The most ids that `Ids::select` takes at once.
inline constexpr std::int64_t kMostSelected = 1024;
/// Room for a list of that many.
using SelectedList = std::array<std::uint32_t, kMostSelected + kListPadding>;

/// The id of step i lies at `first + i * stride`.
struct IdSource {
  const std::byte* first;
  std::int64_t stride;
  std::int64_t steps;
  /// Its extent is the number of segments.
  const AxisRule& rule;
  const Kernels& kernels;
  Counters* counters;
  /// Set by whoever meets an id that is refused.
  std::atomic<bool>& refused;
};

/// Some steps: those listed, or else consecutive ones.
struct StepList {
  const std::uint32_t* listed;
  std::int64_t first;
  std::int64_t count;

  /// The step from which `Buffers::in_place` numbers them.
  [[nodiscard]] std::uint32_t origin() const {
    return listed == nullptr ? static_cast<std::uint32_t>(first) : 0;
  }
  [[nodiscard]] StepList part(Range some) const {
    return {listed != nullptr ? listed + some.begin : nullptr, first + some.begin, some.size()};
  }
};

inline StepList consecutive(Range steps) { return {nullptr, steps.begin, steps.size()}; }

/// Reads the ids. Those that simply fit, or are simply dropped, never reach `index_rules.hpp`.
class Ids {
 public:
  explicit Ids(const IdSource& source);

  /// Whether the kernels can read them where they lie: side by side, in 4 or 8 bytes.
  [[nodiscard]] bool is_plain() const { return is_plain_; }
  [[nodiscard]] int kernel() const { return size_of(rule_.dtype) == 8 ? 1 : 0; }
  [[nodiscard]] IdSpan span(Range steps) const {
    return {source_.first + steps.begin * source_.stride, steps.size(), steps.begin};
  }
  /// The first step from `step` on whose id begins a cache line, if the ids are aligned at all.
  [[nodiscard]] std::int64_t next_aligned(std::int64_t step) const {
    const auto address = reinterpret_cast<std::intptr_t>(span({step, step}).data);
    return step + (-address & (kLineBytes - 1)) / source_.stride;
  }
  /// As it stands, before any policy; -1 if no segment has that number.
  [[nodiscard]] std::int64_t at(std::int64_t step) const;

  /// Returns those of `steps` that land in `segments`, and writes their slots, counted from the
  /// first of these. `list` is room for the result. Sets `refused` if an id is refused.
  /// There must be fewer than `INT32_MAX` segments, and fewer than `UINT32_MAX` steps.
  StepList select(Range steps, Range segments, std::uint32_t* slots, std::uint32_t* list,
                  Upcoming upcoming = {}) const;

  /// Whether a sample ascends.
  [[nodiscard]] bool look_sorted() const;
  /// Of ids that ascend: whether a sample finds their runs no longer than `length`, an even number.
  [[nodiscard]] bool look_short(std::int64_t length) const;
  /// Of ids that ascend: the first step from `step` on whose segment is `segment` or a later one.
  [[nodiscard]] std::int64_t start_of(std::int64_t segment, std::int64_t step = 0) const;
  /// Writes `cuts.size()` ascending segments, from the first to the end of `segments`, between
  /// which a sample says that there is equal work, for rows of `width`.
  void choose_cuts(Range segments, std::int64_t width, std::span<std::int64_t> cuts) const;

 private:
  [[nodiscard]] std::int64_t wrap() const {
    return rule_.negative == Negative::from_end && kSigned.contains(rule_.dtype) ? rule_.extent : 0;
  }
  void resolve(Range steps, std::int64_t* resolved) const;

  const IdSource source_;
  const AxisRule& rule_;
  bool is_plain_;
  bool drops_negative_;
  bool drops_beyond_;
};

}  // namespace strew::cpu::segments
