#include "backends/cpu/strategies/records.hpp"

#include <cstring>
#include <span>

#include "backends/cpu/pipeline/steps.hpp"

namespace strew::cpu {
namespace {

void keep_last_of_runs(Block& block) {
  std::int64_t last = 0;
  for (std::int64_t i = 1, count = block.count; i < count; ++i) {
    last += block.dst_rows[i] != block.dst_rows[i - 1] ? 1 : 0;
    block.dst_rows[last] = block.dst_rows[i];
    block.src_rows[last] = block.src_rows[i];
  }
  block.count = std::min(block.count, last + 1);
}

void unpack(const RunContext& context, const Records& records, Range piece, Block& block) {
  const Record* first = records.data + piece.begin;
  const int bits = records.src_row_bits;
  block.count = piece.size();
  context.kernels.unpack(block.dst_rows, first, block.count, {bits, UINT64_MAX}, records.dst_rows);
  if (records.are_in_order) {
    const auto [src_row, stride] = records.src_rows;
    context.kernels.write_ramp(block.src_rows, block.count,
                               {src_row + piece.begin * stride, stride});
  } else {
    context.kernels.unpack(block.src_rows, first, block.count, {0, (Record{1} << bits) - 1},
                           records.src_rows);
  }
}

}  // namespace

void scatter_records(const RunContext& context, const Records& records, Range some,
                     const WorkerRange& owned) {
  if (some.empty()) return;
  const bool overwrites =
      context.nest.reduction.op == Op::set && has_runs(context.schedule.strategy);
  // A plan's records know only the index, whereas those of this run have been filtered.
  const bool omits =
      context.problem.omits_updates() && context.schedule.strategy == Strategy::planned;
  scatter_range(context, owned, [&](Range dst_rows, Receiver receive) {
    Block block;
    some.for_each_piece(kBlockSteps, [&](Range piece) {
      unpack(context, records, piece, block);
      if (dst_rows != owned.dst_rows)
        block.count = context.kernels.keep(block.dst_rows, block.src_rows, block.count,
                                           dst_rows.begin, dst_rows.end);
      if (omits) omit_updates(context, block);
      if (overwrites) keep_last_of_runs(block);
      if (block.count > 0) receive(block);
    });
  });
}

void copy_dst_rows(const RunContext& context, Range dst_rows) {
  const View& x = context.problem.x;
  const std::int64_t offset = dst_rows.begin * context.nest.dst_rows.unit;
  const std::int64_t bytes = dst_rows.size() * context.nest.dst_rows.unit;
  std::byte* to = static_cast<std::byte*>(context.problem.out.data) + offset;
  if (!is_constant(x)) {
    std::memcpy(to, bytes_of(x) + offset, static_cast<std::size_t>(bytes));
    return;
  }
  const std::span element(bytes_of(x), static_cast<std::size_t>(size_of(x.dtype)));
  if (std::ranges::all_of(element, [](std::byte part) { return part == std::byte{0}; })) {
    std::memset(to, 0, static_cast<std::size_t>(bytes));
    return;
  }
  const std::int64_t row = 0;
  const std::int64_t size = std::ssize(element);
  const Rows repeated{const_cast<std::byte*>(element.data()), 0, 0, false};
  context.kernels.fold({.op = Op::set, .element = x.dtype})
      .apply({&row, &row, 1}, {{to, 0, size, false}, repeated, bytes / size, {}});
}

}  // namespace strew::cpu
