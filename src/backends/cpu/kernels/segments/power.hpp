#pragma once

#include "backends/cpu/kernels/checked_sum.hpp"
#include "backends/cpu/kernels/segments/tile.hpp"
#include "spec/exp_log.hpp"

// The maps of a softmax. Each looks up its segments' entries as it goes, since those wait for the
// cache while the arithmetic keeps the core busy.

namespace strew::cpu::STREW_ISA::segment_kernels {

/// Calls `body<N>(i, entries)` on the elements of the listed rows, with `N` of them or 1. Where
/// there are several rows, they are single elements side by side, or have a multiple of `N`.
template <class T, int N, class Body>
STREW_INLINE void with_entries(const ListedRows table, Body body) {
  std::int64_t i = 0;
  if (table.width == 1) {
    const auto entry = [&](std::int64_t row) {
      return read_as<T>(table.first + table.rows[row] * sizeof(T));
    };
    const std::int64_t ahead = lesser(kMostPairsAhead / 4, kListPadding);
    for (; i + N <= table.count; i += N) {
#pragma GCC unroll 8
      for (int lane = 0; lane < N; ++lane)
        __builtin_prefetch(table.first + table.rows[i + lane + ahead] * sizeof(T));
      body.template operator()<N>(i, make_lanes<T, N>([&](int lane) { return entry(i + lane); }));
    }
    for (; i < table.count; ++i) body.template operator()<1>(i, entry(i));
    return;
  }
  const std::int64_t ahead = rows_ahead(table.width * sizeof(T)) / 2;
  for (std::int64_t row = 0; row < table.count; ++row) {
    const std::byte* entries = table.first + table.rows[row] * table.unit;
    const std::byte* later = table.first + table.rows[row + ahead] * table.unit;
    std::int64_t c = 0;
    for (; c + N <= table.width; c += N, i += N) {
      __builtin_prefetch(later + c * sizeof(T));
      body.template operator()<N>(i, read_as<Lanes<T, N>>(entries + c * sizeof(T)));
    }
    for (; c < table.width; ++c, ++i)
      body.template operator()<1>(i, read_as<T>(entries + c * sizeof(T)));
  }
}

template <class Float, int N>
STREW_INLINE Doubles<N> widened(Lanes<Float, N> lanes) {
  return load_doubles<Float, N>(reinterpret_cast<const std::byte*>(&lanes));
}

template <class Float>
[[gnu::noinline]] void exact_powers(std::byte* values, std::int64_t count) {
  constexpr int kN = kLanes<double>;
  std::int64_t i = 0;
  for (; i + kN <= count; i += kN) {
    std::byte* at = values + i * sizeof(Float);
    store<double, Float, kN>(at, exponential(load_doubles<Float, kN>(at)));
  }
  for (; i < count; ++i) {
    std::byte* at = values + i * sizeof(Float);
    store<double, Float, 1>(at, exponential(load_doubles<Float, 1>(at)));
  }
}

/// Floats need only a third of `exponential`'s digits. A shorter series is within 2^-34 of it, and
/// so rounds to the same float unless it lies that near a tie. Returns false, with nothing written,
/// where one does, or where a result would be subnormal, infinite or NaN.
template <int Vectors>
STREW_INLINE bool quick_powers(std::byte* values) {
  constexpr int kN = kLanes<double>;
  constexpr int kFloats = kLanes<float>;
  constexpr double kRounder = 0x1.8p52;
  using Floats = Lanes<float, kFloats>;
  using Flags = Lanes<std::int32_t, kFloats>;
  // The lowest 29 bits of a double are rounded away, and 2^-34 is at most 2^19 in them.
  constexpr std::uint64_t kFromTie = (1U << 19U) - (std::uint64_t{1} << 28U);
  constexpr std::uint64_t kFarBits = (1U << 29U) - (1U << 20U);

  float given[Vectors * kN];
  Flags is_kept[Vectors / 2];
  Flags is_usual = ~Flags{};
#pragma GCC unroll 4
  for (int v = 0; v < Vectors / 2; ++v) {
    const auto x = read_as<Floats>(values + v * sizeof(Floats));
    is_kept[v] = x >= -87.0F;
    is_usual &= (is_kept[v] & (x <= 88.0F)) | (x < -104.0F);
    write_at(given + v * kFloats, bits_as<Flags>(x) & is_kept[v]);
  }
  Failures<kN> failures = bits_as<Failures<kN>>(is_usual) != -1;
  float powers[Vectors * kN];
#pragma GCC unroll 8
  for (int v = 0; v < Vectors; ++v) {
    const auto x = load_doubles<float, kN>(reinterpret_cast<const std::byte*>(given + v * kN));
    const auto rounded = x * 0x1.71547652b82fep0 + kRounder;
    const auto r = x - (rounded - kRounder) * (kLn2High + kLn2Low);
    const auto r2 = r * r;
    // The polynomial through exp at the eight Chebyshev nodes within ln 2 / 2 of 0.
    const auto low = (0x1.ffffffffa705ap-1 + r * 0x1.fffffffff61f0p-1) +
                     r2 * (0x1.0000005c94a1bp-1 + r * 0x1.5555557e74dbbp-3);
    const auto high = (0x1.5554648e46f45p-5 + r * 0x1.1110a61b28253p-7) +
                      r2 * (0x1.6da762a7058f1p-10 + r * 0x1.a17dff16305b9p-13);
    const auto bits =
        bits_as<Words<kN>>(low + r2 * r2 * high) + (bits_as<Words<kN>>(rounded) << 52U);
    failures = opaque<kN>(failures | (((bits + kFromTie) & kFarBits) == 0));
    store<double, float, kN>(reinterpret_cast<std::byte*>(powers + v * kN),
                             bits_as<Doubles<kN>>(bits));
  }
  if (any<kN>(failures)) return false;
#pragma GCC unroll 8
  for (int v = 0; v < Vectors; ++v) {
    using Half = Lanes<std::int32_t, kN>;
    write_at(values + v * sizeof(Half),
             read_as<Half>(powers + v * kN) &
                 read_as<Half>(reinterpret_cast<const std::byte*>(is_kept) + v * sizeof(Half)));
  }
  return true;
}

template <class Float>
void power(std::byte* to, const std::byte* from, const ListedRows& shifts) {
  constexpr int kVectors = 4;
  constexpr std::int64_t kAtOnce = std::int64_t{kVectors} * kLanes<double>;
  // The powers follow the differences at a distance, so that they do not wait for a lookup.
  constexpr std::int64_t kLag = 4 * kAtOnce;
  std::int64_t done = 0;
  const auto raise_up_to = [&](std::int64_t end) __attribute__((always_inline)) {
    for (; done + kAtOnce <= end; done += kAtOnce) {
      std::byte* values = to + done * sizeof(Float);
      if (sizeof(Float) == 8 || !quick_powers<kVectors>(values))
        exact_powers<Float>(values, kAtOnce);
    }
  };
  constexpr int kN = kLanes<Float> < kLookupLanes ? kLanes<Float> : kLookupLanes;
  with_entries<Float, kN>(shifts, [&]<int N>(std::int64_t i,
                                             auto shift) __attribute__((always_inline)) {
    prefetch_sequence(from + i * sizeof(Float));
    write_at(to + i * sizeof(Float), read_as<Lanes<Float, N>>(from + i * sizeof(Float)) - shift);
    if constexpr (N > 1) raise_up_to(i - kLag);
  });
  const std::int64_t count = shifts.count * shifts.width;
  raise_up_to(count);
  exact_powers<Float>(to + done * sizeof(Float), count - done);
}

template <class Float, class Sum>
void quotient(std::byte* to, const std::byte* from, const ListedRows& sums) {
  with_entries<Sum, kLanes<double>>(
      sums, [=]<int N>(std::int64_t i, auto sum) __attribute__((always_inline)) {
        prefetch_sequence(from + i * sizeof(Float));
        store<double, Float, N>(
            to + i * sizeof(Float),
            load_doubles<Float, N>(from + i * sizeof(Float)) / widened<Sum, N>(sum));
      });
}

}  // namespace strew::cpu::STREW_ISA::segment_kernels
