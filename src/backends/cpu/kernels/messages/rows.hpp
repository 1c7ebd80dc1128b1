#pragma once

#include "backends/cpu/kernels/lanes.hpp"
#include "backends/cpu/kernels/prefetch.hpp"

namespace strew::cpu::STREW_ISA::message_kernels {

/// `MessageKernels::plain_rows`. `Bits` is the unsigned integer of the index's size.
template <class Bits>
bool plain_rows(std::uint32_t* rows, const std::byte* index, std::int64_t count,
                std::int64_t extent) {
  constexpr int kN = kLanes<Bits>;
  // The sign bit of `entry | (last - entry)` is set just where the entry is out of range.
  const auto last = static_cast<Bits>(extent - 1);
  Lanes<Bits, kN> faults{};
  std::int64_t i = 0;
#pragma GCC unroll 2
  for (; i + kN <= count; i += kN) {
    const auto entries = read_as<Lanes<Bits, kN>>(index + i * sizeof(Bits));
    prefetch_sequence(index + i * sizeof(Bits));
    faults |= entries | (last - entries);
    write_at(rows + i, convert_lanes<std::uint32_t, Bits, kN>(entries));
  }
  Bits fault = 0;
  for (; i < count; ++i) {
    const auto entry = read_as<Bits>(index + i * sizeof(Bits));
    fault |= entry | (last - entry);
    rows[i] = static_cast<std::uint32_t>(entry);
  }
  for (int lane = 0; lane < kN; ++lane) fault |= faults[lane];
  return fault >> (8 * sizeof(Bits) - 1) == 0;
}

}  // namespace strew::cpu::STREW_ISA::message_kernels
