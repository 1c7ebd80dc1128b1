#pragma once

#include "backends/cpu/kernels/checked_sum.hpp"
#include "backends/cpu/kernels/segments/exponentials.hpp"
#include "backends/cpu/kernels/segments/tile.hpp"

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
      if (table.is_cold) {
#pragma GCC unroll 8
        for (int lane = 0; lane < N; ++lane)
          __builtin_prefetch(table.first + table.rows[i + lane + ahead] * sizeof(T));
      }
      body.template operator()<N>(i, make_lanes<T, N>([&](int lane) { return entry(i + lane); }));
    }
    for (; i < table.count; ++i) body.template operator()<1>(i, entry(i));
    return;
  }
  const std::int64_t ahead = rows_ahead(table.width * sizeof(T)) / 2;
  const auto row_at = [&](std::int64_t row) { return table.first + table.rows[row] * table.unit; };
  // Starting the inner loop would take as long as its one turn.
  if (table.width == N) {
    for (std::int64_t row = 0; row < table.count; ++row) {
      __builtin_prefetch(row_at(row + ahead));
      body.template operator()<N>(row * N, read_as<Lanes<T, N>>(row_at(row)));
    }
    return;
  }
  for (std::int64_t row = 0; row < table.count; ++row) {
    const std::byte* entries = row_at(row);
    const std::byte* later = row_at(row + ahead);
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
void power(std::byte* to, const std::byte* from, const ListedRows& shifts) {
  // The powers follow the differences at a distance, so that they do not wait for a lookup.
  constexpr std::int64_t kLag = kVectorBytes == 64 ? 2 * kPowersAtOnce : 4 * kPowersAtOnce;
  std::int64_t done = 0;
  constexpr int kN = kLanes<Float> < kLookupLanes ? kLanes<Float> : kLookupLanes;
  with_entries<Float, kN>(shifts, [&]<int N>(std::int64_t i,
                                             auto shift) __attribute__((always_inline)) {
    prefetch_sequence(from + i * sizeof(Float));
    write_at(to + i * sizeof(Float), read_as<Lanes<Float, N>>(from + i * sizeof(Float)) - shift);
    for (; N > 1 && done + kPowersAtOnce + kLag <= i; done += kPowersAtOnce)
      raise_group<Float>(to + done * sizeof(Float));
  });
  raise_all<Float>(to + done * sizeof(Float), shifts.count * shifts.width - done);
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
