#pragma once

#include <cstdint>
#include <string_view>

#include "spec/index_rules.hpp"
#include "strew/view.hpp"

// Segments given by where they start, as in a CSR matrix. The tensors hold signed integers, on the
// host.

namespace strew {

/// The entries along the last axis of a tensor.
struct PointerLine {
  const std::byte* first;
  std::int64_t stride;
  std::int64_t size;
  DType dtype;
  Dims position;

  std::int64_t operator[](std::int64_t i) const {
    return static_cast<std::int64_t>(read_index(first + i * stride, dtype).value);
  }
};

/// The lines are numbered in row-major order.
PointerLine line_at(const View& view, std::int64_t number);

/// Throws `Error` unless each line ascends from 0 or more to `extent` or less.
void check_pointers(const View& pointers, std::int64_t extent, std::string_view name);

}  // namespace strew
