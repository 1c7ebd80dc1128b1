#include "backends/cpu/accumulate/exact_sums.hpp"

#include <algorithm>
#include <cstring>
#include <memory>

#include "backends/cpu/pipeline/values.hpp"

namespace strew::cpu {
namespace {

void fill_with_negative_zeros(std::byte* memory, std::int64_t bytes) {
  constexpr std::int64_t kPattern = 4096;
  const std::int64_t first = std::min(bytes, kPattern);
  std::fill_n(reinterpret_cast<double*>(memory), first / sizeof(double), -0.0);
  Range{first, bytes}.for_each_piece(kPattern, [&](Range piece) {
    std::memcpy(memory + piece.begin, memory, static_cast<std::size_t>(piece.size()));
  });
}

}  // namespace

ExactSums::ExactSums(const RunContext& context, const Tile& tile, const WindowPart& window)
    : context_(context),
      tile_(tile),
      window_(window),
      overflow_sums_(*std::construct_at(tile.overflow_sums, context.nest.reduction, tile.values,
                                        tile.overflow_memory)) {}

Rows ExactSums::running_rows(std::int64_t outer) const {
  return tile_rows(context_.schedule, tile_, outer, window_.columns.size());
}

void ExactSums::clear(std::int64_t slots) {
  overflow_sums_.clear();
  if (tile_.counts != nullptr) std::fill_n(tile_.counts, slots, 0);
  for (std::int64_t outer = 0; outer < window_.outer_window.size(); ++outer) {
    const Rows running = running_rows(outer);
    fill_with_negative_zeros(running.base, slots * running.unit);
  }
}

void ExactSums::add(const Block& block, Range some, const SlotRows& /*dst_rows*/) {
  add({block.dst_rows + some.begin, block.src_rows + some.begin, some.size(),
       block.count - some.end});
}

void ExactSums::add(const Pairs& pairs) {
  if (is_out_of_room()) return;
  if (std::int64_t* counts = tile_.counts) {
    for (const std::int64_t slot : std::span(pairs.to, pairs.count)) ++counts[slot];
  }
  for_each_window_row(context_, window_, [&](std::int64_t outer, const Rows&, const Rows& values) {
    apply_updates(context_, pairs, running_rows(outer), values, window_.columns.size());
  });
}

void ExactSums::finish(const SlotRows& dst_rows, std::int64_t slots) {
  overflow_sums_.seal();
  store(dst_rows, {0, slots});
}

void ExactSums::store(const SlotRows& dst_rows, Range slots) const {
  const auto store_rows = [&](const Pairs& pairs, const std::int64_t* counts) {
    for_each_window_row(
        context_, window_, [&](std::int64_t outer, const Rows& target, const Rows&) {
          context_.fold.finish(pairs, {target, running_rows(outer), window_.columns.size(), {}},
                               counts, context_.nest.reduction);
        });
  };
  if (tile_.counts != nullptr) return for_each_reached(tile_, dst_rows, slots, store_rows);

  // Single elements with consecutive dst rows make one row.
  const std::int64_t first_dst_row = dst_rows[slots.begin];
  for_each_window_row(context_, window_, [&](std::int64_t outer, Rows target, const Rows&) {
    target.stride = target.unit;
    context_.fold.finish({&first_dst_row, &slots.begin, 1},
                         {target, running_rows(outer), slots.size(), {}}, nullptr,
                         context_.nest.reduction);
  });
}

}  // namespace strew::cpu
