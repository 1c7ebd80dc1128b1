#include "backends/cpu/messages/pairing.hpp"

#include <algorithm>
#include <numeric>

#include "backends/cpu/machine.hpp"
#include "backends/cpu/messages/ends.hpp"
#include "backends/cpu/strategies/sorted_steps.hpp"
#include "strew/runtime.hpp"

namespace strew::cpu {
namespace {

// A stable counting sort of the entries by their edge's chunk.
void split_order(const std::uint32_t* order, std::int64_t count, std::int64_t edges,
                 messages::Pairing& pairing) {
  // The chunks are read abreast, so a power of two between them would crowd a few cache sets.
  const auto length = static_cast<std::uint32_t>((core_cache_bytes() / 4 - 37 * kLineBytes) / 4);
  std::vector<std::uint32_t> cursors(edges / length + 2);
  for (std::int64_t i = 0; i < count; ++i) ++cursors[order[i] / length + 1];
  std::partial_sum(cursors.begin(), cursors.end(), cursors.begin());
  pairing.by_chunk.resize(count);
  pairing.from_chunks.resize(count);
  for (std::int64_t i = 0; i < count; ++i) {
    pairing.from_chunks[i] = cursors[order[i] / length]++;
    pairing.by_chunk[pairing.from_chunks[i]] = order[i];
  }
}

}  // namespace

// Null too if one of the other ends is skipped, since the runs would then have gaps.
std::unique_ptr<const Grouping> SortedSteps::paired_with(const View& index,
                                                         const AxisRule& rule) const {
  const std::int64_t edges = index.shape[0];
  if (offsets.empty() || rule.extent == 0 || rule.extent >= INT32_MAX) return nullptr;
  auto pairing = std::make_unique<messages::Pairing>();
  std::vector<std::uint32_t>& rows = pairing->sources;
  std::atomic<bool> refused = false;
  rows.resize(edges + kListPadding);
  messages::list_all_rows(
      {bytes_of(index), index.strides[0], edges, rule, kernels_for(active_isa()), nullptr, refused},
      {}, rows.data());
  const std::int64_t count = offsets.back();
  if (!order.empty()) {
    const std::vector<std::uint32_t> given = rows;
    messages::reorder(rows.data(), given.data(), order.data(), count, {});
    if (edges * std::int64_t{sizeof(float)} > shared_cache_bytes() / 4)
      split_order(order.data(), count, edges, *pairing);
  }
  std::fill(rows.begin() + count, rows.end(), 0);
  if (std::ranges::find(rows, messages::kSkipped) != rows.end()) return nullptr;
  return pairing;
}

}  // namespace strew::cpu
