#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "base/portable.hpp"
#include "spec/index_rules.hpp"
#include "spec/update_filter.hpp"

// What kernels are told: a `LoopNest` with its addresses, in plain structs. Lists of axes here have
// the fastest first.

namespace strew::cuda {

/// Room for `kMaxRank` axes, or components.
inline constexpr int kMostAxes = 16;

struct Division {
  std::int64_t quotient;
  std::int64_t remainder;
};

/// Divides by multiplying, since a GPU has no instruction for it.
class Divisor {
 public:
  Divisor() = default;

  /// `value` must be positive.
  explicit Divisor(std::int64_t value)
      : value_(value),
        shift_(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(value - 1)))) {
    const auto excess = (std::uint64_t{1} << shift_) - static_cast<std::uint64_t>(value);
    multiplier_ = static_cast<std::uint64_t>((Wide{excess} << 64U) / value) + 1;
  }

  [[nodiscard]] STREW_INLINE std::int64_t value() const { return value_; }

  /// `number` must not be negative.
  [[nodiscard]] STREW_INLINE Division divide(std::int64_t number) const {
    const auto bits = static_cast<std::uint64_t>(number);
    const auto high = static_cast<std::uint64_t>(Wide{bits} * multiplier_ >> 64U);
    const auto quotient = static_cast<std::int64_t>((high + bits) >> shift_);
    return {quotient, number - quotient * value_};
  }

 private:
  using Wide = __uint128_t;

  std::int64_t value_ = 1;
  std::uint64_t multiplier_ = 1;
  int shift_ = 0;
};

/// Turns a step's number into a dst row and a src row.
struct Steps {
  struct Axis {
    Divisor extent;
    std::int64_t dst_row_stride;
    std::int64_t src_row_stride;
  };

  struct Component {
    const std::byte* index;
    AxisRule rule;
    std::int64_t dst_row_stride;
    /// The axis that runs through this component's window, or -1.
    int sliding_axis;
    /// 4 or 8 for aligned int32 or int64, which are read directly; else 0.
    int word_bytes;
    std::int64_t index_strides[kMostAxes];
  };

  std::int64_t count;
  std::int64_t first_dst_row;
  std::int64_t first_src_row;
  int axis_count;
  int depth;
  bool flat_bounds;
  Axis axes[kMostAxes];
  Component components[kMostAxes];
};

/// The elements that one dst row and one src row pair up: a row of lanes, repeated over window
/// rows. A lane is what one thread reads at once.
struct Window {
  struct OuterAxis {
    Divisor extent;
    std::int64_t target_stride;
    std::int64_t value_stride;
  };

  /// Where dst row 0 and src row 0 lie, and the bytes from one to the next.
  std::byte* target;
  std::byte* values;
  std::int64_t dst_row_unit;
  std::int64_t src_row_unit;

  Divisor lanes;
  std::int64_t lane_bytes;
  std::int64_t target_stride;
  std::int64_t value_stride;

  std::int64_t outer_size;
  int axis_count;
  OuterAxis outer_window[kMostAxes + 2];
};

/// A sort's keys, of 32 or 64 bits: dst rows, or ids.
struct Keys {
  void* words;
  bool wide;

  [[nodiscard]] STREW_INLINE std::int64_t operator[](std::int64_t i) const {
    if (wide) return static_cast<const std::int64_t*>(words)[i];
    return static_cast<const std::uint32_t*>(words)[i];
  }

  STREW_INLINE void set(std::int64_t i, std::int64_t key) const {
    if (wide) {
      static_cast<std::int64_t*>(words)[i] = key;
    } else {
      static_cast<std::uint32_t*>(words)[i] = static_cast<std::uint32_t>(key);
    }
  }
};

/// One entry per step of a slab: its dst row as the key, and a payload that leads to its update.
struct Pairs {
  Keys keys;
  std::uint32_t* payloads;
};

/// What a payload is.
enum class Payload : std::uint8_t {
  src_row,
  /// The update itself, if it fits: the fold then reads memory in order.
  value,
  /// A place in a table of src rows, where those do not fit 32 bits.
  slot,
};

/// Consecutive steps that are sorted together.
struct Slab {
  std::int64_t first_step;
  std::uint32_t count;
  /// Dst rows are counted from this one, and steps with a lower one are skipped.
  std::int64_t first_dst_row;
  /// The key of skipped steps. Steps whose dst row is this or more are skipped too.
  std::int64_t skipped_key;
  Payload payload;
  /// For `Payload::value`: where src row 0 lies, the bytes to the next, and the bytes of one.
  const std::byte* values;
  std::int64_t src_row_unit;
  std::int64_t value_bytes;
  /// For `Payload::slot`.
  std::int64_t* src_rows;
  UpdateFilter filter;
};

struct RunCounts {
  std::uint32_t short_runs;
  std::uint32_t long_runs;
};

/// Sorted pairs, and their *runs*: the stretches that share a key, listed in no particular order.
/// Short runs fill `begins` and `ends` from the front, and long ones from the back.
struct Runs {
  Pairs sorted;
  /// Null unless the payloads are slots.
  const std::int64_t* src_rows;
  std::uint32_t* begins;
  std::uint32_t* ends;
  RunCounts* counts;
  std::uint32_t pair_count;
  /// The length of `begins` and `ends`.
  std::uint32_t list_size;
  /// No slab has more runs than this.
  std::uint32_t most_runs;
  std::uint32_t long_run;

  [[nodiscard]] STREW_INLINE std::uint32_t entry_of_long(std::uint32_t run) const {
    return list_size - 1 - run;
  }
};

/// A table that takes the place of the payloads, with an entry for each sorted pair.
struct Sources {
  /// The update's src row.
  std::int64_t* src_rows = nullptr;
  /// An element that the update is multiplied by. Null if there is none.
  std::byte* weights = nullptr;
};

/// Running values that last from one slab to the next, for a range of dst rows.
struct Carry {
  /// Dense, by dst row, window row and element. Null if each run is all of its dst row's updates.
  std::byte* running = nullptr;
  /// For each dst row, its updates in the slabs before.
  std::int64_t* counts = nullptr;
  std::int64_t dst_row_count = 0;
};

/// Up to `kWalked` tensors of one shape, element by element in row-major order.
struct Walk {
  static constexpr int kWalked = 4;

  struct Axis {
    Divisor extent;
    std::int64_t strides[kWalked];
  };

  std::int64_t count;
  int axis_count;
  Axis axes[kMostAxes];
};

}  // namespace strew::cuda
