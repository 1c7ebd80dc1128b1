#pragma once

#include "backends/cpu/segments/batch.hpp"

namespace strew::cpu::segments {

/// One double for each element of some slots, in `Buffers::centers`.
const std::byte* counts_as_doubles(const Batch& batch, int counts, Range slots);

/// Writes a batch's part of one output from its tables.
class Finisher {
 public:
  Finisher(const Batch& batch, std::size_t output);

  /// Whether the main table tells the empty segments, or there are none, or an empty one is right
  /// as it stands. In the last two cases, `finish` then looks for none.
  bool does_without_counts();
  /// Tells the empty segments by the recipe's counts, if it has any.
  void use_counts();

  void finish() const;

 private:
  [[nodiscard]] bool has_identity(Range slots) const;
  [[nodiscard]] std::byte* room(Range slots) const;
  void choose_witness(int table);
  void fill_empty_rows(Range slots) const;
  [[nodiscard]] const std::byte* results(Range slots) const;
  [[nodiscard]] const std::byte* folded(Range slots) const;
  [[nodiscard]] const std::byte* picked_rows(Range slots) const;
  [[nodiscard]] const std::byte* means(Range slots) const;
  [[nodiscard]] const std::byte* variances(Range slots) const;
  [[nodiscard]] const std::byte* logarithms(Range slots) const;
  [[nodiscard]] const std::byte* rounded(const std::byte* doubles, Range slots) const;
  [[nodiscard]] const std::byte* reached(Range slots) const;
  [[nodiscard]] std::int64_t elements(Range slots) const { return slots.size() * batch_.width(); }

  const Batch& batch_;
  const Buffers& buffers_;
  const SegmentKernels& kernels_;
  const Output& output_;
  const Ingredients& needs_;
  const Matrix out_;
  const Matrix old_;
  // The table whose identity marks the elements that keep the old value, if any.
  int witness_ = kNoTable;
  // Its first column has the identity only where the segment is empty, and so marks whole rows.
  bool marks_rows_ = false;
};

}  // namespace strew::cpu::segments
