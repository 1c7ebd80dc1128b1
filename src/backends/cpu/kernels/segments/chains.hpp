#pragma once

#include "backends/cpu/kernels/segments/tile.hpp"

namespace strew::cpu::STREW_ISA::segment_kernels {

/// Folds long runs of single floats, which are `Stored` as they are or narrower. Each run is a
/// *chain*, in which a term waits for the one before it, so several take turns. They may have any
/// lengths: as one ends, the next takes its place.
template <class State, class Combine, class Stored>
class Chains {
 public:
  /// The state is written by some later call, and by `finish` at the latest.
  STREW_INLINE void add(std::byte* state, const std::byte* terms, std::int64_t count) {
    chains_[busy_++] = {state, terms, count, read_as<State>(state)};
    if (busy_ == kChainsAtOnce) advance<kChainsAtOnce>();
  }

  template <int Count = kChainsAtOnce - 1>
  STREW_INLINE void finish() {
    if (busy_ == Count) advance<Count>();
    if constexpr (Count > 1) finish<Count - 1>();
  }

 private:
  struct Chain {
    std::byte* state;
    const std::byte* terms;
    std::int64_t left;
    State running;
  };

  // As far as the end of the shortest.
  template <int Count>
  [[gnu::noinline]] void advance() {
    constexpr std::int64_t kSize = sizeof(Stored);
    constexpr std::int64_t kTurn = 8;
    std::int64_t steps = INT64_MAX;
    const std::byte* terms[Count];
    State running[Count];
#pragma GCC unroll 4
    for (int c = 0; c < Count; ++c) {
      steps = lesser(steps, chains_[c].left);
      terms[c] = chains_[c].terms;
      running[c] = chains_[c].running;
    }
    const auto take = [&](std::int64_t i) __attribute__((always_inline)) {
#pragma GCC unroll 4
      for (int c = 0; c < Count; ++c)
        running[c] = Combine{}(running[c], State{read_as<Stored>(terms[c] + i * kSize)});
    };
    const std::int64_t ahead = kNearBytesAhead / 2;
    std::int64_t i = 0;
    for (; i + kTurn <= steps; i += kTurn) {
#pragma GCC unroll 4
      for (int c = 0; c < Count; ++c) __builtin_prefetch(terms[c] + i * kSize + ahead);
#pragma GCC unroll 8
      for (std::int64_t j = 0; j < kTurn; ++j) take(i + j);
    }
    for (; i < steps; ++i) take(i);

    busy_ = 0;
#pragma GCC unroll 4
    for (int c = 0; c < Count; ++c) {
      const Chain chain{chains_[c].state, terms[c] + steps * kSize, chains_[c].left - steps,
                        running[c]};
      write_at(chain.state, chain.running);
      chains_[busy_] = chain;
      busy_ += chain.left > 0 ? 1 : 0;
    }
  }

  Chain chains_[kChainsAtOnce];
  int busy_ = 0;
};

}  // namespace strew::cpu::STREW_ISA::segment_kernels
