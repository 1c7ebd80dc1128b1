#include "cpu/records.hpp"

#include "cpu/steps.hpp"

namespace strew::cpu {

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

void scatter_records(const Run& run, Range records, const Share& share) {
  if (records.empty()) return;
  scatter_share(run, share, [&](Range keys, Receiver receive) {
    const int position_bits = run.schedule.position_bits;
    const Record position_mask = (Record{1} << position_bits) - 1;
    Block block;
    records.for_each_piece(kBlockSteps, [&](Range piece) {
      const Record* first = run.scratch.records + piece.begin;
      const std::int64_t count = piece.size();
      for (std::int64_t i = 0; i < count; ++i) {
        block.keys[i] = static_cast<std::int64_t>(first[i] >> position_bits);
        block.positions[i] = static_cast<std::int64_t>(first[i] & position_mask);
      }
      block.count = keys == share.keys ? count
                                       : run.kernels.keep(block.keys, block.positions, count,
                                                          keys.begin, keys.end);
      if (block.count > 0) receive(block);
    });
  });
}

}  // namespace strew::cpu
