#pragma once

#include <cstdint>
#include <type_traits>

#include "core/dispatch.hpp"
#include "cuda/kernels/conversions.cuh"
#include "cuda/kernels/lanes.cuh"

// The folds. A run's payloads are in input order, and each element of its row belongs to one thread
// from the old value to the store, so no arithmetic is reordered.

namespace strew::cuda {

/// The reductions that are common enough to get wide lanes and unrolled loops.
template <class Types>
inline constexpr bool kIsCommon =
    std::is_floating_point_v<Computed<typename Types::Element>> &&
    !std::is_same_v<typename Types::Combine, Mul> && !std::is_same_v<typename Types::Combine, Div>;

/// The life of one element, as in the reference loop.
template <class Types>
class Folder {
 public:
  using Element = typename Types::Element;
  using Running = typename Types::Running;
  using Combine = typename Types::Combine;

  /// `first` is the old value, or without `include_self` the first update.
  __device__ __forceinline__ void start(Element first) { running_ = convert<Running>(first); }

  __device__ __forceinline__ void take(Element update, const Reduction& reduction) {
    running_ = fold(running_, update, make_combine<Combine>(reduction.nan));
  }

  [[nodiscard]] __device__ __forceinline__ Element finish(Element old, std::uint32_t updates,
                                                          const Reduction& reduction) const {
    if constexpr (kMayBeMean) {
      if (reduction.op == Op::mean) {
        return mean_of<Element>(running_, updates + reduction.self_count, reduction.mean);
      }
    } else if constexpr (!std::is_empty_v<Combine>) {
      if (reduction.keeps_old_if_nan) return fold(old, running_, SetUnlessNan{});
    }
    return convert<Element>(running_);
  }

 private:
  static constexpr bool kMayBeMean =
      std::is_same_v<Combine, Add> && !(std::is_integral_v<Element> && sizeof(Running) <= 8);

  Running running_;
};

template <class Lane, class Element>
struct ElementsOf {
  Element at[sizeof(Lane) / sizeof(Element)];
};

/// A folder for each element of a lane.
template <class Types, class Lane>
class LaneFolder {
 public:
  __device__ __forceinline__ void start(Lane first) {
    const auto elements = bits_as<Elements>(first);
#pragma unroll
    for (int i = 0; i < kCount; ++i) folders_[i].start(elements.at[i]);
  }

  __device__ __forceinline__ void take(Lane update, const Reduction& reduction) {
    const auto elements = bits_as<Elements>(update);
#pragma unroll
    for (int i = 0; i < kCount; ++i) folders_[i].take(elements.at[i], reduction);
  }

  [[nodiscard]] __device__ __forceinline__ Lane finish(Lane old, std::uint32_t updates,
                                                       const Reduction& reduction) const {
    auto elements = bits_as<Elements>(old);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      elements.at[i] = folders_[i].finish(elements.at[i], updates, reduction);
    }
    return bits_as<Lane>(elements);
  }

 private:
  static constexpr int kCount = sizeof(Lane) / sizeof(typename Types::Element);
  using Elements = ElementsOf<Lane, typename Types::Element>;

  Folder<Types> folders_[kCount];
};

/// One lane of one run.
struct Column {
  std::byte* target;
  const std::byte* values;
  std::int64_t position_unit;
  /// Null if the values are in sorted order.
  const std::uint32_t* payloads;
  std::uint32_t begin;
  std::uint32_t end;

  [[nodiscard]] __device__ __forceinline__ std::uint32_t payload(std::uint32_t place) const {
    return payloads != nullptr ? payloads[place] : place;
  }

  [[nodiscard]] __device__ __forceinline__ const std::byte* at(std::int64_t position) const {
    return values + position * position_unit;
  }
};

__device__ __forceinline__ Column column_of(const Runs& runs, const Window& window,
                                            const Folding& folding, std::uint32_t entry,
                                            std::int64_t plane, std::int64_t lane) {
  const std::uint32_t begin = runs.begins[entry];
  const Corner corner = corner_of(window, plane, lane);
  return {corner.target + runs.sorted.keys[begin] * window.key_unit,
          corner.values,
          window.position_unit,
          folding.values_are_sorted ? nullptr : runs.sorted.payloads,
          begin,
          runs.ends[entry]};
}

/// Splits a number that counts runs fastest and planes slowest.
__device__ __forceinline__ Division plane_and_run(std::int64_t number, std::uint32_t run_count) {
  if (number < run_count) return {0, number};
  return {number / run_count, number % run_count};
}

template <class Types, class Lane>
__device__ __forceinline__ void fold_column(const Column& column, const Reduction& reduction) {
  constexpr int kInFlight = kIsCommon<Types> && sizeof(Lane) < kWidestLane ? 8 : 4;
  const auto old = load<Lane>(column.target);
  std::uint32_t place = column.begin;
  LaneFolder<Types, Lane> folder;
  folder.start(reduction.include_self ? old : load<Lane>(column.at(column.payload(place++))));
#pragma unroll 1
  for (; place < column.end; place += kInFlight) {
    // Past the end, the last update is read again: that costs less than a branch between reads.
    Lane updates[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      updates[i] = load<Lane>(column.at(column.payload(min(place + i, column.end - 1))));
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (place + i < column.end) folder.take(updates[i], reduction);
    }
  }
  store(column.target, folder.finish(old, column.end - column.begin, reduction));
}

template <class Types>
__device__ __forceinline__ void fold_odd_column(const Column& column, const std::int64_t* positions,
                                                const Reduction& reduction) {
  using Element = typename Types::Element;
  const auto old = read_as<Element>(column.target);
  Folder<Types> folder;
  folder.start(old);
#pragma unroll 1
  for (std::uint32_t place = column.begin; place < column.end; ++place) {
    const std::uint32_t payload = column.payload(place);
    const auto update =
        read_as<Element>(column.at(positions != nullptr ? positions[payload] : payload));
    if (place == column.begin && !reduction.include_self) {
      folder.start(update);
    } else {
      folder.take(update, reduction);
    }
  }
  write_at(column.target, folder.finish(old, column.end - column.begin, reduction));
}

/// A thread for each lane of each short run.
template <class Types, class Lane>
__global__ void __launch_bounds__(kThreads, 4)
    fold_short_kernel(const Runs runs, const __grid_constant__ Window window, const Folding folding,
                      const std::int32_t* gate) {
  if (is_shut(gate)) return;
  const std::uint32_t run_count = runs.counts->short_runs;
  const std::int64_t items = window.plane_count * run_count * window.lanes.value();
  for (std::int64_t item = thread_in_grid(); item < items; item += threads_in_grid()) {
    const auto [row, lane] = window.lanes.divide(item);
    const auto [plane, run] = plane_and_run(row, run_count);
    const Column column =
        column_of(runs, window, folding, static_cast<std::uint32_t>(run), plane, lane);
    if (std::is_same_v<Lane, WideLane> || folding.is_plain) {
      fold_column<Types, Lane>(column, folding.reduction);
    } else {
      fold_odd_column<Types>(column, runs.positions, folding.reduction);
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
template <class Types>
__device__ __forceinline__ void fold_staged(Folder<Types>& folder, const WideLane* staged,
                                            unsigned count, const Reduction& reduction) {
  using Element = typename Types::Element;
  constexpr unsigned kChunk = kIsCommon<Types> ? 16 : 1;
  struct alignas(kIsCommon<Types> ? kWidestLane : alignof(Element)) Chunk {
    Element at[kChunk];
  };
  const auto* chunks = reinterpret_cast<const Chunk*>(staged);
  Chunk next = chunks[0];
#pragma unroll 2
  for (unsigned chunk = 0; chunk < count / kChunk; ++chunk) {
    const Chunk current = next;
    next = chunks[chunk + 1];
#pragma unroll
    for (unsigned i = 0; i < kChunk; ++i) folder.take(current.at[i], reduction);
  }
#pragma unroll 1
  for (unsigned i = count / kChunk * kChunk; i < count; ++i) {
    folder.take(reinterpret_cast<const Element*>(staged)[i], reduction);
  }
}

/// The whole block reads a stage of updates while a thread per element folds the stage before, from
/// shared memory. Only the latency of the arithmetic is left in the chain.
///
/// `strip` is the column of the strip's first lane, and `lanes` its width.
template <class Types, class Lane>
__device__ __forceinline__ void fold_strip(const Column& strip, const Window& window,
                                           unsigned shift, unsigned lanes,
                                           const Reduction& reduction) {
  using Element = typename Types::Element;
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
  const std::uint32_t begin = strip.begin + (reduction.include_self ? 0 : 1);

  std::uint32_t positions[kInFlight];
  Lane updates[kInFlight];
  const auto read_positions = [&](std::uint32_t first) {
#pragma unroll
    for (unsigned i = 0; i < kInFlight; ++i) {
      positions[i] = strip.payload(min(first + i * rows_per_read + read_row, strip.end - 1));
    }
  };
  const auto read_updates = [&] {
#pragma unroll
    for (unsigned i = 0; i < kInFlight; ++i) {
      updates[i] = load<Lane>(strip.at(positions[i]) + read_offset);
    }
  };
  read_positions(begin);
  read_updates();
  read_positions(begin + stage_rows);

  const unsigned element = folds ? threadIdx.x : 0;
  std::byte* target = strip.target + element * (window.target_stride / kPerLane);
  const auto old = folds ? load<Element>(target) : Element{};
  Folder<Types> folder;
  folder.start(reduction.include_self ? old
                                      : load<Element>(strip.at(strip.payload(strip.begin)) +
                                                      element * (window.value_stride / kPerLane)));
#pragma unroll 1
  for (std::uint32_t first = begin; first < strip.end; first += stage_rows) {
#pragma unroll
    for (unsigned i = 0; i < kInFlight; ++i) {
      const auto elements = bits_as<ElementsOf<Lane, Element>>(updates[i]);
#pragma unroll
      for (unsigned e = 0; e < kPerLane; ++e) {
        auto* line = reinterpret_cast<Element*>(stage + (read_lane * kPerLane + e) * pitch);
        line[i * rows_per_read + read_row] = elements.at[e];
      }
    }
    __syncthreads();
    read_updates();
    read_positions(first + 2 * stage_rows);
    if (folds) {
      fold_staged(folder, stage + element * pitch, min(stage_rows, strip.end - first), reduction);
    }
    __syncthreads();
  }
  if (folds) store(target, folder.finish(old, strip.end - strip.begin, reduction));
}

template <class Types, class Lane>
__global__ void __launch_bounds__(kThreads, 3)
    fold_long_kernel(const Runs runs, const __grid_constant__ Window window, const Folding folding,
                     const Strips strips, const std::int32_t* gate) {
  if (is_shut(gate)) return;
  const std::uint32_t run_count = runs.counts->long_runs;
  const std::int64_t items = window.plane_count * run_count * strips.count.value();
  for (std::int64_t item = blockIdx.x; item < items; item += gridDim.x) {
    const auto [row, strip] = strips.count.divide(item);
    const auto [plane, run] = plane_and_run(row, run_count);
    const std::int64_t first_lane = strip << strips.shift;
    const std::int64_t lanes =
        min(window.lanes.value() - first_lane, std::int64_t{1} << strips.shift);
    const std::uint32_t entry = runs.pair_count - 1 - static_cast<std::uint32_t>(run);
    fold_strip<Types, Lane>(column_of(runs, window, folding, entry, plane, first_lane), window,
                            strips.shift, static_cast<unsigned>(lanes), folding.reduction);
  }
}

struct FoldKernels {
  void (*short_runs)(Runs, Window, Folding, const std::int32_t*);
  void (*long_runs)(Runs, Window, Folding, Strips, const std::int32_t*);
};

/// The instances are compiled in several files, to be built in parallel.
enum class Family : std::uint8_t { none, integers, float16, bfloat16, floats };

template <class Types>
constexpr Family family_of() {
  using Element = typename Types::Element;
  using Combine = typename Types::Combine;
  // A nest turns complex sums into real ones.
  const bool is_sum = std::is_same_v<Combine, Add> || std::is_same_v<Combine, Sub>;
  if (std::is_same_v<Combine, Set> || (kIsComplex<Element> && is_sum)) return Family::none;
  if (std::is_integral_v<Element>) return Family::integers;
  if (std::is_same_v<Element, Half>) return Family::float16;
  return std::is_same_v<Element, BFloat16> ? Family::bfloat16 : Family::floats;
}

template <Family Own>
FoldKernels fold_kernels(const Reduction& reduction, bool wide_lanes) {
  return with_arithmetic(reduction, [&]<class Types>(Types) -> FoldKernels {
    if constexpr (family_of<Types>() == Own) {
      if constexpr (kIsCommon<Types>) {
        if (wide_lanes) {
          return {fold_short_kernel<Types, WideLane>, fold_long_kernel<Types, WideLane>};
        }
      }
      using Element = typename Types::Element;
      return {fold_short_kernel<Types, Element>, fold_long_kernel<Types, Element>};
    } else {
      return {};
    }
  });
}

extern template FoldKernels fold_kernels<Family::integers>(const Reduction&, bool);
extern template FoldKernels fold_kernels<Family::float16>(const Reduction&, bool);
extern template FoldKernels fold_kernels<Family::bfloat16>(const Reduction&, bool);
extern template FoldKernels fold_kernels<Family::floats>(const Reduction&, bool);

}  // namespace strew::cuda
