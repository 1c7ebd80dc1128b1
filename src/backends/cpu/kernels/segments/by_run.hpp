#pragma once

#include "backends/cpu/kernels/segments/moves.hpp"
#include "backends/cpu/kernels/segments/singles_by_run.hpp"
#include "backends/cpu/kernels/segments/tile.hpp"

namespace strew::cpu::STREW_ISA::segment_kernels {

/// `TermFolds::by_run`. Lanes hold different columns, so no arithmetic is reordered.
template <class State, class Combine>
class ByRun {
 public:
  static void run(std::byte* states, const Runs& runs, const ListedRows& terms) {
    if (terms.width == 1) return SinglesByRun<State, Combine, AsItIs>::run(states, runs, terms, {});
    for_each_tile<State>(terms.width, [&](auto tile, std::int64_t offset) {
      ListedRows part = terms;
      part.first += offset;
      if constexpr (tile.kBytes <= 4 * kLineBytes) {
        if (terms.is_ramp && terms.unit <= tile.kBytes && terms.unit > 0)
          return rows<true>(tile, states + offset, runs, part);
      }
      rows<false>(tile, states + offset, runs, part);
    });
  }

 private:
  static constexpr std::int64_t kSize = sizeof(State);

  template <bool IsDense, class Row>
  [[gnu::noinline]] static void rows(const Row tile, std::byte* state, const Runs runs,
                                     const ListedRows terms) {
    const std::int64_t unit = terms.width * kSize;
    const std::int64_t ahead = rows_ahead(unit);
    const std::int64_t near = kScanBytesAhead;
    std::int64_t i = start_of(runs, 0, terms.count);
    for (std::int64_t slot = 0; slot < runs.count; ++slot, state += unit) {
      const std::int64_t end = start_of(runs, slot + 1, terms.count);
      typename Row::Registers lanes;
      tile.read(lanes, state);
      if constexpr (IsDense) {
        const std::byte* row = terms.first + i * terms.unit;
#pragma GCC unroll 2
        for (; i < end; ++i, row += terms.unit) {
#pragma GCC unroll 4
          for (std::int64_t at = 0; at < Row::kBytes; at += kLineBytes)
            __builtin_prefetch(row + at + near);
          tile.template take<Combine>(lanes, row);
        }
      }
      for (; !IsDense && i < end; ++i) {
        if (terms.is_cold) prefetch_listed(tile, terms.first, terms, i, ahead);
        tile.template take<Combine>(lanes, terms.first + terms.rows[i] * terms.unit);
      }
      tile.write(state, lanes);
    }
  }
};

}  // namespace strew::cpu::STREW_ISA::segment_kernels
