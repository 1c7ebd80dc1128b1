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
      rows(tile, states + offset, runs, part);
    });
  }

 private:
  static constexpr std::int64_t kSize = sizeof(State);

  template <class Row>
  [[gnu::noinline]] static void rows(const Row tile, std::byte* state, const Runs runs,
                                     const ListedRows terms) {
    const std::int64_t unit = terms.width * kSize;
    const std::int64_t ahead = rows_ahead(unit);
    std::int64_t i = start_of(runs, 0, terms.count);
    for (std::int64_t slot = 0; slot < runs.count; ++slot, state += unit) {
      const std::int64_t end = start_of(runs, slot + 1, terms.count);
      typename Row::Registers lanes;
      tile.read(lanes, state);
      for (; i < end; ++i) {
        if (terms.is_cold) prefetch_listed(tile, terms.first, terms, i, ahead);
        tile.template take<Combine>(lanes, terms.first + terms.rows[i] * terms.unit);
      }
      tile.write(state, lanes);
    }
  }
};

}  // namespace strew::cpu::STREW_ISA::segment_kernels
