#pragma once

#include <bit>

#include "backends/cpu/segments/context.hpp"
#include "base/arena.hpp"

namespace strew::cpu::segments {

/// One worker's dense arrays, each of a block's elements, and the moves between them and tensors.
/// A function that is given a `buffer` returns either that, or its input if that will do.
class Buffers {
 public:
  Buffers(Arena& arena, const Layout& layout, const SegmentKernels& kernels);

  /// Rows of `from` where they lie, which must be contiguous.
  [[nodiscard]] static ListedRows in_place(const Matrix& from, StepList rows, std::int64_t width,
                                           bool is_cold);
  /// A dense array, as one row.
  [[nodiscard]] static ListedRows one_row(const std::byte* first, std::int64_t count);
  /// The entries of a table for a `LookupMap`.
  [[nodiscard]] ListedRows entries(std::byte* buffer, const Matrix& table, StepList rows,
                                   std::int64_t width, bool is_cold) const;
  const std::byte* read(std::byte* buffer, const Matrix& from, StepList rows, std::int64_t width,
                        bool is_cold = false) const;
  void write(const Matrix& to, StepList rows, std::int64_t width, const std::byte* from) const;

  const std::byte* convert(std::byte* buffer, DType to, const std::byte* from, DType type,
                           std::int64_t count) const;
  const std::byte* fill(std::byte* buffer, std::uint64_t pattern, DType type,
                        std::int64_t count) const;
  /// One uint32 for each element, from one for each row.
  const std::byte* repeat(std::byte* buffer, const std::byte* from, std::int64_t rows,
                          std::int64_t width) const;

  // Named for their main use.
  std::byte* packed;
  std::byte* converted;
  std::byte* widened;
  std::byte* centers;
  std::byte* terms;
  std::byte* flags;
  std::byte* spare;
  std::uint32_t* slots;
  std::uint32_t* steps;

 private:
  const SegmentKernels& kernels_;
};

/// The entry of a kernel array for elements of 1, 2, 4 or 8 bytes, and for those of 4 or 8.
inline int by_size(DType type) { return std::countr_zero(static_cast<unsigned>(size_of(type))); }
inline int by_word(DType type) { return size_of(type) == 8 ? 1 : 0; }

/// How many rows of `width` go through the maps together, and stay in the first-level cache.
inline std::int64_t rows_per_block(std::int64_t width) {
  return width == 1 ? kBlockElements : std::max<std::int64_t>(kBlockElements / 2 / width, 1);
}

}  // namespace strew::cpu::segments
