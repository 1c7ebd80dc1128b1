#pragma once

#include "backends/cpu/segments/batch.hpp"

namespace strew::cpu::segments {

/// Works out the terms of a block of steps for one table after another, reading the data once.
class Terms {
 public:
  /// `slots` is needed only for tables that have a center.
  Terms(const Batch& batch, const Matrix& data, StepList steps, const std::uint32_t* slots);

  /// Valid until the next call.
  ListedRows listed(const Table& table);

 private:
  const std::byte* dense(const Table& table);
  const std::byte* input(const Table& table);
  ListedRows input_rows(const Table& table);
  const std::byte* input_as(const Table& table, DType type);
  const std::byte* centers(const Table& table) const;
  const std::byte* ranks(const std::byte* keys, bool has_gap) const;
  const std::byte* keys(const Table& table);
  const std::byte* ones(const Table& table);
  const std::byte* best_steps(const Table& table);
  const std::byte* ordered_steps(const Table& table) const;
  const std::byte* deviations(const Table& table);
  const std::byte* powers(const Table& table);
  const std::byte* without_nan(const Table& table, const std::byte* terms);

  const Batch& batch_;
  const Buffers& buffers_;
  const SegmentKernels& kernels_;
  const Matrix data_;
  const StepList steps_;
  const std::uint32_t* slots_;
  const std::int64_t count_;
  const std::byte* packed_ = nullptr;
  // The center of the deviations that `Buffers::centers` holds, if any.
  int deviations_about_ = kNoTable;
};

}  // namespace strew::cpu::segments
