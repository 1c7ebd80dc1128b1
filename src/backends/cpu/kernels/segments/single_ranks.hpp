#pragma once

#include "backends/cpu/kernels/segments/maps.hpp"
#include "backends/cpu/kernels/segments/singles_by_run.hpp"

namespace strew::cpu::STREW_ISA::segment_kernels {

/// `SegmentKernels::greatest_single_ranks`. Keys fill twice as many lanes as ranks do, so each lane
/// keeps its greatest key and where that was, and they become ranks only at the end of a run.
inline void greatest_single_ranks(const RowTables& tables, const Runs& given,
                                  const ListedRows& data) {
  constexpr int kN = kLanes<std::int32_t>;
  constexpr std::make_integer_sequence<int, kN> kEach;
  using Steps = Lanes<std::uint32_t, kN>;
  using Ranks = Lanes<std::int64_t, kN / 2>;
  const Keys<std::uint32_t>::Of key_of{tables.rule};
  const Runs runs = given;
  const std::byte* floats = data.first;
  const std::uint32_t first_step = tables.first_step;
  const auto ramp = make_lanes<std::uint32_t, kN>([=](int lane) { return first_step + lane; });
  for (std::int64_t slot = 0; slot < runs.count; ++slot) {
    std::int64_t i = start_of(runs, slot, data.count);
    const std::int64_t end = start_of(runs, slot + 1, data.count);
    std::int64_t best = INT64_MIN;
    if (end - i >= kN) {
      auto keys = splat<kN>(std::int32_t{INT32_MIN});
      Steps starts{};
      for (; i < end; i += kN) {
        // The last lanes move back to end with the run.
        const std::int64_t at = lesser(i, end - kN);
        __builtin_prefetch(floats + at * sizeof(float) + kScanBytesAhead);
        const auto key = key_of(lanes_at<std::int32_t, kN>(floats, at));
        starts = key > keys ? splat<kN>(static_cast<std::uint32_t>(at)) : starts;
        keys = IntegerExtreme<true>{}(keys, key);
      }
      const auto low = bits_as<Lanes<std::int32_t, kN>>(~(starts + ramp));
      const Ranks ranks = IntegerExtreme<true>{}(bits_as<Ranks>(zip<0, kN>(low, keys, kEach)),
                                                 bits_as<Ranks>(zip<kN / 2, kN>(low, keys, kEach)));
#pragma GCC unroll 8
      for (int lane = 0; lane < kN / 2; ++lane) best = greater<std::int64_t>(best, ranks[lane]);
    }
    for (; i < end; ++i) {
      const std::int64_t key = key_of(lanes_at<std::int32_t, 1>(floats, i));
      best = greater(best, key << 32 | ~static_cast<std::uint32_t>(first_step + i));
    }
    // The lowest key is that of a skipped NaN.
    std::byte* state = tables.states + slot * sizeof(std::int64_t);
    if (best >> 32 != INT32_MIN) write_at(state, greater(read_as<std::int64_t>(state), best));
  }
}

}  // namespace strew::cpu::STREW_ISA::segment_kernels
