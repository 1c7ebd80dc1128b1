#pragma once

#include <utility>

#include "backends/cpu/kernels/messages/reducers.hpp"
#include "backends/cpu/kernels/prefetch.hpp"
#include "spec/edges.hpp"

// The partial sums of a dot product lie in lanes. They start at +0, and so never are -0: adding the
// zeros that pad a row changes none.

namespace strew::cpu::STREW_ISA::message_kernels {

template <class Element, bool IsGated>
class Dots {
 public:
  static void run(const DotBlock& block) {
    if constexpr (!IsGated) {
      if (block.length == 1 && block.heads >= kN) return products(block);
      // Heads are often this short, and their loops would cost more than their arithmetic.
      if (block.length == 8) return dots<8>(block);
      if (block.length == 16) return dots<16>(block);
    }
    dots<0>(block);
  }

 private:
  using Value = Computed<Element>;
  static constexpr int kN = kLanes<Value, (kVectorBytes < 32 ? kVectorBytes : 32)>;
  static constexpr int kVectors = kDotSums / kN;
  static constexpr std::int64_t kSize = sizeof(Element);
  using Vector = Lanes<Value, kN>;

  struct Operands {
    const std::byte* a;
    const std::byte* b;
    const std::byte* factors = nullptr;
    const std::byte* extremes = nullptr;
    Value weight = 0;
  };

  // A `Length` of 0 stands for any.
  template <std::int64_t Length>
  [[gnu::noinline]] static void dots(const DotBlock& given) {
    const DotBlock block = given;
    const std::int64_t length = Length > 0 ? Length : block.length;
    Vector sums[kN];
    std::int64_t done = 0;
    int held = 0;
    for (std::int64_t edge = 0; edge < block.count; ++edge) {
      prefetch(block, block.a, block.a_rows + edge);
      prefetch(block, block.b, block.b_rows + edge);
      Operands at{row(block.a, block.a_rows[edge]), row(block.b, block.b_rows[edge])};
      if constexpr (IsGated) {
        at.factors = row(block.gate.at_sources, block.a_rows[edge]);
        at.extremes = row(block.gate.at_targets, block.b_rows[edge]);
      }
      for (std::int64_t head = 0; head < block.heads; ++head) {
        if constexpr (IsGated) {
          const EdgeWeights& weights = block.gate.weights;
          at.weight =
              read_as<Value>(weights.first + edge * weights.unit + head * weights.head_unit);
        }
        sums[held] = partial_sums(block, at, head * length, length);
        if (++held < kN) continue;
        write(block, done, totals<kN>(sums), kN);
        done += std::exchange(held, 0);
      }
    }
    for (int unused = held; unused < kN; ++unused) sums[unused] = Vector{};
    write(block, done, totals<kN>(sums), held);
  }

  STREW_INLINE static const std::byte* row(const NodeRows& rows, std::int64_t number) {
    return rows.first + number * rows.unit;
  }

  // The processor follows a long row by itself.
  STREW_INLINE static void prefetch(const DotBlock& block, const NodeRows& rows,
                                    const std::uint32_t* listed) {
    if (rows.ahead == 0) return;
    const std::byte* later = row(rows, listed[rows.ahead]);
    const std::int64_t bytes = block.heads * block.length * kSize;
    const std::int64_t last = bytes < 8 * kLineBytes ? bytes : 8 * kLineBytes;
    for (std::int64_t at = 0; at < last; at += kLineBytes) __builtin_prefetch(later + at);
  }

  // The first `count` elements, of which there may be none, and then zeros.
  STREW_INLINE static Vector load_some(const std::byte* address, std::int64_t count) {
#ifdef __AVX2__
    if constexpr (!kIs16BitFloat<Element>) {
      const Lanes<std::int32_t, 8> words{0, 1, 2, 3, 4, 5, 6, 7};
      const auto mask = bits_as<__m256i>(words < static_cast<std::int32_t>(count * kSize / 4));
      return bits_as<Vector>(_mm256_maskload_ps(reinterpret_cast<const float*>(address), mask));
    }
#endif
    return make_lanes<Value, kN>([&](int lane) {
      return lane < count ? load<Value, Element, 1>(address + lane * kSize) : Value{};
    });
  }

  template <class Load>
  STREW_INLINE static Vector terms(const DotBlock& block, const Operands& at, Load read) {
    const Vector product = read(at.a) * read(at.b);
    if constexpr (IsGated) {
      return if_passing(product, read(at.factors) * at.weight, read(at.extremes),
                        block.gate.nan_passes);
    }
    return product;
  }

  // Added up in halves, down to one vector.
  STREW_INLINE static Vector partial_sums(const DotBlock& block, const Operands& at, std::int64_t k,
                                          std::int64_t length) {
    Vector sums[kVectors] = {};
    const auto add_whole = [&](int v) __attribute__((always_inline)) {
      sums[v] += terms(block, at, [&](const std::byte* first) __attribute__((always_inline)) {
        return load<Value, Element, kN>(first + (k + v * kN) * kSize);
      });
    };
    for (std::int64_t rounds = length / kDotSums; rounds > 0; --rounds, k += kDotSums) {
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) add_whole(v);
    }
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      const std::int64_t rest = length % kDotSums - v * kN;
      if (rest <= 0) break;
      if (rest >= kN) {
        add_whole(v);
        continue;
      }
      sums[v] += terms(block, at, [&](const std::byte* first) __attribute__((always_inline)) {
        return load_some(first + (k + v * kN) * kSize, rest);
      });
    }
#pragma GCC unroll 4
    for (int half = kVectors / 2; half > 0; half /= 2) {
#pragma GCC unroll 4
      for (int v = 0; v < half; ++v) sums[v] += sums[v + half];
    }
    return sums[0];
  }

  // `a` and `b` hold the sums of several dots, in `Span` lanes each. Gives them all in half as
  // many.
  template <int Span, int... I>
  STREW_INLINE static Vector halved(Vector a, Vector b, std::integer_sequence<int, I...> /*all*/) {
    constexpr int kHalf = Span / 2;
    return __builtin_shufflevector(a, b, (I / kHalf * Span + I % kHalf)...) +
           __builtin_shufflevector(a, b, (I / kHalf * Span + I % kHalf + kHalf)...);
  }

  // `Count` dots go on being halved together, and end in `kN / Count` lanes each.
  template <int Count>
  STREW_INLINE static Vector totals(const Vector* sums) {
    if constexpr (Count == 1) {
      return *sums;
    } else {
      return halved<2 * kN / Count>(totals<Count / 2>(sums), totals<Count / 2>(sums + Count / 2),
                                    std::make_integer_sequence<int, kN>{});
    }
  }

  template <class Stored>
  STREW_INLINE static void write_as(std::byte* out, std::int64_t at, Vector scores, int count) {
    out += at * sizeof(Stored);
    if (count == kN) return store<Value, Stored, kN>(out, scores);
    for (int i = 0; i < count; ++i) store<Value, Stored, 1>(out + i * sizeof(Stored), scores[i]);
  }

  STREW_INLINE static void write(const DotBlock& block, std::int64_t at, Vector scores, int count) {
    if (kIs16BitFloat<Element> && block.out_dtype != DType::float32)
      return write_as<Element>(block.out, at, scores, count);
    write_as<Value>(block.out, at, scores, count);
  }

  // Dots of one element each, in lanes across the heads.
  static void products(const DotBlock& block) {
    for (std::int64_t edge = 0; edge < block.count; ++edge) {
      prefetch(block, block.a, block.a_rows + edge);
      prefetch(block, block.b, block.b_rows + edge);
      const std::byte* a = row(block.a, block.a_rows[edge]);
      const std::byte* b = row(block.b, block.b_rows[edge]);
      for (std::int64_t done = 0; done < block.heads; done += kN) {
        const std::int64_t head = done + kN <= block.heads ? done : block.heads - kN;
        const Vector product =
            load<Value, Element, kN>(a + head * kSize) * load<Value, Element, kN>(b + head * kSize);
        write(block, edge * block.heads + head, Vector{} + product, kN);
      }
    }
  }
};

}  // namespace strew::cpu::STREW_ISA::message_kernels
