#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "strew/detail/export.hpp"

namespace strew {

enum class ErrorKind : std::int32_t {
  index = 1,  ///< an index value
  type,       ///< a dtype, or an op on it
  value,      ///< a shape, an axis, an option or an unusable output
  memory,     ///< an allocation failed
  device,     ///< a GPU reported a failure
};

/// What every refused call throws. The call's output is then as it was.
class STREW_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace strew
