#pragma once

#include <vector>

#include "base/function_ref.hpp"
#include "runtime/program.hpp"

namespace strew::edges {

enum class End : std::uint8_t { source, target };

/// Builds the messages of some edges at a time, with ordinary stages. This defines the problems
/// that have a gate or take dots, and runs them where a back end does not fuse them.
class Chunks {
 public:
  /// Appends the stages that check both indices. `problem` was lowered from `validated`.
  Chunks(Program& program, const Request& validated, const Problem& problem);

  /// Calls `visit` for each chunk, or with `at_once` for one of all the edges. The other functions
  /// speak of the chunk in hand. Each visit must ask for the same temporaries, which are reused.
  void for_each(FunctionRef<void()> visit, bool at_once = false);

  /// The chunk's part of a tensor that has a row for each edge.
  [[nodiscard]] View part_of(View whole) const;
  /// Has a row of `shape`, less its first extent, for each edge.
  MutableView temporary(DType dtype, Dims shape);
  /// Each edge's row of `table`, converted to `dtype`.
  MutableView rows(const View& table, End end, DType dtype);
  /// Multiplies rows by their edges' `weights`.
  void scale(const MutableView& rows, const View& weights);

  /// Has the shape of the messages: 1 where the edge lands and passes the gate, and else 0.
  MutableView flags(DType dtype);
  /// Zeroes the terms whose flags would be 0.
  void zero_unless_flagged(const MutableView& terms);

  /// Adds rows into those of `table` at the edges' targets.
  void add_to(const MutableView& table, const View& rows, Accumulator accumulator);

 private:
  struct Index {
    View entries;
    Options options;
    // One byte for each edge: 0 if it is skipped.
    View lands;
  };

  Index check(const Operator& gather, const View& index, std::int64_t extent, Options options);
  void mark_passing(const MutableView& flags, const Gate& gate);

  Program& program_;
  const Problem& problem_;
  const Options options_;
  const Dims messages_;
  const Index sources_;
  const Index targets_;

  std::int64_t first_ = 0;
  std::int64_t length_ = 0;
  std::vector<MutableView> temporaries_;
  std::size_t taken_ = 0;
};

}  // namespace strew::edges
