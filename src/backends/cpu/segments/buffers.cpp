#include "backends/cpu/segments/buffers.hpp"

#include <array>
#include <cstring>
#include <numeric>

namespace strew::cpu::segments {
namespace {

// The list of consecutive rows.
constexpr auto kRamp = [] {
  std::array<std::uint32_t, kBlockElements + kListPadding> ramp{};
  std::iota(ramp.begin(), ramp.end(), 0U);
  return ramp;
}();

std::byte* row_at(const Matrix& matrix, const StepList& rows, std::int64_t i) {
  return matrix.first + (rows.listed != nullptr ? rows.listed[i] : rows.first + i) * matrix.unit;
}

// Calls `copy(element of the matrix, offset in a dense array, Bits{})`.
template <class Copy>
void for_each_element(const Matrix matrix, const StepList rows, std::int64_t width, Copy copy) {
  const auto as = [&]<class Bits>(Bits bits) {
    for (std::int64_t i = 0, offset = 0; i < rows.count; ++i) {
      std::byte* row = row_at(matrix, rows, i);
      for (std::int64_t c = 0; c < width; ++c, offset += sizeof(Bits))
        copy(row + c * matrix.stride, offset, bits);
    }
  };
  const std::int64_t size = size_of(matrix.dtype);
  if (size == 1) return as(std::uint8_t{});
  if (size == 2) return as(std::uint16_t{});
  return size == 4 ? as(std::uint32_t{}) : as(std::uint64_t{});
}

}  // namespace

Buffers::Buffers(Arena& arena, const Layout& layout, const SegmentKernels& kernels)
    : kernels_(kernels) {
  const std::int64_t rows = std::max(layout.steps, layout.segments);
  const std::int64_t elements =
      std::min(rows * std::min(layout.width, kBlockElements), kBlockElements) + kListPadding;
  for (std::byte** buffer : {&packed, &converted, &widened, &centers, &terms, &flags, &spare})
    *buffer = arena.take<std::byte>(elements * std::int64_t{sizeof(double)});
  slots = arena.take<std::uint32_t>(elements);
  steps = arena.take<std::uint32_t>(elements);
}

ListedRows Buffers::in_place(const Matrix& from, StepList rows, std::int64_t width, bool is_cold) {
  if (rows.listed != nullptr)
    return {from.first, from.unit, rows.listed, rows.count, width, is_cold};
  return {
      from.from_row(rows.first).first, from.unit, kRamp.data(), rows.count, width, is_cold, true};
}

ListedRows Buffers::one_row(const std::byte* first, std::int64_t count) {
  static constexpr std::uint32_t kZeros[1 + kListPadding] = {};
  return {first, 0, kZeros, 1, count};
}

ListedRows Buffers::entries(std::byte* buffer, const Matrix& table, StepList rows,
                            std::int64_t width, bool is_cold) const {
  if (width == 1 ? table.is_dense(1)
                 : width % kLookupLanes == 0 && table.has_contiguous_rows(width))
    return in_place(table, rows, width, is_cold);
  return one_row(read(buffer, table, rows, width, is_cold), rows.count * width);
}

const std::byte* Buffers::read(std::byte* buffer, const Matrix& from, StepList rows,
                               std::int64_t width, bool is_cold) const {
  const std::int64_t size = size_of(from.dtype);
  if (rows.listed == nullptr && from.is_dense(width)) return from.from_row(rows.first).first;
  if (from.is_constant()) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, from.first, static_cast<std::size_t>(size));
    return fill(buffer, repeated(bits, size), from.dtype, rows.count * width);
  }
  if (from.has_contiguous_rows(width)) {
    kernels_.gather(buffer, in_place(from, rows, width * size, is_cold));
  } else {
    for_each_element(from, rows, width, [buffer]<class Bits>(std::byte* at, auto offset, Bits) {
      write_at(buffer + offset, read_as<Bits>(at));
    });
  }
  return buffer;
}

void Buffers::write(const Matrix& to, StepList rows, std::int64_t width,
                    const std::byte* from) const {
  const std::int64_t bytes = width * size_of(to.dtype);
  if (rows.listed == nullptr && to.is_dense(width)) {
    std::byte* first = to.from_row(rows.first).first;
    if (first != from) std::memcpy(first, from, static_cast<std::size_t>(bytes * rows.count));
  } else if (to.has_contiguous_rows(width)) {
    kernels_.scatter(in_place(to, rows, bytes, false), from);
  } else {
    for_each_element(to, rows, width, [from]<class Bits>(std::byte* at, auto offset, Bits) {
      write_at(at, read_as<Bits>(from + offset));
    });
  }
}

const std::byte* Buffers::convert(std::byte* buffer, DType to, const std::byte* from, DType type,
                                  std::int64_t count) const {
  const bool wraps = kIntegers.contains(to) && kIntegers.contains(type);
  if (to == type || (wraps && size_of(to) == size_of(type))) return from;
  if (const RowMap widen = kernels_.widen(to, type)) {
    widen(buffer, one_row(from, count));
  } else {
    kernels_.convert(to, type)(buffer, from, count);
  }
  return buffer;
}

const std::byte* Buffers::fill(std::byte* buffer, std::uint64_t pattern, DType type,
                               std::int64_t count) const {
  kernels_.fill(buffer, count * size_of(type), pattern);
  return buffer;
}

const std::byte* Buffers::repeat(std::byte* buffer, const std::byte* from, std::int64_t rows,
                                 std::int64_t width) const {
  if (width == 1) return from;
  kernels_.repeat(reinterpret_cast<std::uint32_t*>(buffer),
                  reinterpret_cast<const std::uint32_t*>(from), rows, width);
  return buffer;
}

}  // namespace strew::cpu::segments
