#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

// For strew's own tests and benchmarks. Any of this may change in any version.

namespace strew {

/// The instruction sets that the CPU kernels are built for.
enum class Isa : std::int32_t { unset, baseline, avx2, avx512 };

/// The instruction sets that both this build and this processor have, the widest last.
std::vector<Isa> available_isas();
/// The widest available, or the one that `STREW_ISA` names. Throws `Error` if that one is missing.
Isa active_isa();

/// How the CPU back end divides a call among threads.
enum class Strategy : std::int32_t {
  unset,
  split,        ///< cut along an axis whose parts share no destination; one part is the plain loop
  scan,         ///< each thread reads every index and keeps those in its range of destinations
  partition,    ///< radix-partition the updates, stably, by cache-sized ranges of the target
  sort,         ///< partition, then order each range by destination
  last_writer,  ///< for `set`: find each destination's last update, and copy only that
  planned,      ///< take the order of destinations from a `Plan`
  merge,        ///< for exact sums: each thread sums a range of the steps; the sums are added
  tables,       ///< fold by id into tables that have a row for every segment
  runs,  ///< fold each segment's steps together, after a counting sort unless they are sorted
};

/// The work that calls really did.
struct Counters {
  std::atomic<std::int64_t> steps_resolved{0};     ///< index tuples read, repeats included
  std::atomic<std::int64_t> steps_partitioned{0};  ///< moves of a step by a partition or a sort
  std::atomic<std::int64_t> elements{0};           ///< elements combined or copied
  std::atomic<std::int64_t> vector_elements{0};    ///< those of them that went through SIMD lanes
};

namespace cuda {
struct Limits;
}

/// Overrides the planner. No setting changes a result.
struct Tuning {
  Isa isa = Isa::unset;
  /// Used wherever it can serve the call.
  Strategy strategy = Strategy::unset;
  /// Use every thread allowed, however small the call.
  bool eager_threads = false;
  /// Plan as if each core's cache had this size.
  std::int64_t cache_bytes = 0;
  Counters* counters = nullptr;
  const cuda::Limits* cuda_limits = nullptr;
};

}  // namespace strew
