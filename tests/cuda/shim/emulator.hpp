#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "cuda_runtime_api.h"

// Runs the real kernels on the host, as unhelpfully as a GPU may: a stream does nothing until it is
// waited for, blocks run in a shuffled order, so do a block's threads between barriers, and new
// or released memory holds rubbish.

namespace emulator {

void enqueue(cudaStream_t stream, std::function<void()> work);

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
