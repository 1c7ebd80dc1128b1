#pragma once

#include "backends/cpu/kernels/copy.hpp"
#include "backends/cpu/kernels/rows.hpp"
#include "spec/reducers.hpp"

// The element kernels. Pairs are taken in order and lanes hold different columns, so vectorising
// reorders no arithmetic.

namespace strew::cpu::STREW_ISA {

/// `to = combine(to, from)`, computed in the wider of the two types.
template <class To, class From, class Combine>
class Apply {
 public:
  static std::int64_t run(const Pairs& pairs, const Transfer& transfer) {
    const auto combine = make_combine<Combine>(transfer.nan);
    const std::int64_t width = transfer.width;
    if (width == 1) {
      for_each_short_row<kToSize, kFromSize>(pairs, transfer, Single{combine});
      return 0;
    }
    const auto rows = [&](auto row) { for_each_row(pairs, transfer, width * kFromSize, row); };
    if constexpr (kNarrow > 1) {
      if (transfer.to.stride == kToSize &&
          (transfer.from.stride == kFromSize || transfer.from.stride == 0)) {
        if (transfer.from.stride == 0) {
          rows(Repeated{combine, width});
        } else if constexpr (kCopies) {
          copy_rows(pairs, transfer, width * kToSize);
        } else {
          with_known_width<From, Combine>(width, [&]<int Width>() {
            if constexpr (Width == kAnyWidth || !std::is_same_v<To, From>) {
              rows(Contiguous{combine, width});
            } else {
              rows(Fixed<Width>{});
            }
          });
        }
        return transfer.outer_window.count * pairs.count * (width - width % kNarrow);
      }
    }
    rows(Strided{combine, width, transfer.to.stride, transfer.from.stride});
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

 public:
  struct Contiguous {
    Combine combine;
    std::int64_t width;

    STREW_INLINE void operator()(const RowPair rows) const {
      combine_into(rows.to, rows.from, [rows](std::int64_t c) __attribute__((always_inline)) {
        rows.prefetch(c * kToSize, c * kFromSize);
      });
      rows.prefetch(width * kToSize - 1, width * kFromSize - 1);
    }

    /// Calls `prefetch(column)` about once a line.
    template <class Prefetch>
    STREW_INLINE void combine_into(std::byte* to, const std::byte* from, Prefetch prefetch) const {
      std::int64_t c = 0;
      for (; c + 2 * kWide <= width; c += 2 * kWide) {
        prefetch(c);
        at<kWide>(to, from, c);
        if (kVectorBytes == kLineBytes) prefetch(c + kWide);
        at<kWide>(to, from, c + kWide);
      }
      if (c == width) return;
      prefetch(c);
      rest<kWide>(to, from, c);
    }

    // Fewer than `2 * N` columns, which is all of a narrow row, by the bits of their number.
    template <int N>
    STREW_INLINE void rest(std::byte* to, const std::byte* from, std::int64_t c) const {
      if constexpr (N >= kNarrow || N == 1 || (kToSize >= 4 && kFromSize >= 4)) {
        if ((width & N) != 0) at<N>(to, from, c);
        if constexpr (N > 1) rest<N / 2>(to, from, c + (width & N));
      } else {
        for (; c < width; ++c) at<1>(to, from, c);
      }
    }

    template <int N>
    STREW_INLINE void at(std::byte* to, const std::byte* from, std::int64_t c) const {
      update<N>(to + c * kToSize, from + c * kFromSize, combine);
    }
  };

 private:
  template <int Width>
  struct Fixed {
    STREW_INLINE void operator()(const RowPair rows) const {
      rows.prefetch(0, Width * kFromSize - 1);
      prefetch_line(rows.later_to + Width * kToSize - 1);
      if (Width * kFromSize > kLineBytes / 2) prefetch_line(rows.later_from);
      Contiguous{{}, Width}.combine_into(rows.to, rows.from, [](std::int64_t) {});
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
        prefetch_line(rows.later_to + c * kToSize);
        update<kWide>(rows.to + c * kToSize, splat<kWide>(value), combine);
        update<kWide>(rows.to + (c + kWide) * kToSize, splat<kWide>(value), combine);
      }
      prefetch_line(rows.later_to + c * kToSize);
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

  struct Single {
    Combine combine;

    STREW_INLINE void operator()(std::byte* to, const std::byte* from) const {
      update<1>(to, from, combine);
    }

    STREW_INLINE static void prefetch(const std::byte* row) { prefetch_line(row); }
  };
};

template <class Reducer>
void finish_rows(const Pairs& pairs, const Transfer& transfer, const std::int64_t* counts,
                 const Reduction& given) {
  using Element = Reducer::Element;
  using State = Reducer::State;
  const Reduction reduction = given;
  const Transfer rows = transfer;
  for (std::int64_t i = 0; i < pairs.count; ++i) {
    std::byte* to = rows.to.base + pairs.to[i] * rows.to.unit;
    const std::byte* from = rows.from.base + pairs.from[i] * rows.from.unit;
    const std::int64_t updates = counts[i];
    std::int64_t c = 0;
    if constexpr (std::is_floating_point_v<Element> &&
                  std::is_same_v<Reducer, Sum<Element, State>>) {
      constexpr int kN = kLanes<double>;
      const bool in_lanes = rows.to.stride == sizeof(Element) && !reduction.mean.narrows_sum;
      const double divisor = divisor_of<Element>(updates + reduction.self_count, reduction.mean);
      for (; in_lanes && c + kN <= rows.width; c += kN) {
        const auto sums = load<double, State, kN>(from + c * sizeof(State));
        store<double, Element, kN>(to + c * sizeof(Element), sums / divisor);
      }
    }
    for (; c < rows.width; ++c) {
      std::byte* element = to + c * rows.to.stride;
      write_at(element, Reducer::finish(read_as<State>(from + c * sizeof(State)),
                                        read_as<Element>(element), updates, reduction));
    }
  }
}

}  // namespace strew::cpu::STREW_ISA
