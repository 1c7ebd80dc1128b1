#include "backends/cuda/kernels/resolve.cuh"
#include "backends/cuda/kernels/runs.cuh"

// The kernels that look at every step, or every run, once.

namespace strew::cuda {
namespace {

// They wait on one read at a time, so they need every thread that a multiprocessor can hold.
constexpr int kResidentBlocks = resident_blocks(6);
constexpr std::uint32_t kPlacesPerBlock = 2048;

__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    check_kernel(const __grid_constant__ Steps steps, std::int32_t* refusal) {
  for (std::int64_t step = thread_in_grid(); step < steps.count; step += threads_in_grid()) {
    dst_row_of(steps, step, {}, refusal);
  }
}

// Going backwards, most steps find that they have lost already and need no atomic.
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    last_writer_kernel(const __grid_constant__ Steps steps, std::uint32_t* winners,
                       std::int32_t* refusal) {
  for (std::int64_t step = steps.count - 1 - thread_in_grid(); step >= 0;
       step -= threads_in_grid()) {
    const std::int64_t dst_row = dst_row_of(steps, step, origin_of(steps, step), refusal);
    const auto bid = static_cast<std::uint32_t>(step + 1);
    if (dst_row != kSkipped && __ldcg(winners + dst_row) < bid) atomicMax(winners + dst_row, bid);
  }
}

__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    pairs_kernel(const __grid_constant__ Steps steps, const Slab slab, const Pairs pairs,
                 RunCounts* counts, std::int32_t* refusal) {
  if (thread_in_grid() == 0) *counts = {};
  for (std::int64_t place = thread_in_grid(); place < slab.count; place += threads_in_grid()) {
    make_pair(steps, slab, static_cast<std::uint32_t>(place), pairs, refusal);
  }
}

__global__ void __launch_bounds__(kThreads) runs_kernel(const Runs runs, std::int64_t skipped_key) {
  __shared__ std::uint32_t heads[kPlacesPerBlock];
  const std::uint32_t begin = blockIdx.x * kPlacesPerBlock;
  list_runs_in<kPlacesPerBlock / kThreads>(runs, skipped_key,
                                           {begin, min(begin + kPlacesPerBlock, runs.pair_count)},
                                           {0, runs.pair_count}, heads);
}

__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    sources_kernel(const __grid_constant__ Steps steps, const Runs runs, const EdgeNumbering edges,
                   const Weights weights, const Sources sources) {
  for (std::int64_t place = thread_in_grid(); place < runs.pair_count; place += threads_in_grid()) {
    const std::uint32_t payload = runs.sorted.payloads[place];
    const std::int64_t src_row = runs.src_rows != nullptr ? runs.src_rows[payload] : payload;
    const std::int64_t edge = edges.edge(src_row);
    if (sources.weights != nullptr) {
      store_bits(sources.weights + place * weights.bytes,
                 load_bits(weights.entries[edge], weights.bytes), weights.bytes);
    }
    sources.src_rows[place] =
        steps.depth == 0 ? src_row : dst_row_of(steps, edge, {}, nullptr) + edges.column(src_row);
  }
}

__global__ void __launch_bounds__(kThreads)
    mark_kernel(const Runs planned, const UpdateFilter filter, const PlannedSrcRows src_rows,
                std::uint32_t* marks) {
  for (std::int64_t place = thread_in_grid(); place < planned.pair_count;
       place += threads_in_grid()) {
    const std::int64_t step = planned.sorted.payloads[place];
    marks[place] = is_kept(filter, src_rows.first + step * src_rows.stride) ? 1 : 0;
  }
}

// The plan's own skipped pairs come last, so the dst rows stay sorted whether or not they are
// marked.
__global__ void __launch_bounds__(kThreads)
    compact_kernel(const Runs planned, const std::uint32_t* ranks, std::int64_t skipped_key,
                   const Pairs kept) {
  const std::int64_t total = ranks[planned.pair_count - 1];
  for (std::int64_t place = thread_in_grid(); place < planned.pair_count;
       place += threads_in_grid()) {
    const std::int64_t before = place == 0 ? 0 : ranks[place - 1];
    const bool is_marked = ranks[place] != before;
    const std::int64_t to = is_marked ? before : total + place - before;
    kept.keys.set(to, is_marked ? planned.sorted.keys[place] : skipped_key);
    kept.payloads[to] = planned.sorted.payloads[place];
  }
}

__global__ void __launch_bounds__(kThreads)
    longest_kernel(const Runs runs, std::uint32_t* longest) {
  for (std::int64_t run = thread_in_grid(); run < runs.counts->short_runs;
       run += threads_in_grid()) {
    const std::uint32_t length = runs.ends[run] - runs.begins[run];
    if (__ldcg(longest) < length) atomicMax(longest, length);
  }
}

__global__ void __launch_bounds__(kThreads)
    tally_kernel(const Runs runs, const Carry carry, const std::int32_t* gate) {
  if (is_shut(gate)) return;
  const RunCounts counts = *runs.counts;
  for (std::int64_t i = thread_in_grid(); i < counts.short_runs + counts.long_runs;
       i += threads_in_grid()) {
    const auto run = static_cast<std::uint32_t>(i);
    const std::uint32_t entry =
        run < counts.short_runs ? run : runs.entry_of_long(run - counts.short_runs);
    carry.counts[runs.sorted.keys[runs.begins[entry]]] += runs.ends[entry] - runs.begins[entry];
  }
}

}  // namespace

void check_steps(const Steps& steps, std::int32_t* refusal, cudaStream_t stream) {
  launch(check_kernel, looping_blocks(steps.count), stream, steps, refusal);
}

void find_last_writers(const Steps& steps, std::uint32_t* winners, std::int32_t* refusal,
                       cudaStream_t stream) {
  launch(last_writer_kernel, looping_blocks(steps.count), stream, steps, winners, refusal);
}

void make_pairs(const Steps& steps, const Slab& slab, Pairs pairs, RunCounts* counts,
                std::int32_t* refusal, cudaStream_t stream) {
  launch(pairs_kernel, looping_blocks(slab.count), stream, steps, slab, pairs, counts, refusal);
}

void list_runs(const Runs& runs, std::int64_t skipped_key, cudaStream_t stream) {
  launch(runs_kernel, blocks_for(runs.pair_count, kPlacesPerBlock), stream, runs, skipped_key);
}

void list_sources(const Runs& runs, const Steps& rows, EdgeNumbering edges, const Weights& weights,
                  const Sources& sources, cudaStream_t stream) {
  launch(sources_kernel, looping_blocks(runs.pair_count), stream, rows, runs, edges, weights,
         sources);
}

void mark_kept(const Runs& planned, const UpdateFilter& filter, PlannedSrcRows src_rows,
               std::uint32_t* marks, cudaStream_t stream) {
  launch(mark_kernel, looping_blocks(planned.pair_count), stream, planned, filter, src_rows, marks);
}

void compact_pairs(const Runs& planned, const std::uint32_t* ranks, std::int64_t skipped_key,
                   Pairs kept, cudaStream_t stream) {
  launch(compact_kernel, looping_blocks(planned.pair_count), stream, planned, ranks, skipped_key,
         kept);
}

void find_longest(const Runs& runs, std::uint32_t* longest, cudaStream_t stream) {
  launch(longest_kernel, looping_blocks(runs.most_runs), stream, runs, longest);
}

void tally_runs(const Runs& runs, const Carry& carry, Queue queue) {
  launch(tally_kernel, looping_blocks(runs.most_runs), queue.stream, runs, carry, queue.gate);
}

}  // namespace strew::cuda
