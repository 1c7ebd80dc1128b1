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
      if (are_in_sequence(terms, tile.kBytes)) return rows<true>(tile, states + offset, runs, part);
      rows<false>(tile, states + offset, runs, part);
    });
  }

 private:
  static constexpr std::int64_t kSize = sizeof(State);

  template <bool InSequence, class Row>
  [[gnu::noinline]] static void rows(const Row tile, std::byte* state, const Runs runs,
                                     const ListedRows terms) {
    const std::int64_t unit = terms.width * kSize;
    const std::int64_t ahead = rows_ahead(unit);
    std::int64_t i = start_of(runs, 0, terms.count);
    for (std::int64_t slot = 0; slot < runs.count; ++slot, state += unit) {
      const std::int64_t end = start_of(runs, slot + 1, terms.count);
      typename Row::Registers lanes;
      tile.read(lanes, state);
      for_each_row<InSequence>(
          tile, terms.first, terms, i, end, ahead,
          [&](const std::byte* row, std::uint32_t /*entry*/)
              __attribute__((always_inline)) { tile.template take<Combine>(lanes, row); });
      i = end;
      tile.write(state, lanes);
    }
  }
};

}  // namespace strew::cpu::STREW_ISA::segment_kernels
