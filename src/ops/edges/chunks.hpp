#pragma once

#include <vector>

#include "base/function_ref.hpp"
#include "runtime/program.hpp"

namespace strew::edges {

enum class End : std::uint8_t { source, target };

/// How the messages are divided. A running value cannot always be stored and taken up again, and
/// then each chunk needs all the edges.
enum class Cut : std::uint8_t { edges, columns };

/// Messages of no more elements are never divided.
inline constexpr std::int64_t kLeastChunk = 1 << 16;

/// Builds a part of the messages at a time, with ordinary stages. This defines the problems that
/// have a gate or take dots, and runs any that a back end does not fuse.
class Chunks {
 public:
  /// `problem` was lowered from `request`, and `begin_stages` has checked its indices.
  Chunks(Program& program, const Request& request, const Problem& problem);

  /// Calls `visit` for each chunk. The other functions speak of the chunk in hand. Each visit must
  /// ask for the same temporaries, which are reused.
  void for_each(Cut cut, FunctionRef<void()> visit);

  /// The chunk's part of a tensor that has a row for each edge.
  [[nodiscard]] View part_of(const View& whole) const { return cut_from(0, whole); }
  /// The same for one that has a row for each node.
  [[nodiscard]] View columns_of(const View& table) const { return cut_from(1, table); }
  /// Has a row of `shape`, less its first extent, for each edge.
  MutableView temporary(DType dtype, Dims shape);
  /// Each edge's row of `table`, converted to `dtype`.
  MutableView rows(const View& table, End end, DType dtype);
  /// The chunk's `rows` in `dtype`: a temporary, unless they have it already.
  MutableView widened(const MutableView& rows, DType dtype);
  /// Multiplies rows by their edges' `weights`.
  void scale(const MutableView& rows, const View& weights);

  /// Has the shape of the messages: 1 where an element passes the gate, and else 0.
  MutableView passing(DType dtype);
  /// Does nothing if there is no gate.
  void zero_unless_passing(const MutableView& terms);
  /// Takes the rows of all the edges, and not only a chunk's.
  void zero_skipped(const MutableView& per_edge);

  /// Writes to the chunk's columns of `out` what those of `start` become when `rows` are folded in
  /// at the targets of the edges that land. The policies in `options` are not read.
  void fold(const MutableView& out, const View& start, const View& rows, Op op, Options options);

 private:
  struct Index {
    View entries;
    Options options;
  };

  [[nodiscard]] Index index_of(const View& entries, const AxisRule& rule) const;
  [[nodiscard]] Dims longest_chunk(Cut cut) const;
  [[nodiscard]] View cut_from(int first_axis, View whole) const;
  void gather(const MutableView& out, const View& table, const Index& index);
  void mark_skipped();

  Program& program_;
  const Problem& problem_;
  const Options options_;
  const Dims messages_;
  const Index sources_;
  // With `can_skip_`, each target's row, or -1 if either end is skipped.
  Index targets_;
  const bool can_skip_;

  Dims first_;
  Dims shape_;
  std::vector<MutableView> temporaries_;
  std::size_t taken_ = 0;
};

}  // namespace strew::edges
