#include <bitset>

#include "backends/cpu/pipeline/steps.hpp"
#include "backends/cpu/schedule/call_traits.hpp"
#include "backends/cpu/strategies/records.hpp"

// Cuts a call whose records do not fit the scratch into slabs that do. Stateless work is cut by
// step. Running values do not survive from one slab to the next, so their work is cut by dst row,
// at the price of one pass over the indices for each slab.

namespace strew::cpu {
namespace {

using ScatterSlab = FunctionRef<void(const Buckets&)>;

Range all_steps(const RunContext& context) { return {0, context.nest.step_count()}; }

// The steps of one dst row are in order as they come, so any number of them need no records.
void scatter_one_row(const RunContext& context, Range dst_row) {
  const auto read_steps = [&](Range dst_rows, Receiver receive) {
    const auto pass_on = [&](Block& block) {
      if (context.schedule.carries_values) {
        read_values(context, block);
        std::copy_n(block.src_rows, block.count, context.scratch.records);
        context.kernels.write_ramp(block.src_rows, block.count, {0, 1});
      }
      receive(block);
    };
    resolve_steps(context, {all_steps(context)}, {pass_on, dst_rows});
  };
  context.schedule.workers.run(1, [&](int worker, std::int64_t) {
    scatter_range(context, {worker, dst_row, whole_window(context.nest)}, read_steps);
  });
}

Buckets finest_buckets(const RunContext& context, Range dst_rows) {
  int shift = 0;
  while ((dst_rows.size() - 1) >> shift >= context.schedule.buckets) ++shift;
  return {dst_rows, shift, {0, ((dst_rows.size() - 1) >> shift) + 1}};
}

// Packs neighbouring buckets into slabs. One that is too full for a slab is cut into finer ones.
void scatter_counted(const RunContext& context, const Buckets& buckets, ScatterSlab scatter) {
  const std::int64_t room = context.schedule.slab_steps;
  std::bitset<1U << CallTraits::kMostBucketBits> too_full;
  for (Range slab{0, 0}; slab.end < buckets.numbers.end; slab.begin = slab.end) {
    std::int64_t steps = 0;
    for (; slab.end < buckets.numbers.end; ++slab.end) {
      const std::int64_t more = counted_steps(context, slab.end);
      if (steps + more > room) break;
      steps += more;
    }
    if (slab.empty()) too_full.set(static_cast<std::size_t>(slab.end++));
    if (steps == 0) continue;
    const Buckets packed{buckets.dst_rows, buckets.shift, slab};
    fill_buckets(context, all_steps(context), packed);
    scatter(packed);
  }
  for (std::int64_t bucket = 0; bucket < buckets.numbers.end; ++bucket) {
    if (!too_full[static_cast<std::size_t>(bucket)]) continue;
    const Range dst_rows = buckets.dst_rows_of({bucket, bucket + 1});
    if (dst_rows.size() == 1) {
      scatter_one_row(context, dst_rows);
    } else {
      const Buckets finer = finest_buckets(context, dst_rows);
      count_buckets(context, all_steps(context), finer);
      scatter_counted(context, finer, scatter);
    }
  }
}

}  // namespace

void for_each_slab(const RunContext& context, ScatterSlab scatter) {
  const Schedule& schedule = context.schedule;
  const Range steps = all_steps(context);
  if (!context.nest.reduction.is_stateless() && steps.size() > schedule.slab_steps) {
    count_buckets(context, steps, all_buckets(context));
    if (context.refused) return;
    context.copy_x();
    return scatter_counted(context, all_buckets(context), scatter);
  }
  steps.for_each_piece(schedule.slab_steps, [&](Range slab) {
    radix_partition(context, slab);
    if (context.refused) return;
    if (slab.begin == 0 && !schedule.fuses_copy) context.copy_x();
    scatter(all_buckets(context));
  });
}

}  // namespace strew::cpu
