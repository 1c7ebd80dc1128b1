#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "cuda_runtime_api.h"

// Runs the real kernels on the host, as unhelpfully as a GPU may: a stream does nothing until it is
// waited for, blocks run in a shuffled order, so do a block's threads between barriers, and memory
// holds rubbish if it is new, released, shared or another GPU's.

namespace emulator {

inline constexpr int kRubbish = 0xA5;

/// What a test may change about the GPUs.
struct Machine {
  /// Streams run their work at once, for a framework whose own operations run on the host.
  bool is_prompt = false;
  bool has_kernels = true;
  bool has_memory_pools = true;
};

inline Machine machine;

/// Whether any thread has made a context on `device`, since this was last cleared.
bool& has_context(int device);

/// All `__shared__` variables. They are the only thread-local ones of the kernels' files, which are
/// linked between those of these two marks.
std::span<std::byte> shared_memory();
extern thread_local std::byte shared_begin, shared_end;

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);

/// Enqueues `thread` once for every thread of every block.
cudaError_t launch(unsigned blocks, unsigned threads, cudaStream_t stream,
                   std::function<void()> thread);

/// Runs it now.
void run_grid(unsigned blocks, unsigned threads, const std::function<void()>& thread);

/// Waits for the whole block, and says whether any of its threads voted true.
bool barrier(bool vote);

/// If set, they stand for another stream: they run after each block's first thread has started, and
/// after each block.
inline std::function<void()> between_threads;
inline std::function<void()> between_blocks;

/// What the host has asked for since this was last cleared.
struct Log {
  /// The blocks of each launch.
  std::vector<unsigned> grids;
  int waits = 0;
  int allocations = 0;
};

Log& log();

}  // namespace emulator
