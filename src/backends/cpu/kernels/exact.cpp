#include "backends/cpu/kernels/exact.hpp"

#include "backends/cpu/accumulate/overflow_sums.hpp"
#include "backends/cpu/kernels/checked_sum.hpp"
#include "backends/cpu/kernels/rows.hpp"

// Built once per instruction set. Each kernel tries many additions at once and stores them only if
// none has rounded. Otherwise it repeats them in smaller groups, down to the single one that goes
// to `OverflowSums`.

namespace strew::cpu::STREW_ISA {
namespace {

constexpr int kWide = kLanes<double>;

// Fails unless the dst rows all differ.
template <int N>
STREW_INLINE Failures<N> repeats(const std::int64_t* first) {
  const auto dst_rows = read_as<Lanes<std::int64_t, N>>(first);
  if constexpr (N == 2) {
    return dst_rows == __builtin_shufflevector(dst_rows, dst_rows, 1, 0);
  } else {
    return (dst_rows == __builtin_shufflevector(dst_rows, dst_rows, 1, 2, 3, 0)) |
           (dst_rows == __builtin_shufflevector(dst_rows, dst_rows, 2, 3, 0, 1));
  }
}

template <class Element>
class AddExactly {
 public:
  static std::int64_t run(const Pairs& pairs, const Transfer& transfer) {
    const AddExactly kernel(pairs, transfer);
    if (transfer.width == 1) {
      kernel.is_dense() ? kernel.template scalars<true>() : kernel.template scalars<false>();
      return 0;
    }
    const bool contiguous = transfer.from.stride == kSize;
    const std::int64_t in_lanes = contiguous ? transfer.width - transfer.width % kWide : 0;
    kernel.rows(in_lanes, transfer.width);
    return pairs.count * in_lanes;
  }

 private:
  template <int N>
  using Sum = CheckedSum<Element, N>;
  static constexpr std::int64_t kSize = sizeof(Element);
  static constexpr std::int64_t kSumSize = Sum<1>::kBytes;
  // As many as leave the narrowest instruction set some registers to work in.
  static constexpr int kMostVectors = Sum<1>::kHasLow ? 4 : 8;
  static constexpr int kGroup = kWide < 4 ? kWide : 4;
  // A shorter run of single elements does not repay adding up its lanes.
  static constexpr std::int64_t kShortestRun = 32;
  static constexpr std::int64_t kNearRows = 3;

  AddExactly(const Pairs& pairs, const Transfer& transfer)
      : pairs_(pairs),
        to_(transfer.to),
        from_(transfer.from),
        sign_(to_.overflow_sums->reduction.op == Op::sub ? -1 : 1),
        ahead_(kNearRows + rows_ahead(transfer.width * kSize)) {}

  [[nodiscard]] STREW_INLINE std::byte* running(std::int64_t i) const {
    return to_.base + pairs_.to[i] * to_.unit;
  }

  [[nodiscard]] STREW_INLINE const std::byte* update(std::int64_t i) const {
    return from_.base + pairs_.from[i] * from_.unit;
  }

  [[nodiscard]] STREW_INLINE const std::byte* later_update(std::int64_t i) const {
    return update(later_pair(pairs_, i, ahead_));
  }

  template <int N>
  [[nodiscard]] STREW_INLINE Doubles<N> terms_at(const std::byte* address) const {
    return load_doubles<Element, N>(address) * sign_;
  }

  // Whether the sums are single ones, and the pairs' updates lie side by side.
  [[nodiscard]] bool is_dense() const {
    if (to_.unit != kSumSize || from_.unit != kSize || pairs_.count < kShortestRun) return false;
    using SrcRows = Lanes<std::int64_t, kWide>;
    const std::int64_t* from = pairs_.from;
    const std::int64_t last = pairs_.count - 1;
    if (from[last] - from[0] != last) return false;
    auto wanted = make_lanes<std::int64_t, kWide>([&](int lane) { return from[0] + lane; });
    SrcRows differences = {};
    std::int64_t i = 0;
#pragma GCC unroll 4
    for (; i + kWide <= last + 1; i += kWide, wanted += kWide)
      differences |= read_as<SrcRows>(from + i) ^ wanted;
    while (i < last && from[i] == from[0] + i) ++i;
    return i >= last && !any<kWide>(differences != 0);
  }

  // The updates of the pairs from `i` on.
  template <bool Dense, int N>
  [[nodiscard]] STREW_INLINE Doubles<N> terms_from(std::int64_t i) const {
    if constexpr (Dense) {
      const std::byte* first = from_.base + pairs_.from[i] * kSize;
      prefetch_line(first + kBytesAhead);
      return terms_at<N>(first);
    } else {
      using Stored = std::conditional_t<kIs16BitFloat<Element>, std::uint16_t, Element>;
      const auto elements = make_lanes<Stored, N>([&](int lane) {
        if (from_.prefetch) prefetch_line(later_update(i + lane));
        return read_as<Stored>(update(i + lane));
      });
      return terms_at<N>(reinterpret_cast<const std::byte*>(&elements));
    }
  }

  STREW_INLINE void add_one(std::byte* address, double term) const {
    Failures<1> failures = 0;
    auto sum = Sum<1>::read(address);
    sum.add(term, failures);
    if (any<1>(failures)) [[unlikely]] {
      to_.overflow_sums->take(address, term);
    } else {
      sum.write(address);
    }
  }

  [[gnu::noinline]] void one_by_one(std::int64_t first, std::int64_t end, std::int64_t column,
                                    std::int64_t columns) const {
    const AddExactly self = *this;
    for (std::int64_t i = first; i < end; ++i) {
      std::byte* to = self.running(i);
      const std::byte* from = self.update(i);
      prefetch_line(self.later_update(i));
      for (std::int64_t c = column; c < column + columns; ++c)
        self.add_one(to + c * kSumSize, self.terms_at<1>(from + c * self.from_.stride));
    }
  }

  void rows(std::int64_t in_lanes, std::int64_t width) const {
    // A copy, or every store through a byte pointer would force a reload.
    const AddExactly self = *this;
    for (std::int64_t first = 0, end = 0; in_lanes > 0 && first < self.pairs_.count; first = end) {
      const std::int64_t dst_row = self.pairs_.to[first];
      // The columns are taken in turns, so a longer run would catch up with its prefetching.
      const std::int64_t most =
          self.pairs_.count < first + self.ahead_ ? self.pairs_.count : first + self.ahead_;
      while (end < most && self.pairs_.to[end] == dst_row) ++end;
      std::int64_t column = 0;
      for (; column + kMostVectors * kWide <= in_lanes; column += kMostVectors * kWide) {
        if (!self.try_run<kMostVectors>(first, end, column)) [[unlikely]]
          vector_by_vector(first, end, column, kMostVectors * kWide);
      }
      for (; column < in_lanes; column += kWide) {
        if (!self.try_run<1>(first, end, column)) [[unlikely]]
          vector_by_vector(first, end, column, kWide);
      }
    }
    if (in_lanes < width) one_by_one(0, pairs_.count, in_lanes, width - in_lanes);
  }

  [[gnu::noinline]] void vector_by_vector(std::int64_t first, std::int64_t end, std::int64_t column,
                                          std::int64_t columns) const {
    const AddExactly self = *this;
    for (std::int64_t i = first; i < end; ++i) {
      for (std::int64_t c = column; c < column + columns; c += kWide) {
        if (!self.try_run<1>(i, i + 1, c)) one_by_one(i, i + 1, c, kWide);
      }
    }
  }

  // Adds some columns of rows that share their destination.
  template <int Vectors>
  [[nodiscard]] STREW_INLINE bool try_run(std::int64_t first, std::int64_t end,
                                          std::int64_t column) const {
    std::byte* const to = running(first) + column * kSumSize;
    Words<kWide> differences = {};
    Sum<kWide> sums[Vectors];
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) sums[v] = Sum<kWide>::read(to + v * kWide * kSumSize);
    // The second loop is too long for the processor to look past a wait in it, whether for a page
    // or for the second-level cache.
    constexpr std::int64_t kBytes = Vectors * kWide * kSize;
    for (std::int64_t i = first; i < end; ++i)
      prefetch_bytes<kBytes>(later_update(i) + column * kSize);
    for (std::int64_t i = first; i < end; ++i) {
      const std::byte* from = update(i) + column * kSize;
      const std::byte* next = update(later_pair(pairs_, i, kNearRows)) + column * kSize;
#pragma GCC unroll 8
      for (std::int64_t offset = 0; offset < kBytes; offset += kLineBytes)
        __builtin_prefetch(next + offset);
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v)
        sums[v].add(terms_at<kWide>(from + v * kWide * kSize), differences);
    }
    if (any<kWide>(differences << 1U != 0)) return false;
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) sums[v].write(to + v * kWide * kSumSize);
    return true;
  }

  template <bool Dense>
  [[gnu::noinline]] void scalars() const {
    AddExactly self = *this;
    if constexpr (Dense) self.to_.unit = kSumSize;
    std::int64_t i = 0;
    while (i + kGroup <= self.pairs_.count) {
      if (self.template try_group<Dense>(i)) [[likely]] {
        i += kGroup;
      } else {
        i = add_otherwise<Dense>(i);
      }
    }
    one_by_one(i, self.pairs_.count, 0, 1);
  }

  // Takes a group that has failed, or the run that it begins, and returns where it stopped.
  template <bool Dense>
  [[gnu::noinline]] std::int64_t add_otherwise(std::int64_t first) const {
    std::int64_t end = end_of_run(first);
    if (end >= first + kShortestRun && try_scalar_run<Dense>(first, end)) return end;
    if (end == first) end += kGroup;
    one_by_one(first, end, 0, 1);
    return end;
  }

  // Adds single elements that have different destinations, one in each lane.
  template <bool Dense>
  [[nodiscard]] STREW_INLINE bool try_group(std::int64_t i) const {
    Failures<kGroup> failures = repeats<kGroup>(pairs_.to + i);
    std::byte* addresses[kGroup];
#pragma GCC unroll 4
    for (int lane = 0; lane < kGroup; ++lane) addresses[lane] = running(i + lane);
    auto sums = Sum<kGroup>::read(addresses);
    sums.add(terms_from<Dense, kGroup>(i), failures);
    if (any<kGroup>(failures)) return false;
    sums.write(addresses);
    return true;
  }

  // As far as whole vectors of pairs share the destination of the first.
  [[nodiscard]] STREW_INLINE std::int64_t end_of_run(std::int64_t i) const {
    using DstRows = Lanes<std::int64_t, kWide>;
    const std::int64_t dst_row = pairs_.to[i];
    while (i + kWide <= pairs_.count && !any<kWide>(read_as<DstRows>(pairs_.to + i) != dst_row))
      i += kWide;
    return i;
  }

  // An exact sum has no order, so each lane may take a share of one element's updates.
  template <bool Dense>
  [[nodiscard]] bool try_scalar_run(std::int64_t first, std::int64_t end) const {
    Failures<kWide> failures = {};
    Sum<kWide> sum{splat<kWide>(-0.0), Doubles<kWide>{}};
    for (std::int64_t i = first; i < end; i += kWide)
      sum.add(terms_from<Dense, kWide>(i), failures);
    if (any<kWide>(failures)) return false;
    for (int lane = 0; lane < kWide; ++lane) {
      add_one(running(first), sum.high[lane]);
      if (sum.low[lane] != 0) add_one(running(first), sum.low[lane]);
    }
    return true;
  }

  const Pairs pairs_;
  Rows to_;
  const Rows from_;
  const double sign_;
  const std::int64_t ahead_;
};

template <class Element, bool IsMean>
class FinishExactly {
 public:
  static void run(const Pairs& given, const Transfer& transfer, const std::int64_t* counts) {
    const Pairs pairs = given;
    const Rows to = transfer.to;
    const Rows from = transfer.from;
    const std::int64_t width = transfer.width;
    const std::int64_t in_lanes = to.stride == kSize ? width - width % kWide : 0;
    const std::int64_t ahead = to.prefetch ? rows_ahead(width * kSize) : 0;
    for (std::int64_t i = 0; i < pairs.count; ++i) {
      std::byte* elements = to.base + pairs.to[i] * to.unit;
      const std::byte* soon = to.base + pairs.to[later_pair(pairs, i, ahead)] * to.unit;
      const std::byte* sums = from.base + pairs.from[i] * from.unit;
      const FinishExactly kernel(*from.overflow_sums,
                                 IsMean ? counts[i] + from.overflow_sums->reduction.self_count : 1);
      for (std::int64_t c = 0; c < in_lanes; c += kWide) {
        prefetch_line(soon + c * kSize);
        if (!kernel.try_lanes<kWide>(elements + c * kSize, sums + c * kSumSize))
          one_by_one(kernel, elements + c * kSize, kSize, sums + c * kSumSize, kWide);
      }
      if (in_lanes == width) continue;
      prefetch_line(soon + in_lanes * to.stride);
      one_by_one(kernel, elements + in_lanes * to.stride, to.stride, sums + in_lanes * kSumSize,
                 width - in_lanes);
    }
  }

 private:
  static constexpr std::int64_t kSize = sizeof(Element);
  static constexpr std::int64_t kSumSize = CheckedSum<Element, 1>::kBytes;

  FinishExactly(const OverflowSums& overflow_sums, std::int64_t count)
      : overflow_sums_(overflow_sums),
        next_(overflow_sums.next),
        includes_self_(overflow_sums.reduction.include_self),
        count_(count) {}

  // Where a sum would change nothing. The element may then belong to someone else.
  template <int N>
  [[nodiscard]] STREW_INLINE bool is_any_idle(const CheckedSum<Element, N>& sum) const {
    return includes_self_ && !IsMean && any<N>(sum.busy() == 0);
  }

  template <int N>
  [[nodiscard]] STREW_INLINE Doubles<N> old_values(const std::byte* elements) const {
    return includes_self_ ? load_doubles<Element, N>(elements) : splat<N>(-0.0);
  }

  template <int N>
  [[nodiscard]] STREW_INLINE bool try_lanes(std::byte* elements, const std::byte* sums) const {
    auto sum = CheckedSum<Element, N>::read(sums);
    Failures<N> failures = {};
    for (const OverflowSums* tile = next_; tile != nullptr; tile = tile->next)
      sum.add(CheckedSum<Element, N>::read(tile->values + (sums - overflow_sums_.values)),
              failures);
    if (is_any_idle(sum)) return N == 1;
    sum.add(old_values<N>(elements), failures);
    const Doubles<N> result = IsMean ? sum.mean(count_, failures) : sum.total();
    if (any<N>(failures)) return false;
    store_rounded<Element, N>(elements, result);
    return true;
  }

  [[gnu::noinline]] static void one_by_one(const FinishExactly self, std::byte* element,
                                           std::int64_t stride, const std::byte* sum,
                                           std::int64_t elements) {
    for (; elements > 0; --elements, element += stride, sum += kSumSize) {
      if (self.try_lanes<1>(element, sum)) continue;
      write_at(element, convert<Element>(self.overflow_sums_.rounded(
                            sum, self.old_values<1>(element), self.count_)));
    }
  }

  const OverflowSums& overflow_sums_;
  const OverflowSums* const next_;
  const bool includes_self_;
  const std::int64_t count_;
};

template <class Element>
void finish(const Pairs& pairs, const Transfer& transfer, const std::int64_t* counts,
            const Reduction& reduction) {
  if (reduction.op == Op::mean) return FinishExactly<Element, true>::run(pairs, transfer, counts);
  FinishExactly<Element, false>::run(pairs, transfer, counts);
}

template <class Element>
FoldKernels kernels_of() {
  FoldKernels kernels{};
  kernels.apply = AddExactly<Element>::run;
  kernels.finish = finish<Element>;
  return kernels;
}

}  // namespace

FoldKernels exact_kernels(DType element) {
  if (element == DType::float16) return kernels_of<Half>();
  if (element == DType::bfloat16) return kernels_of<BFloat16>();
  return element == DType::float32 ? kernels_of<float>() : kernels_of<double>();
}

}  // namespace strew::cpu::STREW_ISA
