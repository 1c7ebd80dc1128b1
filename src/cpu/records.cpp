#include "cpu/records.hpp"

#include "cpu/steps.hpp"

namespace strew::cpu {

namespace {

void unpack(const Records records, Range piece, Block& block) {
  const Record position_mask = (Record{1} << records.position_bits) - 1;
  for (std::int64_t i = 0; i < piece.size(); ++i) {
    const Record record = records.data[piece.begin + i];
    block.keys[i] = records.keys.first +
                    static_cast<std::int64_t>(record >> records.position_bits) * records.keys.step;
    block.positions[i] = records.positions.first +
                         static_cast<std::int64_t>(record & position_mask) * records.positions.step;
  }
  block.count = piece.size();
}

void keep_last_of_runs(Block& block) {
  std::int64_t last = 0;
  for (std::int64_t i = 1, count = block.count; i < count; ++i) {
    last += block.keys[i] != block.keys[i - 1] ? 1 : 0;
    block.keys[last] = block.keys[i];
    block.positions[last] = block.positions[i];
  }
  block.count = std::min(block.count, last + 1);
}

}  // namespace

void deal_steps(const Run& run, Range steps) {
  const Schedule& schedule = run.schedule;
  const std::int64_t chunks = schedule.workers.count();
  const std::int64_t buckets = schedule.buckets;
  const int shift = schedule.bucket_shift;
  const auto for_each_block = [&](auto visit) {
    schedule.workers.run(chunks, [&](int, std::int64_t chunk) {
      std::int64_t* cursors = run.scratch.cursors + chunk * buckets;
      resolve_steps(run, {steps.part(chunk, chunks)},
                    {[&](Block& block) { visit(block, cursors); }, all_keys(run)});
    });
  };

  std::fill_n(run.scratch.cursors, chunks * buckets, 0);
  for_each_block([shift](const Block& block, std::int64_t* counts) {
    for (std::int64_t i = 0, count = block.count; i < count; ++i) ++counts[block.keys[i] >> shift];
  });
  if (run.refused) return;

  // Summing by bucket, and within it by chunk, is what keeps the steps in order.
  std::int64_t total = 0;
  for (std::int64_t bucket = 0; bucket < buckets; ++bucket) {
    for (std::int64_t chunk = 0; chunk < chunks; ++chunk) {
      total += std::exchange(run.scratch.cursors[chunk * buckets + bucket], total);
    }
    run.scratch.bucket_ends[bucket] = total;
  }

  for_each_block([&run, shift](const Block& block, std::int64_t* cursors) {
    Record* records = run.scratch.records;
    const int position_bits = run.schedule.position_bits;
    for (std::int64_t i = 0, count = block.count; i < count; ++i) {
      const std::int64_t key = block.keys[i];
      records[cursors[key >> shift]++] =
          static_cast<Record>(key << position_bits | block.positions[i]);
    }
  });
  run.count(&Counters::steps_dealt, total);
}

void scatter_records(const Run& run, const Records& records, Range some, const Share& share) {
  if (some.empty()) return;
  const bool overwrites = run.nest.reduction.op == Op::set && has_runs(run.schedule.strategy);
  scatter_share(run, share, [&](Range keys, Receiver receive) {
    Block block;
    some.for_each_piece(kBlockSteps, [&](Range piece) {
      unpack(records, piece, block);
      if (keys != share.keys)
        block.count =
            run.kernels.keep(block.keys, block.positions, block.count, keys.begin, keys.end);
      if (overwrites) keep_last_of_runs(block);
      if (block.count > 0) receive(block);
    });
  });
}

}  // namespace strew::cpu
