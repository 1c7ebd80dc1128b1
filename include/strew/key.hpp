#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "strew/view.hpp"

namespace strew {

/// One entry of a NumPy-style key such as `x[rows, 2:, ..., None]`.
struct KeyPart {
  enum class Kind : std::int32_t {
    index,     ///< an integer array; a single integer is a 0-d one
    slice,     ///< `start:stop:step`, by Python's rules
    new_axis,  ///< `None`
    ellipsis,  ///< `...`
    flag,      ///< `True` or `False`
  };

  Kind kind = Kind::slice;
  View index = {};
  std::optional<std::int64_t> start = std::nullopt;
  std::optional<std::int64_t> stop = std::nullopt;
  std::int64_t step = 1;
  bool flag = true;

  static KeyPart take(const View& index) { return {.kind = Kind::index, .index = index}; }
  static KeyPart all() { return {}; }
  static KeyPart slice(std::optional<std::int64_t> start, std::optional<std::int64_t> stop,
                       std::int64_t step = 1) {
    return {.start = start, .stop = stop, .step = step};
  }
};

using Key = std::span<const KeyPart>;

}  // namespace strew
