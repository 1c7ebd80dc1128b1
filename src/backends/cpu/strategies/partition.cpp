#include "backends/cpu/strategies/records.hpp"

// Partitions the steps into ranges of dst rows, and gives each range to one thread. The total work
// does not depend on the number of threads.

namespace strew::cpu {

void run_partition(const RunContext& context) {
  const Schedule& schedule = context.schedule;
  for_each_partitioned_slab(context, [&] {
    schedule.workers.run(schedule.buckets, [&](int worker, std::int64_t bucket) {
      const Range dst_rows{
          bucket << schedule.bucket_shift,
          std::min((bucket + 1) << schedule.bucket_shift, context.nest.dst_rows.count)};
      if (schedule.fuses_copy) copy_dst_rows(context, dst_rows);
      scatter_records(context, partitioned_records(context), bucket_records(context, bucket),
                      {worker, dst_rows, whole_window(context.nest)});
    });
  });
}

}  // namespace strew::cpu
