#pragma once

#include <cstdint>
#include <string_view>

#include "spec/index_rules.hpp"
#include "strew/view.hpp"

// Segments given by where they start, as in a CSR matrix. The tensors hold integers, on the host.

namespace strew {

/// The entries along the last axis of a tensor.
struct PointerLine {
  const std::byte* first;
  std::int64_t stride;
  std::int64_t size;
  DType dtype;
  Dims position;

  [[nodiscard]] Int128 at(std::int64_t i) const {
    return read_index(first + i * stride, dtype).value;
  }
  /// For entries that are known to fit.
  std::int64_t operator[](std::int64_t i) const { return static_cast<std::int64_t>(at(i)); }
};

/// The lines are numbered in row-major order.
PointerLine line_at(const View& view, std::int64_t number);

/// Throws `Error` unless each line ascends from 0 or more to `extent` or less.
void check_pointers(const View& pointers, std::int64_t extent, std::string_view name);

/// The last of `offsets`. Throws `Error` unless that one line ascends from 0, and ends within
/// int64.
std::int64_t checked_end(const View& offsets, std::string_view name);

}  // namespace strew
