#include "backends/cpu/strategies/records.hpp"

// Partitions the steps into ranges of dst rows, and gives each range to one thread. The total work
// does not depend on the number of threads.

namespace strew::cpu {

void run_partition(const RunContext& context) {
  const Schedule& schedule = context.schedule;
  for_each_slab(context, [&](const Buckets& buckets) {
    schedule.workers.run(buckets.numbers.size(), [&](int worker, std::int64_t part) {
      const std::int64_t bucket = buckets.numbers.begin + part;
      const Range dst_rows = buckets.dst_rows_of({bucket, bucket + 1});
      if (schedule.fuses_copy) copy_dst_rows(context, dst_rows);
      scatter_records(context, partitioned_records(context), bucket_records(context, bucket),
                      {worker, dst_rows, whole_window(context.nest)});
    });
  });
}

}  // namespace strew::cpu
