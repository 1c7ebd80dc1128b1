#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "core/formats.hpp"
#include "core/reduction.hpp"
#include "cuda/kernels/arguments.hpp"

// The wall between the planner and the kernels. Each function enqueues work and returns; it throws
// `Error` only if that fails. Where one takes `refusal`, a refused index sets that word, unless
// the pointer is null.

namespace strew::cuda {

inline constexpr std::int64_t kBlockSortSteps = 4096;
inline constexpr std::int64_t kWidestLane = 16;

/// Where kernels that write the output go. They do nothing if `gate` points to anything but 0.
struct Queue {
  cudaStream_t stream;
  const std::int32_t* gate;
};

void check_steps(const Steps& steps, std::int32_t* refusal, cudaStream_t stream);

/// Raises `winners[key]` to one more than the last step that has that key.
void elect_writers(const Steps& steps, std::uint32_t* winners, std::int32_t* refusal,
                   cudaStream_t stream);

/// Also clears `counts`.
void make_pairs(const Steps& steps, const Slab& slab, Pairs pairs, RunCounts* counts,
                std::int32_t* refusal, cudaStream_t stream);

std::size_t sort_scratch_bytes(std::uint32_t count, bool wide_keys, int key_bits);

/// Sorts by key and keeps the order of equals. It may swap `pairs` and `spare`.
void sort_pairs(Pairs& pairs, Pairs& spare, std::uint32_t count, int key_bits, std::byte* scratch,
                std::size_t scratch_bytes, cudaStream_t stream);

void list_runs(const Runs& runs, std::int64_t skipped_key, cudaStream_t stream);

/// All of `make_pairs`, `sort_pairs` and `list_runs` in one launch, for 32-bit keys. Each block
/// takes `block_steps` steps, which must share no key with another block's.
void sort_in_blocks(const Steps& steps, const Slab& slab, std::uint32_t block_steps,
                    const Runs& runs, std::int32_t* refusal, cudaStream_t stream);

/// Which rows a `move_rows` visits.
struct Selection {
  enum class Kind : std::uint8_t {
    steps,          ///< every step
    winning_steps,  ///< every step that `winners` names for its key
    winners,        ///< every entry of `winners`
    runs,           ///< the last of each run
  };

  Kind kind = Kind::steps;
  /// Of steps, entries or, at most, runs.
  Divisor count = {};
  const std::uint32_t* winners = nullptr;
  Runs runs = {};
};

/// What a `move_rows` does with each lane.
struct Movement {
  bool gathers = false;
  /// Anything but `set` is done with atomics, on lanes that are integers of 4 or 8 bytes.
  Op op = Op::set;
  bool is_signed = false;
  /// What a gather gives for skipped steps, repeated.
  Bytes16 fill = {};
};

/// Moves rows between values and target in any order.
void move_rows(const Steps& steps, const Window& window, const Selection& selection,
               const Movement& movement, std::int32_t* refusal, Queue queue);

struct Folding {
  Reduction reduction;
  /// The window's values are the payloads themselves, so a pair's position is its place.
  bool values_are_sorted;
  /// False if elements are unaligned or payloads are slots. Such folds take the slowest loop, and
  /// must have no long runs.
  bool is_plain;
};

/// Whether `fold_runs` takes lanes of `kWidestLane` bytes as well as single elements.
bool has_wide_lanes(const Reduction& reduction);

void fold_runs(const Runs& runs, const Window& window, const Folding& folding, Queue queue);

}  // namespace strew::cuda
