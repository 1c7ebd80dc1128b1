#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "strew/request.hpp"

namespace strew::python {

/// A `strew._operation.Operation`, read from the text that `strew._dispatch.native` makes of
/// it. Compiled programs store that text, so reading it needs no Python. It refers to the text.
struct Description {
  /// Throws `Error` if a field has no meaning.
  explicit Description(std::string_view text);

  std::string_view name;
  /// Lacks its row, its tensors, its key and its fill value.
  Request request;
  /// Lacks its indices.
  std::vector<KeyPart> key;
  std::optional<std::array<std::byte, 16>> fill;
  std::optional<std::int64_t> size;
  double eps = 0;
  /// The row whose addressing it follows, if any, and the op that this row was given.
  std::string_view along;
  Op along_op = Op::unset;
  /// The leading axes of every tensor that run over the examples of a batch.
  int mapped = 0;

 private:
  void read_field(std::string_view field, std::string_view value);
  bool read_option(std::string_view field, std::string_view value);
};

}  // namespace strew::python
