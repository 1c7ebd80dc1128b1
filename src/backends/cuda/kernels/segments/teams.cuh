#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "backends/cuda/kernels/segments/matrices.cuh"

// A *team* walks one lane of one run, in order. What it works out is written once, as a `Work`:
//
//     using Arguments = ...;            // with `columns`, and the matrix `data`
//     static constexpr int kCount = 1;  // the columns in a lane
//     static void run(team, runs, arguments, segment, column);
//
// `run` may call `team.fold(reader, state, term_of, take)` several times, which returns `state` as
// this loop leaves it, and may write its result if `team.writes()`:
//
//     for (each place of the run) take(state, term_of(reader.fetch(reader.ticket(place))), place);
//
// The phases are apart so that many reads can be in flight: `term_of` is the first to wait for one.
//
// Where no order can show, as in a maximum, `team.join_all(reader, none, state_of, join)` needs no
// chain. It does this for the places in any order and grouping, each part starting from `none`:
//
//     join(state, state_of(reader.fetch(reader.ticket(place)), place));

namespace strew::cuda {

inline constexpr unsigned kTermsInFlight = 4;

template <class Reader>
__device__ __forceinline__ void fetch_terms(const Reader& reader, std::uint32_t first,
                                            std::uint32_t stride, std::uint32_t end,
                                            typename Reader::Fetched (&fetched)[kTermsInFlight]) {
  // Past the end, the last term is read again: that costs less than a branch between reads.
  typename Reader::Ticket tickets[kTermsInFlight];
#pragma unroll
  for (unsigned i = 0; i < kTermsInFlight; ++i)
    tickets[i] = reader.ticket(min(first + i * stride, end - 1));
#pragma unroll
  for (unsigned i = 0; i < kTermsInFlight; ++i) fetched[i] = reader.fetch(tickets[i]);
}

/// Calls `visit(fetched, place)` for the places `first`, `first + stride`, ... below `end`.
template <class Reader, class Visit>
__device__ __forceinline__ void visit_terms(const Reader& reader, std::uint32_t first,
                                            std::uint32_t stride, std::uint32_t end, Visit visit) {
#pragma unroll 1
  for (; first < end; first += kTermsInFlight * stride) {
    typename Reader::Fetched fetched[kTermsInFlight];
    fetch_terms(reader, first, stride, end, fetched);
#pragma unroll
    for (unsigned i = 0; i < kTermsInFlight; ++i) {
      if (first + i * stride < end) visit(fetched[i], first + i * stride);
    }
  }
}

/// One thread, for a short run.
struct ThreadTeam {
  std::uint32_t begin;
  std::uint32_t end;

  [[nodiscard]] __device__ __forceinline__ static bool writes() { return true; }

  template <class Reader, class State, class TermOf, class Take>
  __device__ __forceinline__ State fold(const Reader& reader, State state, TermOf term_of,
                                        Take take) const {
    visit_terms(reader, begin, 1, end, [&](const auto& fetched, std::uint32_t place) {
      take(state, term_of(fetched), place);
    });
    return state;
  }

  template <class Reader, class State, class StateOf, class Join>
  __device__ __forceinline__ State join_all(const Reader& reader, State state, StateOf state_of,
                                            Join join) const {
    visit_terms(reader, begin, 1, end, [&](const auto& fetched, std::uint32_t place) {
      join(state, state_of(fetched, place));
    });
    return state;
  }
};

/// The threads of a block that have one column of a long run. In a fold, all of them work out
/// terms into shared memory, and the first takes those, so the chain has only the latency of
/// `take`.
struct BlockTeam {
  std::uint32_t begin;
  std::uint32_t end;
  /// The block has 2 to this power teams, whose threads alternate.
  unsigned shift;
  /// False for a team beyond the last column.
  bool has_column;
  /// Has a unit for each term in flight.
  WideLane* stage;

  [[nodiscard]] __device__ __forceinline__ bool writes() const {
    return has_column && threadIdx.x >> shift == 0;
  }

  template <class Reader, class State, class TermOf, class Take>
  __device__ __forceinline__ State fold(const Reader& reader, State state, TermOf term_of,
                                        Take take) const {
    typename Reader::Fetched fetched[kTermsInFlight];
    using Term = decltype(term_of(fetched[0]));
    static_assert(sizeof(Term) <= sizeof(WideLane));
    auto* terms = reinterpret_cast<Term*>(stage);
    const unsigned member = threadIdx.x >> shift;
    const unsigned members = kThreads >> shift;
    const unsigned stage_terms = kTermsInFlight * members;

    fetch_terms(reader, begin + member, members, end, fetched);
#pragma unroll 1
    for (std::uint32_t first = begin; first < end; first += stage_terms) {
#pragma unroll
      for (unsigned i = 0; i < kTermsInFlight; ++i)
        terms[i * kThreads + threadIdx.x] = term_of(fetched[i]);
      __syncthreads();
      fetch_terms(reader, first + stage_terms + member, members, end, fetched);
      const unsigned count = member == 0 ? min(stage_terms, end - first) : 0;
#pragma unroll 8
      for (unsigned i = 0; i < count; ++i)
        take(state, terms[(i << shift) + threadIdx.x], first + i);
      __syncthreads();
    }
    return shared_with_team(state);
  }

  template <class Reader, class State, class StateOf, class Join>
  __device__ __forceinline__ State join_all(const Reader& reader, State state, StateOf state_of,
                                            Join join) const {
    static_assert(sizeof(State) <= kTermsInFlight * sizeof(WideLane));
    visit_terms(
        reader, begin + (threadIdx.x >> shift), kThreads >> shift, end,
        [&](const auto& fetched, std::uint32_t place) { join(state, state_of(fetched, place)); });
    // Each round has its own part of the stage, so one barrier is enough.
    auto* states = reinterpret_cast<State*>(stage);
#pragma unroll 1
    for (unsigned half = kThreads / 2; half >> shift != 0; half /= 2) {
      if (threadIdx.x >= half && threadIdx.x < 2 * half) states[threadIdx.x] = state;
      __syncthreads();
      if (threadIdx.x < half) join(state, states[threadIdx.x + half]);
    }
    return shared_with_team(state);
  }

 private:
  template <class State>
  __device__ __forceinline__ State shared_with_team(State state) const {
    auto* states = reinterpret_cast<State*>(stage);
    if (threadIdx.x >> shift == 0) states[threadIdx.x] = state;
    __syncthreads();
    state = states[threadIdx.x & ((1U << shift) - 1)];
    __syncthreads();
    return state;
  }
};

/// It leaves out the long runs, and lists them.
template <class Work>
__global__ void __launch_bounds__(kThreads, Work::kResidentBlocks)
    short_runs_kernel(const SegmentRuns runs,
                      const __grid_constant__ typename Work::Arguments arguments, const Items items,
                      const std::int32_t* gate) {
  if (is_shut(gate)) return;
  for (std::int64_t item = thread_in_grid(); item < items.count(); item += threads_in_grid()) {
    const auto [segment, lane] = items[item];
    const ThreadTeam team{runs.starts[segment], runs.starts[segment + 1]};
    if (runs.long_list == nullptr || team.end - team.begin < runs.long_run) {
      Work::run(team, runs, arguments, segment, lane * Work::kCount);
    } else if (lane == 0) {
      runs.long_list[1 + atomicAdd(runs.long_list, 1U)] = static_cast<std::uint32_t>(segment);
    }
  }
}

/// A block for each strip of 2 to the power `shift` columns of each listed run.
template <class Work>
__global__ void __launch_bounds__(kThreads, 2)
    long_runs_kernel(const SegmentRuns runs,
                     const __grid_constant__ typename Work::Arguments arguments,
                     const Divisor strips, const unsigned shift, const std::int32_t* gate) {
  static_assert(Work::kCount == 1);
  __shared__ WideLane stage[kTermsInFlight * kThreads];
  if (is_shut_for_block(gate)) return;
  const std::int64_t last = arguments.columns.count - 1;
  const std::int64_t items = runs.long_list[0] * strips.value();
  for (std::int64_t item = blockIdx.x; item < items; item += gridDim.x) {
    const auto [entry, strip] = strips.divide(item);
    const std::uint32_t segment = runs.long_list[1 + entry];
    const std::int64_t column = (strip << shift) + (threadIdx.x & ((1U << shift) - 1));
    const BlockTeam team{runs.starts[segment], runs.starts[segment + 1], shift, column <= last,
                         stage};
    Work::run(team, runs, arguments, segment, min(column, last));
  }
}

/// Runs `Short` on the short runs, and `Long`, which gives the same bits, on the others.
template <class Short, class Long = Short>
void launch_teams(const SegmentRuns& runs, const typename Short::Arguments& arguments,
                  Queue queue) {
  // A sector of memory holds so many floats, and narrower strips would waste some of it.
  constexpr std::int64_t kStripColumns = 8;
  constexpr std::int64_t kMostStagingBlocks = 4096;
  const std::int64_t columns = arguments.columns.count;
  if (runs.long_list != nullptr) clear(runs.long_list, sizeof(*runs.long_list), queue.stream);
  const Items items(runs.segment_count, columns / Short::kCount, arguments.data);
  launch(short_runs_kernel<Short>, looping_blocks(items.count()), queue.stream, runs, arguments,
         items, queue.gate);
  if (runs.long_list == nullptr) return;

  const auto shift = static_cast<unsigned>(
      std::bit_width(static_cast<std::uint64_t>(std::min(columns, kStripColumns) - 1)));
  const Divisor strips(((columns - 1) >> shift) + 1);
  const std::int64_t most_runs = std::min(runs.step_count / runs.long_run, runs.segment_count);
  launch(long_runs_kernel<Long>, blocks_for(most_runs * strips.value(), 1, kMostStagingBlocks),
         queue.stream, runs, arguments, strips, shift, queue.gate);
}

}  // namespace strew::cuda
