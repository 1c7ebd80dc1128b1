#pragma once

#include "core/dispatch.hpp"
#include "cpu/kernels/kernels.hpp"
#include "cpu/kernels/lanes.hpp"

// The element kernels. Pairs are taken in order and lanes hold different columns, so vectorising
// reorders no arithmetic.

namespace strew::cpu::STREW_ISA {

constexpr std::int64_t kLineBytes = 64;

/// Asks for the rows some pairs ahead, so that enough cache misses are always under way.
class Prefetcher {
 public:
  STREW_INLINE Prefetcher(const Pairs& pairs, const Transfer& transfer)
      : pairs_(pairs), to_(transfer.to, transfer.width), from_(transfer.from, transfer.width) {
    const std::int64_t lines = (to_.bytes + from_.bytes + kLineBytes - 1) / kLineBytes;
    if (lines == 0) return;
    distance_ = lines * 2 > kLinesAhead ? 2 : kLinesAhead / lines;
    end_ = pairs.count;
    for (std::int64_t i = -distance_; i < 0; ++i) ahead_of(i);
  }

  STREW_INLINE void ahead_of(std::int64_t i) const {
    if (i + distance_ >= end_) return;
    to_.fetch(pairs_.to[i + distance_]);
    from_.fetch(pairs_.from[i + distance_]);
  }

 private:
  static constexpr std::int64_t kLinesAhead = 64;
  // The processor's own prefetcher follows a longer row.
  static constexpr std::int64_t kLongestFetch = 1024;

  struct Side {
    const std::byte* base;
    std::int64_t unit;
    std::int64_t bytes = 0;

    STREW_INLINE Side(const Rows& rows, std::int64_t width) : base(rows.base), unit(rows.unit) {
      if (!rows.prefetch) return;
      bytes = rows.stride > 0 && rows.stride <= kLineBytes ? width * rows.stride : 1;
      if (bytes > kLongestFetch) bytes = kLongestFetch;
    }

    STREW_INLINE void fetch(std::int64_t row) const {
      if (bytes == 0) return;
      const std::byte* first = base + row * unit;
      for (std::int64_t offset = 0; offset < bytes; offset += kLineBytes) {
        __builtin_prefetch(first + offset);
      }
      __builtin_prefetch(first + bytes - 1);
    }
  };

  Pairs pairs_;
  Side to_;
  Side from_;
  std::int64_t distance_ = 0;
  std::int64_t end_ = 0;
};

/// `to = combine(to, from)`, computed in the wider of the two types.
template <class To, class From, class Combine>
class Apply {
 public:
  static std::int64_t run(const Pairs& pairs, const Transfer& transfer) {
    const auto combine = make_combine<Combine>(transfer.nan);
    const std::int64_t width = transfer.width;
    if (width == 1) {
      scalars(pairs, transfer, combine);
      return 0;
    }
    if constexpr (kNarrow > 1) {
      if (transfer.to.stride == kToSize &&
          (transfer.from.stride == kFromSize || transfer.from.stride == 0)) {
        if (transfer.from.stride == 0) {
          for_each_row(pairs, transfer, Repeated{combine, width});
        } else {
          for_each_row(pairs, transfer, Contiguous{combine, width});
        }
        return pairs.count * (width - width % kNarrow);
      }
    }
    for_each_row(pairs, transfer,
                 Strided{combine, width, transfer.to.stride, transfer.from.stride});
    return 0;
  }

 private:
  using Value = Computed<std::conditional_t<(sizeof(To) > sizeof(From)), To, From>>;
  static constexpr std::int64_t kToSize = sizeof(To);
  static constexpr std::int64_t kFromSize = sizeof(From);
  static constexpr int kWide = kLanes<Value>;
  static constexpr int kNarrow = kLanes<Value, 16>;
  static constexpr bool kCopies = std::is_same_v<Combine, Set> && std::is_same_v<To, From>;

  template <int N>
  STREW_INLINE static void update(std::byte* to, Lanes<Value, N> value, const Combine& combine) {
    store<Value, To, N>(to, combine(load<Value, To, N>(to), value));
  }

  template <int N>
  STREW_INLINE static void update(std::byte* to, const std::byte* from, const Combine& combine) {
    update<N>(to, load<Value, From, N>(from), combine);
  }

  struct Contiguous {
    Combine combine;
    std::int64_t width;

    STREW_INLINE void operator()(std::byte* to, const std::byte* from) const {
      if (kCopies && width * kToSize >= 2048) {
        __builtin_memcpy(to, from, width * kToSize);
        return;
      }
      std::int64_t c = 0;
      for (; c + 2 * kWide <= width; c += 2 * kWide) {
        update<kWide>(to + c * kToSize, from + c * kFromSize, combine);
        update<kWide>(to + (c + kWide) * kToSize, from + (c + kWide) * kFromSize, combine);
      }
      for (; c + kNarrow <= width; c += kNarrow) {
        update<kNarrow>(to + c * kToSize, from + c * kFromSize, combine);
      }
      for (; c < width; ++c) update<1>(to + c * kToSize, from + c * kFromSize, combine);
    }
  };

  // One update for the whole row.
  struct Repeated {
    Combine combine;
    std::int64_t width;

    STREW_INLINE void operator()(std::byte* to, const std::byte* from) const {
      const Value value = load<Value, From, 1>(from);
      std::int64_t c = 0;
      for (; c + kNarrow <= width; c += kNarrow) {
        update<kNarrow>(to + c * kToSize, splat<kNarrow>(value), combine);
      }
      for (; c < width; ++c) update<1>(to + c * kToSize, value, combine);
    }
  };

  struct Strided {
    Combine combine;
    std::int64_t width;
    std::int64_t to_stride;
    std::int64_t from_stride;

    STREW_INLINE void operator()(std::byte* to, const std::byte* from) const {
      for (std::int64_t c = 0; c < width; ++c)
        update<1>(to + c * to_stride, from + c * from_stride, combine);
    }
  };

  // Arguments are taken by value, or every store through a byte pointer would force a reload.
  template <class Row>
  [[gnu::noinline]] static void for_each_row(const Pairs pairs, const Transfer transfer,
                                             const Row row) {
    const Prefetcher prefetcher(pairs, transfer);
    for (std::int64_t i = 0; i < pairs.count; ++i) {
      prefetcher.ahead_of(i);
      row(transfer.to.base + pairs.to[i] * transfer.to.unit,
          transfer.from.base + pairs.from[i] * transfer.from.unit);
    }
  }

  [[gnu::noinline]] static void scalars(const Pairs pairs, const Transfer transfer,
                                        const Combine combine) {
    constexpr std::int64_t kAhead = 48;
    const Rows to = transfer.to;
    const Rows from = transfer.from;
    std::int64_t i = 0;
    if (to.prefetch || from.prefetch) {
      const Rows cold = to.prefetch ? to : from;
      const std::int64_t* rows = to.prefetch ? pairs.to : pairs.from;
      for (std::int64_t j = 0; j < kAhead && j < pairs.count; ++j) {
        __builtin_prefetch(cold.base + rows[j] * cold.unit);
      }
      for (; i + kAhead < pairs.count; ++i) {
        __builtin_prefetch(cold.base + rows[i + kAhead] * cold.unit);
        update<1>(to.base + pairs.to[i] * to.unit, from.base + pairs.from[i] * from.unit, combine);
      }
    } else if (to.unit == kToSize && from.unit == kFromSize) {
      for (; i + 2 <= pairs.count; i += 2) {
        update<1>(to.base + pairs.to[i] * kToSize, from.base + pairs.from[i] * kFromSize, combine);
        update<1>(to.base + pairs.to[i + 1] * kToSize, from.base + pairs.from[i + 1] * kFromSize,
                  combine);
      }
    }
    for (; i < pairs.count; ++i) {
      update<1>(to.base + pairs.to[i] * to.unit, from.base + pairs.from[i] * from.unit, combine);
    }
  }
};

template <class Element, class Running>
void finish_mean(const Pairs& pairs, const Transfer& transfer, const std::int64_t* counts,
                 MeanRule rule) {
  const Transfer rows = transfer;
  for (std::int64_t i = 0; i < pairs.count; ++i) {
    std::byte* to = rows.to.base + pairs.to[i] * rows.to.unit;
    const std::byte* from = rows.from.base + pairs.from[i] * rows.from.unit;
    const std::int64_t count = counts[i];
    std::int64_t c = 0;
    if constexpr (std::is_floating_point_v<Element>) {
      constexpr int kN = kLanes<double>;
      const bool in_lanes = rows.to.stride == sizeof(Element) && !rule.narrows_sum;
      for (; in_lanes && c + kN <= rows.width; c += kN) {
        const auto sums = load<double, Running, kN>(from + c * sizeof(Running));
        store<double, Element, kN>(to + c * sizeof(Element), sums / static_cast<double>(count));
      }
    }
    for (; c < rows.width; ++c) {
      const auto sum = read_as<Running>(from + c * sizeof(Running));
      write_at(to + c * rows.to.stride, mean_of<Element>(sum, count, rule));
    }
  }
}

}  // namespace strew::cpu::STREW_ISA
