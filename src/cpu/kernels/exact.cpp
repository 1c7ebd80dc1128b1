#include "cpu/kernels/exact.hpp"

#include "cpu/kernels/apply.hpp"
#include "cpu/kernels/checked_sum.hpp"
#include "cpu/spills.hpp"

// Built once per instruction set. Each kernel tries many additions at once and stores them only if
// none has rounded. Otherwise it repeats them in smaller groups, down to the single one that
// spills.

namespace strew::cpu::STREW_ISA {
namespace {

constexpr int kWide = kLanes<double>;

template <class Element>
class AddExactly {
 public:
  static std::int64_t run(const Pairs& pairs, const Transfer& transfer) {
    const AddExactly kernel(pairs, transfer);
    if (transfer.width == 1) {
      kernel.scalars();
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
  // A shorter run of single elements does not repay adding up its lanes.
  static constexpr std::int64_t kShortestRun = 32;

  AddExactly(const Pairs& pairs, const Transfer& transfer)
      : pairs_(pairs),
        to_(transfer.to),
        from_(transfer.from),
        sign_(to_.spills->reduction.op == Op::sub ? -1 : 1),
        ahead_(from_.prefetch ? rows_ahead(transfer.width * kSize) : 0) {}

  [[nodiscard]] STREW_INLINE std::byte* running(std::int64_t i) const {
    return to_.base + pairs_.to[i] * to_.unit;
  }

  [[nodiscard]] STREW_INLINE const std::byte* update(std::int64_t i) const {
    return from_.base + pairs_.from[i] * from_.unit;
  }

  [[nodiscard]] STREW_INLINE std::int64_t later(std::int64_t i) const {
    return i + ahead_ < pairs_.count ? i + ahead_ : i;
  }

  template <int N>
  [[nodiscard]] STREW_INLINE Doubles<N> terms_at(const std::byte* address) const {
    return load<double, Element, N>(address) * sign_;
  }

  // The updates of the pairs from `i` on.
  [[nodiscard]] STREW_INLINE Doubles<kWide> terms_from(std::int64_t i) const {
    return make_lanes<double, kWide>(
               [&](int lane) { return load<double, Element, 1>(update(i + lane)); }) *
           sign_;
  }

  STREW_INLINE void add_one(std::byte* address, double term) const {
    Failures<1> failures = 0;
    auto sum = Sum<1>::read(address);
    sum.add(term, failures);
    if (any<1>(failures)) [[unlikely]] {
      to_.spills->take(address, term);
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
      __builtin_prefetch(self.update(self.later(i)));
      for (std::int64_t c = column; c < column + columns; ++c)
        self.add_one(to + c * kSumSize, self.terms_at<1>(from + c * self.from_.stride));
    }
  }

  void rows(std::int64_t in_lanes, std::int64_t width) const {
    // A copy, or every store through a byte pointer would force a reload.
    const AddExactly self = *this;
    for (std::int64_t first = 0, end = 0; in_lanes > 0 && first < self.pairs_.count; first = end) {
      const std::int64_t key = self.pairs_.to[first];
      while (end < self.pairs_.count && self.pairs_.to[end] == key) ++end;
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
    Failures<kWide> failures = {};
    Sum<kWide> sums[Vectors];
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) sums[v] = Sum<kWide>::read(to + v * kWide * kSumSize);
    for (std::int64_t i = first; i < end; ++i) {
      const std::byte* from = update(i) + column * kSize;
      const std::byte* soon = update(later(i)) + column * kSize;
#pragma GCC unroll 8
      for (std::int64_t offset = 0; offset < Vectors * kWide * kSize; offset += kLineBytes)
        __builtin_prefetch(soon + offset);
      if (Vectors > 1) __builtin_prefetch(soon + Vectors * kWide * kSize - 1);
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v)
        sums[v].add(terms_at<kWide>(from + v * kWide * kSize), failures);
    }
    if (any<kWide>(failures)) return false;
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) sums[v].write(to + v * kWide * kSumSize);
    return true;
  }

  [[gnu::noinline]] void scalars() const {
    const AddExactly self = *this;
    const std::int64_t count = self.pairs_.count;
    std::int64_t i = 0;
    while (i + kShortestRun <= count) {
      const std::int64_t end = self.end_of_run(i);
      if (end >= i + kShortestRun) {
        add_run(i, end);
        i = end;
        continue;
      }
      for (const std::int64_t stop = i + kShortestRun; i < stop; ++i) {
        self.add_one(self.running(i), self.terms_at<1>(self.update(i)));
      }
    }
    one_by_one(i, count, 0, 1);
  }

  // As far as whole vectors of pairs share the destination of the first.
  [[nodiscard]] STREW_INLINE std::int64_t end_of_run(std::int64_t i) const {
    using Keys = Lanes<std::int64_t, kWide>;
    const std::int64_t key = pairs_.to[i];
    while (i + kWide <= pairs_.count && !any<kWide>(read_as<Keys>(pairs_.to + i) != key))
      i += kWide;
    return i;
  }

  // An exact sum has no order, so each lane may take a share of one element's updates.
  [[gnu::noinline]] void add_run(std::int64_t first, std::int64_t end) const {
    Failures<kWide> failures = {};
    Sum<kWide> sum;
    for (std::int64_t i = first; i < end; i += kWide) sum.add(terms_from(i), failures);
    if (any<kWide>(failures)) return one_by_one(first, end, 0, 1);
    for (int lane = 0; lane < kWide; ++lane) {
      add_one(running(first), sum.high[lane]);
      if (sum.low[lane] != 0) add_one(running(first), sum.low[lane]);
    }
  }

  const Pairs pairs_;
  const Rows to_;
  const Rows from_;
  const double sign_;
  const std::int64_t ahead_;
};

template <class Element>
class FinishExactly {
 public:
  static void run(const Pairs& given, const Transfer& transfer, const std::int64_t* counts) {
    const Pairs pairs = given;
    const Rows to = transfer.to;
    const Rows from = transfer.from;
    const std::int64_t width = transfer.width;
    const std::int64_t in_lanes = to.stride == kSize ? width - width % kWide : 0;
    const std::int64_t ahead = to.prefetch ? rows_ahead(width * kSize) : 0;
    FinishExactly kernel(*from.spills);
    for (std::int64_t i = 0; i < pairs.count; ++i) {
      std::byte* elements = to.base + pairs.to[i] * to.unit;
      const std::byte* soon = to.base + pairs.to[i + ahead < pairs.count ? i + ahead : i] * to.unit;
      const std::byte* sums = from.base + pairs.from[i] * from.unit;
      if (kernel.is_mean_) kernel.count_ = counts[i];
      for (std::int64_t c = 0; c < in_lanes; c += kWide) {
        __builtin_prefetch(soon + c * kSize);
        if (!kernel.try_lanes<kWide>(elements + c * kSize, sums + c * kSumSize))
          kernel.one_by_one(elements + c * kSize, kSize, sums + c * kSumSize, kWide);
      }
      if (in_lanes == width) continue;
      __builtin_prefetch(soon + in_lanes * to.stride);
      kernel.one_by_one(elements + in_lanes * to.stride, to.stride, sums + in_lanes * kSumSize,
                        width - in_lanes);
    }
  }

 private:
  static constexpr std::int64_t kSize = sizeof(Element);
  static constexpr std::int64_t kSumSize = CheckedSum<Element, 1>::kBytes;

  explicit FinishExactly(const Spills& spills)
      : spills_(spills),
        includes_self_(spills.reduction.include_self),
        is_mean_(spills.reduction.op == Op::mean) {}

  // Where a sum would change nothing. The element may then belong to someone else.
  template <int N>
  [[nodiscard]] STREW_INLINE bool is_any_idle(const CheckedSum<Element, N>& sum) const {
    return includes_self_ && !is_mean_ &&
           any<N>(bits_as<Words<N>>(sum.high) == bits_as<std::uint64_t>(-0.0));
  }

  template <int N>
  [[nodiscard]] STREW_INLINE Doubles<N> old_values(const std::byte* elements) const {
    return includes_self_ ? load<double, Element, N>(elements) : splat<N>(-0.0);
  }

  template <int N>
  [[nodiscard]] STREW_INLINE bool try_lanes(std::byte* elements, const std::byte* sums) const {
    auto sum = CheckedSum<Element, N>::read(sums);
    if (is_any_idle(sum)) return N == 1;
    Failures<N> failures = {};
    sum.add(old_values<N>(elements), failures);
    const Doubles<N> result = is_mean_ ? sum.mean(count_, failures) : sum.total();
    if (any<N>(failures)) return false;
    store_rounded<Element, N>(elements, result);
    return true;
  }

  [[gnu::noinline]] void one_by_one(std::byte* element, std::int64_t stride, const std::byte* sum,
                                    std::int64_t elements) const {
    for (; elements > 0; --elements, element += stride, sum += kSumSize) {
      if (try_lanes<1>(element, sum)) continue;
      write_at(element, convert<Element>(spills_.rounded(sum, old_values<1>(element), count_)));
    }
  }

  const Spills& spills_;
  const bool includes_self_;
  const bool is_mean_;
  std::int64_t count_ = 1;
};

template <class Element>
FoldKernels kernels_of() {
  FoldKernels kernels{};
  kernels.apply = AddExactly<Element>::run;
  kernels.finish_exact = FinishExactly<Element>::run;
  return kernels;
}

}  // namespace

FoldKernels exact_kernels(DType element) {
  if (element == DType::float16) return kernels_of<Half>();
  if (element == DType::bfloat16) return kernels_of<BFloat16>();
  return element == DType::float32 ? kernels_of<float>() : kernels_of<double>();
}

}  // namespace strew::cpu::STREW_ISA
