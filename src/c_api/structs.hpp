#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/fail.hpp"
#include "strew/strew.h"

// Reads and writes the caller's structs, which may come from an older or a newer strew.h.

namespace strew::c_api {

template <class T>
T& required(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail_value(name, " is null");
  return *pointer;
}

inline std::optional<std::int64_t> unless_none(std::int64_t value) {
  return value == STREW_NONE ? std::nullopt : std::optional(value);
}

inline int to_int(std::int64_t value, std::string_view name) {
  if (!std::in_range<int>(value)) fail_value(name, " has the value ", value, ", far out of range");
  return static_cast<int>(value);
}

template <class Struct>
std::size_t size_given(const Struct* given, std::string_view name) {
  static_assert(
      std::has_unique_object_representations_v<Struct>,
      "a struct that may grow has no padding, or an old caller's would be read as a field");
  // Far above any real size; it catches a field that was never set.
  constexpr std::size_t kLargest = 4096;
  std::size_t size = 0;
  std::memcpy(&size, &required(given, name), sizeof size);
  if (size == 0 || size > kLargest || size % sizeof size != 0) {
    fail_value(name, ".struct_size is ", size, "; set it to the struct's sizeof (", sizeof(Struct),
               " in this version)");
  }
  return size;
}

/// Fields that the caller's version lacks read as zero. Throws if one that ours lacks is not zero.
template <class Struct>
Struct read_struct(const Struct* given, std::string_view name) {
  const std::size_t size = size_given(given, name);
  const auto* bytes = reinterpret_cast<const unsigned char*>(given);
  for (std::size_t offset = sizeof(Struct); offset < size; ++offset) {
    if (bytes[offset] != 0) {
      fail_value(name, " sets a field at byte ", offset,
                 " that this version of strew lacks; use a newer library, or leave it zero");
    }
  }
  Struct result{};
  std::memcpy(&result, bytes, std::min(size, sizeof result));
  return result;
}

/// Writes the fields that the caller's version has, and zero for those that ours lacks.
template <class Struct>
void write_struct(Struct value, Struct* given, std::string_view name) {
  value.struct_size = size_given(given, name);
  std::memset(given, 0, value.struct_size);
  std::memcpy(given, &value, std::min(value.struct_size, sizeof value));
}

}  // namespace strew::c_api
