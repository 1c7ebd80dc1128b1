#include <algorithm>

#include "backends/cuda/kernels/resolve.cuh"

// Rows that may be moved in any order. A block takes a tile of consecutive lanes: first its threads
// work out where the tile's rows lie, one row each, and then they all move lanes.

namespace strew::cuda {
namespace {

constexpr int kLanesPerThread = 4;
constexpr unsigned kBatchLanes = kThreads * kLanesPerThread;
// A large call's tiles hold several batches, if that makes no more rows than one batch has lanes.
constexpr std::int64_t kMostBatches = 4;
constexpr std::int64_t kFewestLongTiles = 2048;

struct Tiling {
  std::int64_t first_lane;
  std::int64_t end_lane;
  unsigned tile_lanes;
  /// The rows and lanes from one of a thread's lanes to its next.
  Division hop;
};

struct Row {
  /// Null if there is nothing to do.
  std::byte* to;
  /// Null for a gather's fill.
  const std::byte* from;
};

__device__ __forceinline__ Origin select(const Steps& steps, const Selection& selection,
                                         std::int64_t number, std::int32_t* refusal) {
  using Kind = Selection::Kind;
  if (selection.kind == Kind::runs) {
    const Runs& runs = selection.runs;
    if (number >= runs.counts->short_runs) return {kSkipped, 0};
    const std::uint32_t last = runs.ends[number] - 1;
    const std::uint32_t payload = runs.sorted.payloads[last];
    return {runs.sorted.keys[last], runs.src_rows != nullptr ? runs.src_rows[payload] : payload};
  }
  if (selection.kind == Kind::winners) {
    const std::uint32_t bid = selection.winners[number];
    if (bid == 0) return {kSkipped, 0};
    return {number, origin_of(steps, bid - 1).src_row};
  }
  const Origin origin = origin_of(steps, number);
  const std::int64_t dst_row = dst_row_of(steps, number, origin, refusal);
  const bool lost = selection.kind == Kind::winning_steps && dst_row != kSkipped &&
                    selection.winners[dst_row] != number + 1;
  return {lost ? kSkipped : dst_row, origin.src_row};
}

[[gnu::noinline]] __device__ IndexOutcome outcome_by_rules(const Steps& steps, std::int64_t step) {
  return locate(TupleOfStep{steps, step}, [](int /*c*/, std::int64_t /*coordinate*/) {});
}

__device__ __forceinline__ bool is_refused(const Steps& steps, std::int64_t step) {
  return dst_row_of(steps, step, {}, nullptr) == kSkipped &&
         outcome_by_rules(steps, step) == IndexOutcome::refused;
}

// Other blocks may be setting the status word, so threads can see different values in it. They
// vote, and all leave together.
__device__ __forceinline__ bool block_refuses(const Steps& steps, std::int32_t* refusal,
                                              bool is_gate) {
  bool found = is_gate && __ldcg(refusal) != 0;
#pragma unroll 1
  for (unsigned step = threadIdx.x; step < steps.count; step += kThreads) {
    if (!is_refused(steps, step)) continue;
    __stwt(refusal, 1);
    found = true;
  }
  return __syncthreads_or(found) != 0;
}

__device__ __forceinline__ Row row_at(const Window& window, std::int64_t outer, Origin pair,
                                      bool gathers) {
  const Corner corner = corner_of(window, outer, 0);
  std::byte* target =
      pair.dst_row == kSkipped ? nullptr : corner.target + pair.dst_row * window.dst_row_unit;
  std::byte* values = corner.values + pair.src_row * window.src_row_unit;
  return gathers ? Row{values, target} : Row{target, values};
}

struct Copy {
  template <class Lane>
  __device__ __forceinline__ static void put(std::byte* to, Lane lane, const Movement& /*how*/) {
    store(to, lane);
  }
};

// Integers wrap, so no order of these can be told from another.
struct Atomic {
  template <class Word>
  __device__ __forceinline__ static void put(std::byte* to, Word word, const Movement& how) {
    using Signed = std::make_signed_t<Word>;
    if (how.op == Op::add || how.op == Op::sub) {
      atomicAdd(reinterpret_cast<Word*>(to), how.op == Op::add ? word : Word{0} - word);
    } else if (how.is_signed) {
      put_extreme(reinterpret_cast<Signed*>(to), static_cast<Signed>(word), how.op);
    } else {
      put_extreme(reinterpret_cast<Word*>(to), word, how.op);
    }
  }

  template <class Integer>
  __device__ __forceinline__ static void put_extreme(Integer* to, Integer value, Op op) {
    if (op == Op::min) {
      atomicMin(to, value);
    } else {
      atomicMax(to, value);
    }
  }
};

template <class Lane>
__device__ __forceinline__ Lane fill_lane(const Bytes16& fill, std::int64_t lane) {
  if constexpr (sizeof(Lane) == sizeof(fill)) {
    return bits_as<Lane>(fill);
  } else {
    const auto byte = static_cast<unsigned>(lane * sizeof(Lane) % sizeof(fill));
    return static_cast<Lane>((byte < 8 ? fill.low : fill.high) >> (byte % 8 * 8));
  }
}

template <class Lane, class Action>
__global__ void __launch_bounds__(kThreads, resident_blocks(5))
    move_kernel(const __grid_constant__ Steps steps, const __grid_constant__ Window window,
                const Selection selection, const Movement movement, const Tiling tiling,
                std::int32_t* refusal, const std::int32_t* gate) {
  __shared__ Row rows[kBatchLanes];
  const bool checks = selection.kind == Selection::Kind::all_or_none;
  if (checks ? block_refuses(steps, refusal, gate != nullptr) : is_shut_for_block(gate)) return;
  const std::int64_t tile = tiling.first_lane + std::int64_t{blockIdx.x} * tiling.tile_lanes;
  const auto size =
      static_cast<unsigned>(min(tiling.end_lane - tile, std::int64_t{tiling.tile_lanes}));
  const Division first = window.lanes.divide(tile);
  const auto last_row =
      static_cast<unsigned>(window.lanes.divide(first.remainder + size - 1).quotient);
#pragma unroll 1
  for (unsigned row = threadIdx.x; row <= last_row; row += kThreads) {
    const Division in_outer = selection.count.divide(first.quotient + row);
    rows[row] = row_at(window, in_outer.quotient,
                       select(steps, selection, in_outer.remainder, refusal), movement.gathers);
  }
  __syncthreads();

  const std::int64_t to_stride = movement.gathers ? window.value_stride : window.target_stride;
  const std::int64_t from_stride = movement.gathers ? window.target_stride : window.value_stride;
  const Division start = window.lanes.divide(first.remainder + threadIdx.x);
  auto row_number = static_cast<unsigned>(start.quotient);
  std::int64_t lane = start.remainder;
#pragma unroll 1
  for (unsigned batch = threadIdx.x; batch < size; batch += kBatchLanes) {
    std::byte* to[kLanesPerThread];
    Lane lanes[kLanesPerThread];
#pragma unroll
    for (int i = 0; i < kLanesPerThread; ++i) {
      const Row row = batch + i * kThreads < size ? rows[row_number] : Row{};
      to[i] = row.to != nullptr ? row.to + lane * to_stride : nullptr;
      lanes[i] = fill_lane<Lane>(movement.fill, lane);
      if (row.to != nullptr && row.from != nullptr) {
        lanes[i] = load<Lane>(row.from + lane * from_stride);
      }
      lane += tiling.hop.remainder;
      const bool wraps = lane >= window.lanes.value();
      lane -= wraps ? window.lanes.value() : 0;
      row_number += static_cast<unsigned>(tiling.hop.quotient) + (wraps ? 1 : 0);
    }
#pragma unroll
    for (int i = 0; i < kLanesPerThread; ++i) {
      if (to[i] != nullptr) Action::put(to[i], lanes[i], movement);
    }
  }
}

auto kernel_for(std::int64_t lane_bytes, Op op) {
  using Long = unsigned long long;  // as the atomics spell it
  if (op != Op::set) {
    return lane_bytes == 4 ? move_kernel<std::uint32_t, Atomic> : move_kernel<Long, Atomic>;
  }
  if (lane_bytes == 1) return move_kernel<std::uint8_t, Copy>;
  if (lane_bytes == 2) return move_kernel<std::uint16_t, Copy>;
  if (lane_bytes == 4) return move_kernel<std::uint32_t, Copy>;
  return lane_bytes == 8 ? move_kernel<Long, Copy> : move_kernel<WideLane, Copy>;
}

}  // namespace

void move_rows(const Steps& steps, const Window& window, const Selection& selection,
               const Movement& movement, std::int32_t* refusal, Queue queue) {
  const std::int64_t lanes = window.outer_size * selection.count.value() * window.lanes.value();
  const std::int64_t batches = std::clamp<std::int64_t>(
      lanes / (kFewestLongTiles * kBatchLanes), 1, std::min(kMostBatches, window.lanes.value()));
  Tiling tiling{0, lanes, static_cast<unsigned>(batches) * kBatchLanes,
                window.lanes.divide(kThreads)};
  for (; tiling.first_lane < lanes; tiling.first_lane += kMostBlocks * tiling.tile_lanes) {
    launch(kernel_for(window.lane_bytes, movement.op),
           blocks_for(lanes - tiling.first_lane, tiling.tile_lanes), queue.stream, steps, window,
           selection, movement, tiling, refusal, queue.gate);
  }
}

}  // namespace strew::cuda
