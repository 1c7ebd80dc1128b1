#include "backends/cpu/strategies/records.hpp"

// Deals the steps into ranges of keys, and gives each range to one thread. The total work does not
// depend on the number of threads.

namespace strew::cpu {

void run_partition(const Run& run) {
  const Schedule& schedule = run.schedule;
  for_each_dealt_slab(run, [&] {
    schedule.workers.run(schedule.buckets, [&](int worker, std::int64_t bucket) {
      const Range keys{bucket << schedule.bucket_shift,
                       std::min((bucket + 1) << schedule.bucket_shift, run.nest.keys.count)};
      if (schedule.fuses_copy) copy_keys(run, keys);
      scatter_records(run, dealt_records(run), bucket_records(run, bucket),
                      {worker, keys, whole_window(run.nest)});
    });
  });
}

}  // namespace strew::cpu
