#pragma once

#include "core/dispatch.hpp"
#include "cpu/kernels/kernels.hpp"
#include "cpu/kernels/lanes.hpp"

// The element kernels. Pairs are taken in order and lanes hold different columns, so vectorising
// reorders no arithmetic.

namespace strew::cpu::STREW_ISA {

constexpr std::int64_t kLineBytes = 64;
// From here on the C library's copy is faster than a loop.
constexpr std::int64_t kLongCopyBytes = 4096;

/// How many rows cover the latency of memory.
STREW_INLINE std::int64_t rows_ahead(std::int64_t row_bytes) {
  constexpr std::int64_t kBytesAhead = 3072;
  return 1 + kBytesAhead / (row_bytes + kLineBytes);
}

/// A pair of rows, and a pair that will come soon. Asking for its lines one by one among the work
/// keeps cache misses under way, where a burst of requests would stall.
struct RowPair {
  std::byte* to;
  const std::byte* from;
  const std::byte* later_to;
  const std::byte* later_from;

  STREW_INLINE void prefetch(std::int64_t to_offset, std::int64_t from_offset) const {
    __builtin_prefetch(later_to + to_offset);
    __builtin_prefetch(later_from + from_offset);
  }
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

  template <class Index, bool Gathers>
  static std::int64_t stream(const Stream& given) {
    const Stream s = given;
    const auto combine = make_combine<Combine>(s.nan);
    const auto start = [&s](std::int64_t i) {
      return load<std::uint64_t, Index, 1>(s.indices + i * sizeof(Index));
    };
    std::byte* target = s.target;
    std::byte* value = s.values;
    const auto step = [&](std::uint64_t index) {
      std::byte* element = target + static_cast<std::int64_t>(index) * s.index_stride;
      update<1>(Gathers ? value : element, Gathers ? element : value, combine);
      target += s.target_step;
      value += s.value_step;
    };
    std::int64_t i = 0;
    for (; i + 2 <= s.count; i += 2) {
      const std::uint64_t first = start(i);
      const std::uint64_t second = start(i + 1);
      if (first >= s.starts || second >= s.starts) return i;
      step(first);
      step(second);
    }
    if (i < s.count && start(i) < s.starts) step(start(i++));
    return i;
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

    STREW_INLINE void operator()(const RowPair rows) const {
      if (kCopies && width * kToSize >= kLongCopyBytes) {
        __builtin_memcpy(rows.to, rows.from, width * kToSize);
        return;
      }
      std::int64_t c = 0;
      for (; c + 2 * kWide <= width; c += 2 * kWide) {
        rows.prefetch(c * kToSize, c * kFromSize);
        at<kWide>(rows, c);
        if (kVectorBytes == kLineBytes)
          rows.prefetch((c + kWide) * kToSize, (c + kWide) * kFromSize);
        at<kWide>(rows, c + kWide);
      }
      if (c < width) rows.prefetch(c * kToSize, c * kFromSize);
      rows.prefetch(width * kToSize - 1, width * kFromSize - 1);
      for (; c + kNarrow <= width; c += kNarrow) at<kNarrow>(rows, c);
      for (; c < width; ++c) at<1>(rows, c);
    }

    template <int N>
    STREW_INLINE void at(const RowPair& rows, std::int64_t c) const {
      update<N>(rows.to + c * kToSize, rows.from + c * kFromSize, combine);
    }
  };

  // One update for the whole row.
  struct Repeated {
    Combine combine;
    std::int64_t width;

    STREW_INLINE void operator()(const RowPair rows) const {
      const Value value = load<Value, From, 1>(rows.from);
      std::int64_t c = 0;
      for (; c + 2 * kWide <= width; c += 2 * kWide) {
        __builtin_prefetch(rows.later_to + c * kToSize);
        update<kWide>(rows.to + c * kToSize, splat<kWide>(value), combine);
        update<kWide>(rows.to + (c + kWide) * kToSize, splat<kWide>(value), combine);
      }
      __builtin_prefetch(rows.later_to + c * kToSize);
      for (; c + kNarrow <= width; c += kNarrow)
        update<kNarrow>(rows.to + c * kToSize, splat<kNarrow>(value), combine);
      for (; c < width; ++c) update<1>(rows.to + c * kToSize, value, combine);
    }
  };

  struct Strided {
    Combine combine;
    std::int64_t width;
    std::int64_t to_stride;
    std::int64_t from_stride;

    STREW_INLINE void operator()(const RowPair rows) const {
      rows.prefetch(0, 0);
      for (std::int64_t c = 0; c < width; ++c) {
        update<1>(rows.to + c * to_stride, rows.from + c * from_stride, combine);
      }
    }
  };

  // Arguments are taken by value, or every store through a byte pointer would force a reload.
  template <class Row>
  [[gnu::noinline]] static void for_each_row(const Pairs pairs, const Transfer transfer,
                                             const Row row) {
    const Rows to = transfer.to;
    const Rows from = transfer.from;
    const std::int64_t ahead =
        to.prefetch || from.prefetch ? rows_ahead(transfer.width * kFromSize) : 0;
    for (std::int64_t i = 0; i < pairs.count; ++i) {
      const std::int64_t later = i + ahead < pairs.count ? i + ahead : i;
      row({to.base + pairs.to[i] * to.unit, from.base + pairs.from[i] * from.unit,
           to.base + pairs.to[later] * to.unit, from.base + pairs.from[later] * from.unit});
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
