#pragma once

#include <cstdint>
#include <string_view>

#include "backends/cuda/strategies/method.hpp"
#include "base/arena.hpp"

namespace strew::cuda {

/// What a strategy does with sorted runs, wherever they come from: folds each, or copies its last.
class RunWriter {
 public:
  /// `carries` says that `write` will be given a carry. Neither that nor a row index goes with
  /// `Payload::value`.
  RunWriter(const Problem& problem, const LoopNest& nest, Payload payload, bool carries);

  [[nodiscard]] std::string_view kernel() const;

  /// What `carve` takes for each step.
  [[nodiscard]] std::int64_t step_bytes() const;
  Sources carve(Arena& arena, std::int64_t steps) const;

  /// The `Runs::long_run` for `steps` pairs among which no run is longer than `longest`.
  [[nodiscard]] std::uint32_t long_run(std::int64_t steps, std::int64_t longest,
                                       const Limits& limits) const;

  [[nodiscard]] Window window() const;

  void write(const Runs& runs, Window window, const Sources& sources, const Carry& carry,
             Queue queue) const;

 private:
  [[nodiscard]] bool is_set() const { return nest_.reduction.op == Op::set; }
  [[nodiscard]] bool copies() const { return is_set() && !is_listed_; }
  [[nodiscard]] std::int64_t weight_bytes() const;
  void list(const Runs& runs, const Sources& sources, cudaStream_t stream) const;

  const Problem& problem_;
  const LoopNest& nest_;
  Payload payload_;
  bool is_listed_;
  bool is_plain_;
  Reduction reduction_;
};

}  // namespace strew::cuda
