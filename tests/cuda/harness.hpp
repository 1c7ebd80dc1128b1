#pragma once

#include <cstdint>
#include <functional>
#include <source_location>
#include <stdexcept>
#include <string>

#include "base/fail.hpp"

// Enough of a test framework for a GPU machine that has none. One source makes two programs: one
// for a GPU, and one for the emulator in shim/.

namespace strew::testing {

#ifdef STREW_EMULATED
inline constexpr bool kEmulated = true;
#else
inline constexpr bool kEmulated = false;
#endif

/// Adds a test to the program. It fails by throwing.
struct Test {
  Test(const char* name, void (*body)());
};

inline void expect(bool holds, const std::string& complaint = "not so",
                   std::source_location where = std::source_location::current()) {
  if (!holds)
    throw std::runtime_error(concat(where.file_name(), ":", where.line(), ": ", complaint));
}

/// The `Error` that `action` must throw.
Error error_from(const std::function<void()>& action);

/// Calls `body` for `count` seeds, or the share of them that `--percent` asks for. On a GPU several
/// threads do so at once.
void for_seeds(std::uint64_t count, const std::function<void(std::uint64_t)>& body);

}  // namespace strew::testing
