#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "backends/cuda/kernels/arguments.hpp"
#include "base/formats.hpp"
#include "spec/reduction.hpp"

// All that the planner sees of the kernels. Each function enqueues work and returns; it throws
// `Error` only if that fails. Where one takes `refusal`, a refused index sets that word, unless
// the pointer is null.

namespace strew::cuda {

inline constexpr std::int64_t kBlockSortSteps = 4096;
inline constexpr std::int64_t kWidestLane = 16;

/// The stream for kernels that write the output. `gate` is null or the caller's status word, and
/// they do nothing unless that is 0.
struct Queue {
  cudaStream_t stream;
  const std::int32_t* gate;
};

void check_steps(const Steps& steps, std::int32_t* refusal, cudaStream_t stream);

/// Raises `winners[dst_row]` to one more than the last step that has that dst row.
void find_last_writers(const Steps& steps, std::uint32_t* winners, std::int32_t* refusal,
                       cudaStream_t stream);

/// Also clears `counts`.
void make_pairs(const Steps& steps, const Slab& slab, Pairs pairs, RunCounts* counts,
                std::int32_t* refusal, cudaStream_t stream);

std::size_t sort_scratch_bytes(std::uint32_t count, bool wide_keys, int key_bits);

/// Sorts by key and keeps the order of equals. It may swap `pairs` and `spare`.
void sort_pairs(Pairs& pairs, Pairs& spare, std::uint32_t count, int key_bits, std::byte* scratch,
                std::size_t scratch_bytes, cudaStream_t stream);

std::size_t scan_scratch_bytes(std::uint32_t count);

/// Replaces each word by the sum of all up to it.
void scan_words(std::uint32_t* words, std::uint32_t count, std::byte* scratch,
                std::size_t scratch_bytes, cudaStream_t stream);

void list_runs(const Runs& runs, std::int64_t skipped_key, cudaStream_t stream);

/// How the payloads of a plan become the src rows of one call.
struct PlannedSrcRows {
  std::int64_t first;
  std::int64_t stride;
};

/// Writes 1 for each of a plan's sorted pairs that `filter` keeps, and 0 for the rest.
void mark_kept(const Runs& planned, const UpdateFilter& filter, PlannedSrcRows src_rows,
               std::uint32_t* marks, cudaStream_t stream);

/// Copies the marked pairs to the front of `kept`, in order, and the rest after them with
/// `skipped_key`. `ranks` is the scan of the marks.
void compact_pairs(const Runs& planned, const std::uint32_t* ranks, std::int64_t skipped_key,
                   Pairs kept, cudaStream_t stream);

/// Raises `longest` to the length of the longest short run.
void find_longest(const Runs& runs, std::uint32_t* longest, cudaStream_t stream);

/// One element for each edge.
struct Weights {
  StridedArray entries;
  unsigned bytes;
};

/// Fills in `sources`. If `rows` has a component, it is the row index of the updates, and resolves
/// each edge to the byte offset of the row that it picks.
void list_sources(const Runs& runs, const Steps& rows, EdgeNumbering edges, const Weights& weights,
                  const Sources& sources, cudaStream_t stream);

/// Adds each run's length to its dst row's count.
void tally_runs(const Runs& runs, const Carry& carry, Queue queue);

/// All of `make_pairs`, `sort_pairs` and `list_runs` in one launch, for 32-bit keys. Each block
/// takes `block_steps` steps, which must share no dst row with another block's.
void sort_in_blocks(const Steps& steps, const Slab& slab, std::uint32_t block_steps,
                    const Runs& runs, std::int32_t* refusal, cudaStream_t stream);

/// Which rows a `move_rows` visits.
struct Selection {
  enum class Kind : std::uint8_t {
    steps,          ///< every step
    all_or_none,    ///< every step, unless one is refused; a gate must be the `refusal` word
    winning_steps,  ///< every step that `winners` names for its dst row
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
  /// What a gather gives for skipped steps, and a scatter for values at address 0, repeated.
  Bytes16 fill = {};
};

/// Moves rows between values and target in any order.
void move_rows(const Steps& steps, const Window& window, const Selection& selection,
               const Movement& movement, std::int32_t* refusal, Queue queue);

struct Folding {
  Reduction reduction;
  /// The window's values are the payloads themselves, so a pair's src row is its place.
  bool values_are_sorted;
  /// False if elements are unaligned, or if payloads are slots and there are no `sources`. Such
  /// folds take the slowest loop, and must have no long runs.
  bool is_plain;
  Sources sources = {};
  // These two need `sources`.
  /// Each run is cut down to its last update.
  bool last_only = false;
  /// If there is one, the fold writes to it instead of the target.
  Carry carry = {};
};

/// Whether `fold_runs` takes lanes of `kWidestLane` bytes as well as single elements.
bool has_wide_lanes(const Reduction& reduction);

void fold_runs(const Runs& runs, const Window& window, const Folding& folding, Queue queue);

/// Writes the result of each carried dst row that has had an update. Lanes must be single elements.
void finish_carried(const Carry& carry, const Window& window, const Reduction& reduction,
                    Queue queue);

}  // namespace strew::cuda
