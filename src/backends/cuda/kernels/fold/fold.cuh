#pragma once

#include <cstdint>
#include <type_traits>

#include "backends/cuda/kernels/fold/columns.cuh"

// The folds. A run's payloads are in input order, and each element of its row belongs to one thread
// from the old value to the store, so no arithmetic is reordered.

namespace strew::cuda {

/// Splits a number that counts runs fastest and window rows slowest.
__device__ __forceinline__ Division outer_and_run(std::int64_t number, std::uint32_t run_count) {
  if (number < run_count) return {0, number};
  return {number / run_count, number % run_count};
}

template <class Reducer, class Lane, class Column>
__device__ __forceinline__ void fold_column(const Column& column, const Reduction& reduction) {
  // About 64 bytes of registers either way.
  constexpr int kInFlight =
      kIsCommon<Reducer> && sizeof(typename Column::Fetched) < kWidestLane ? 8 : 4;
  const auto old = load<Lane>(column.target);
  std::uint32_t place = column.begin;
  LaneStates<Reducer, Lane> lanes;
  if (column.resumes()) {
    lanes.resume(column.carried());
  } else {
    lanes.init(reduction.include_self ? old : column.template read<Lane, true>(place++, 0));
  }
#pragma unroll 1
  for (; place < column.end; place += kInFlight) {
    // Past the end, the last update is read again: that costs less than a branch between reads.
    typename Column::Ticket tickets[kInFlight];
    typename Column::Fetched updates[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) tickets[i] = column.ticket(min(place + i, column.end - 1));
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) updates[i] = column.fetch(tickets[i], 0);
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (place + i < column.end) lanes.update(column.value(updates[i]), reduction);
    }
  }
  if (column.carried() != nullptr) return lanes.suspend(column.carried());
  store(column.target, lanes.finish(old, column.end - column.begin, reduction));
}

template <class Reducer, class Column>
__device__ __forceinline__ void fold_odd_column(const Column& column, const std::int64_t* slots,
                                                const Reduction& reduction) {
  using Element = typename Reducer::Element;
  const auto old = read_as<Element>(column.target);
  StateOf<Reducer> state = Reducer::init(old);
  if (column.resumes()) state = *column.carried();
#pragma unroll 1
  for (std::uint32_t place = column.begin; place < column.end; ++place) {
    const auto update = column.template read<Element, false>(place, 0, slots);
    if (place == column.begin && !reduction.include_self && !column.resumes()) {
      state = Reducer::init(update);
    } else {
      state = Reducer::update(state, update, reduction);
    }
  }
  if (column.carried() != nullptr) {
    *column.carried() = state;
  } else {
    write_at(column.target, Reducer::finish(state, old, column.end - column.begin, reduction));
  }
}

/// A thread for each lane of each short run.
template <class Reducer, class Lane, class Column>
__global__ void __launch_bounds__(kThreads, 4)
    fold_short_kernel(const Runs runs, const __grid_constant__ Window window, const Folding folding,
                      const std::int32_t* gate) {
  if (is_shut(gate)) return;
  const std::uint32_t run_count = runs.counts->short_runs;
  const std::int64_t items = window.outer_size * run_count * window.lanes.value();
  for (std::int64_t item = thread_in_grid(); item < items; item += threads_in_grid()) {
    const auto [row, lane] = window.lanes.divide(item);
    const auto [outer, run] = outer_and_run(row, run_count);
    const Column column(runs, window, folding, static_cast<std::uint32_t>(run), outer, lane);
    if (std::is_same_v<Lane, WideLane> || folding.is_plain) {
      fold_column<Reducer, Lane>(column, folding.reduction);
    } else {
      fold_odd_column<Reducer>(column, runs.src_rows, folding.reduction);
    }
  }
}

inline constexpr std::int64_t kMostStripElements = 16;

/// How the rows of long runs are cut into strips, a block to each.
struct Strips {
  Divisor count;
  /// A strip has 2 to this power lanes.
  unsigned shift;
};

/// Folds `count` consecutive elements of shared memory, which may be read a chunk further.
template <class Reducer>
__device__ __forceinline__ void fold_staged(StateOf<Reducer>& state, const WideLane* staged,
                                            unsigned count, const Reduction& reduction) {
  using Element = typename Reducer::Element;
  constexpr unsigned kChunk = kIsCommon<Reducer> ? 16 : 1;
  struct alignas(kIsCommon<Reducer> ? kWidestLane : alignof(Element)) Chunk {
    Element at[kChunk];
  };
  const auto* chunks = reinterpret_cast<const Chunk*>(staged);
  Chunk next = chunks[0];
#pragma unroll 2
  for (unsigned chunk = 0; chunk < count / kChunk; ++chunk) {
    const Chunk current = next;
    next = chunks[chunk + 1];
#pragma unroll
    for (unsigned i = 0; i < kChunk; ++i) state = Reducer::update(state, current.at[i], reduction);
  }
#pragma unroll 1
  for (unsigned i = count / kChunk * kChunk; i < count; ++i) {
    state = Reducer::update(state, reinterpret_cast<const Element*>(staged)[i], reduction);
  }
}

/// The whole block reads a stage of updates while a thread per element folds the stage before, from
/// shared memory. Only the latency of the arithmetic is left in the chain.
///
/// `strip` is the column of the strip's first lane, and `lanes` its width.
template <class Reducer, class Lane, class Column>
__device__ __forceinline__ void fold_strip(const Column& strip, const Window& window,
                                           unsigned shift, unsigned lanes,
                                           const Reduction& reduction) {
  using Element = typename Reducer::Element;
  constexpr unsigned kInFlight = 4;
  constexpr unsigned kPerLane = sizeof(Lane) / sizeof(Element);
  constexpr unsigned kStageUnits = kInFlight * kThreads * sizeof(Lane) / kWidestLane;
  // Each element's updates lie together, a unit apart from the next's so as to use other banks.
  __shared__ WideLane stage[kStageUnits + kMostStripElements + 8];
  const unsigned pitch = (kStageUnits / kPerLane >> shift) + 1;
  const unsigned rows_per_read = kThreads >> shift;
  const unsigned stage_rows = kInFlight * rows_per_read;

  // A thread reads one lane, but folds one element. A wide lane's elements are contiguous.
  const unsigned read_row = threadIdx.x >> shift;
  const unsigned read_lane = threadIdx.x & ((1U << shift) - 1);
  const std::int64_t read_offset = min(read_lane, lanes - 1) * window.value_stride;
  const bool folds = threadIdx.x < lanes * kPerLane;
  const bool starts_from_update = !reduction.include_self && !strip.resumes();
  const std::uint32_t begin = strip.begin + (starts_from_update ? 1 : 0);

  typename Column::Ticket tickets[kInFlight];
  typename Column::Fetched updates[kInFlight];
  const auto read_tickets = [&](std::uint32_t first) {
#pragma unroll
    for (unsigned i = 0; i < kInFlight; ++i) {
      tickets[i] = strip.ticket(min(first + i * rows_per_read + read_row, strip.end - 1));
    }
  };
  const auto read_updates = [&] {
#pragma unroll
    for (unsigned i = 0; i < kInFlight; ++i) {
      updates[i] = strip.fetch(tickets[i], read_offset);
    }
  };
  read_tickets(begin);
  read_updates();
  read_tickets(begin + stage_rows);

  const unsigned element = folds ? threadIdx.x : 0;
  std::byte* target = strip.target + element * (window.target_stride / kPerLane);
  const auto old = folds ? load<Element>(target) : Element{};
  StateOf<Reducer> state = Reducer::init(
      starts_from_update ? strip.template read<Element, true>(
                               strip.begin, element * (window.value_stride / kPerLane))
                         : old);
  if (folds && strip.resumes()) state = strip.carried()[element];
#pragma unroll 1
  for (std::uint32_t first = begin; first < strip.end; first += stage_rows) {
#pragma unroll
    for (unsigned i = 0; i < kInFlight; ++i) {
      const auto elements = bits_as<ElementsOf<Lane, Element>>(strip.value(updates[i]));
#pragma unroll
      for (unsigned e = 0; e < kPerLane; ++e) {
        auto* line = reinterpret_cast<Element*>(stage + (read_lane * kPerLane + e) * pitch);
        line[i * rows_per_read + read_row] = elements.at[e];
      }
    }
    __syncthreads();
    read_updates();
    read_tickets(first + 2 * stage_rows);
    if (folds) {
      fold_staged<Reducer>(state, stage + element * pitch, min(stage_rows, strip.end - first),
                           reduction);
    }
    __syncthreads();
  }
  if (!folds) return;
  if (strip.carried() != nullptr) {
    strip.carried()[element] = state;
  } else {
    store(target, Reducer::finish(state, old, strip.end - strip.begin, reduction));
  }
}

template <class Reducer, class Lane, class Column>
__global__ void __launch_bounds__(kThreads, 3)
    fold_long_kernel(const Runs runs, const __grid_constant__ Window window, const Folding folding,
                     const Strips strips, const std::int32_t* gate) {
  if (is_shut_for_block(gate)) return;
  const std::uint32_t run_count = runs.counts->long_runs;
  const std::int64_t items = window.outer_size * run_count * strips.count.value();
  for (std::int64_t item = blockIdx.x; item < items; item += gridDim.x) {
    const auto [row, strip] = strips.count.divide(item);
    const auto [outer, run] = outer_and_run(row, run_count);
    const std::int64_t first_lane = strip << strips.shift;
    const std::int64_t lanes =
        min(window.lanes.value() - first_lane, std::int64_t{1} << strips.shift);
    const std::uint32_t entry = runs.entry_of_long(static_cast<std::uint32_t>(run));
    fold_strip<Reducer, Lane>(Column(runs, window, folding, entry, outer, first_lane), window,
                              strips.shift, static_cast<unsigned>(lanes), folding.reduction);
  }
}

template <class Reducer>
__global__ void __launch_bounds__(kThreads)
    finish_kernel(const Carry carry, const __grid_constant__ Window window,
                  const Reduction reduction, const std::int32_t* gate) {
  if (is_shut(gate)) return;
  const std::int64_t items = carry.dst_row_count * window.outer_size * window.lanes.value();
  for (std::int64_t item = thread_in_grid(); item < items; item += threads_in_grid()) {
    const auto [row, lane] = window.lanes.divide(item);
    const std::int64_t dst_row = row / window.outer_size;
    const std::int64_t count = carry.counts[dst_row];
    if (count == 0) continue;
    std::byte* target =
        corner_of(window, row % window.outer_size, lane).target + dst_row * window.dst_row_unit;
    const StateOf<Reducer> state = reinterpret_cast<const StateOf<Reducer>*>(carry.running)[item];
    write_at(target,
             Reducer::finish(state, read_as<typename Reducer::Element>(target), count, reduction));
  }
}

struct FoldKernels {
  void (*short_runs)(Runs, Window, Folding, const std::int32_t*);
  void (*long_runs)(Runs, Window, Folding, Strips, const std::int32_t*);
  /// Only beside those for listed columns.
  void (*finish)(Carry, Window, Reduction, const std::int32_t*) = nullptr;
};

/// The instances are compiled in several files, to be built in parallel.
enum class Family : std::uint8_t { none, integers, float16, bfloat16, floats };

template <class Reducer>
constexpr Family family_of() {
  using Element = typename Reducer::Element;
  using Combine = typename Reducer::Combine;
  // A nest turns complex sums into real ones.
  const bool is_sum = std::is_same_v<Combine, Add> || std::is_same_v<Combine, Sub>;
  if (std::is_same_v<Combine, Set> || (kIsComplex<Element> && is_sum)) return Family::none;
  if (std::is_integral_v<Element>) return Family::integers;
  if (std::is_same_v<Element, Half>) return Family::float16;
  return std::is_same_v<Element, BFloat16> ? Family::bfloat16 : Family::floats;
}

template <class Reducer, class Lane, bool Listed>
FoldKernels kernels_of() {
  if constexpr (Listed) {
    using Column = ListedColumn<Reducer, Lane>;
    return {fold_short_kernel<Reducer, Lane, Column>, fold_long_kernel<Reducer, Lane, Column>,
            finish_kernel<Reducer>};
  } else {
    using Column = DirectColumn<Reducer, Lane>;
    return {fold_short_kernel<Reducer, Lane, Column>, fold_long_kernel<Reducer, Lane, Column>};
  }
}

template <Family Own, bool Listed>
FoldKernels fold_kernels(const Reduction& reduction, bool wide_lanes) {
  return with_reducer(reduction, [&]<class Reducer>(Reducer) -> FoldKernels {
    if constexpr (family_of<Reducer>() == Own) {
      if constexpr (kIsCommon<Reducer>) {
        if (wide_lanes) return kernels_of<Reducer, WideLane, Listed>();
      }
      return kernels_of<Reducer, typename Reducer::Element, Listed>();
    } else {
      return {};
    }
  });
}

extern template FoldKernels fold_kernels<Family::integers, false>(const Reduction&, bool);
extern template FoldKernels fold_kernels<Family::float16, false>(const Reduction&, bool);
extern template FoldKernels fold_kernels<Family::bfloat16, false>(const Reduction&, bool);
extern template FoldKernels fold_kernels<Family::floats, false>(const Reduction&, bool);
extern template FoldKernels fold_kernels<Family::integers, true>(const Reduction&, bool);
extern template FoldKernels fold_kernels<Family::float16, true>(const Reduction&, bool);
extern template FoldKernels fold_kernels<Family::bfloat16, true>(const Reduction&, bool);
extern template FoldKernels fold_kernels<Family::floats, true>(const Reduction&, bool);

}  // namespace strew::cuda
