#pragma once

#include <cstdint>
#include <new>
#include <ostream>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/portable.hpp"
#include "strew/dtype.hpp"
#include "strew/error.hpp"
#include "strew/names.hpp"
#include "strew/view.hpp"

// Builds error messages. The call's name is put in front once, by `named`.

namespace strew {

std::ostream& operator<<(std::ostream& stream, DTypeSet types);
std::ostream& operator<<(std::ostream& stream, Device device);

template <class T, int Capacity>
std::ostream& operator<<(std::ostream& stream, const InlineVector<T, Capacity>& items) {
  stream << '[';
  for (int i = 0; i < items.size(); ++i) stream << (i > 0 ? ", " : "") << items[i];
  return stream << ']';
}

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream stream;
  stream.imbue(std::locale::classic());
  const auto write = [&stream](const auto& part) {
    if constexpr (std::is_enum_v<std::remove_cvref_t<decltype(part)>>) {
      stream << name_of(part);
    } else if constexpr (std::is_same_v<decltype(part), const Int128&>) {
      // An index value, which fits either int64 or uint64.
      stream << (part < 0 ? std::to_string(static_cast<std::int64_t>(part))
                          : std::to_string(static_cast<std::uint64_t>(part)));
    } else {
      stream << part;
    }
  };
  (write(parts), ...);
  return stream.str();
}

/// For a shape, an axis, an option or an unusable output.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail_value(const Parts&... parts) {
  throw Error(ErrorKind::value, concat(parts...));
}

/// For a dtype, or an op on it.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail_type(const Parts&... parts) {
  throw Error(ErrorKind::type, concat(parts...));
}

/// For an index value, or a key that does not fit.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail_index(const Parts&... parts) {
  throw Error(ErrorKind::index, concat(parts...));
}

/// "jax.segment" for the operator "jax.segment/buckets".
constexpr std::string_view without_variant(std::string_view name) {
  return name.substr(0, name.find('/'));
}

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_named(std::string_view name,
                                                               const Error& error) {
  const std::string prefix = concat(without_variant(name), ": ");
  const std::string message = error.what();
  throw Error(error.kind(), message.starts_with(prefix) ? message : prefix + message);
}

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_out_of_memory(std::string_view name) {
  throw Error(ErrorKind::memory, concat(without_variant(name), ": out of memory"));
}

/// Runs `body`, and puts `name` in front of what it throws, unless an inner call has done so.
template <class Body>
decltype(auto) named(std::string_view name, Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw_named(name, error);
  } catch (const std::bad_alloc&) {
    throw_out_of_memory(name);
  }
}

}  // namespace strew
