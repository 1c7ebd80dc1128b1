#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/accumulate/tile.hpp"
#include "backends/cpu/schedule/schedule.hpp"
#include "base/arena.hpp"

namespace strew::cpu {

/// A step's dst row and src row in one word.
using Record = std::uint64_t;

/// The pieces of a call's workspace. Those that its strategy does not use are empty.
struct Scratch {
  Scratch(const Problem& problem, const Schedule& schedule, Arena& arena);

  [[nodiscard]] Tile tile(int worker) const;

  std::byte* undo = nullptr;
  /// Scan: the first dst row of each worker, and the end.
  std::int64_t* cuts = nullptr;
  /// Partition and sort: the records, and as many again to sort them with.
  Record* records = nullptr;
  Record* spare_records = nullptr;
  /// One number per worker and bucket, and the end of each bucket.
  std::int64_t* cursors = nullptr;
  std::int64_t* bucket_ends = nullptr;
  /// Last writer: for each table and dst row, 1 more than a src row, or 0.
  std::uint32_t* tables = nullptr;

 private:
  const Schedule& schedule_;
  std::byte* tiles_ = nullptr;
  std::int64_t tile_bytes_ = 0;
};

}  // namespace strew::cpu
