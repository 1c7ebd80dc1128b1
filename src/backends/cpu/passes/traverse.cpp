#include "backends/cpu/passes/traverse.hpp"

namespace strew::cpu {

Workers workers_for(std::int64_t elements, const Options& options) {
  constexpr std::int64_t kMostParts = 256;
  constexpr double kNanosecondsPerElement = 1.5;
  if (options.backend == Backend::reference) return {};
  const Workers workers(options, kNanosecondsPerElement * static_cast<double>(elements),
                        std::clamp<std::int64_t>(elements, 1, kMostParts));
  workers.start();
  return workers;
}

void for_each_part(const Workers& workers, std::int64_t count,
                   FunctionRef<void(int, std::int64_t, std::int64_t)> task) {
  const std::int64_t length = ceil_div(count, workers.count());
  workers.run(workers.count(), [&](int /*worker*/, std::int64_t part) {
    task(static_cast<int>(part), std::min(part * length, count),
         std::min((part + 1) * length, count));
  });
}

}  // namespace strew::cpu
