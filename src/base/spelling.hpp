#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include "base/fail.hpp"
#include "strew/names.hpp"

// Defines `name_of` and `parse`. The one source file that spells an enum specialises `kSpelling`
// and then says `STREW_NAMED`.

namespace strew {

/// The option's name, then the name of each value from 1 on: {"nan", "propagate", "skip"}.
template <class Enum>
constexpr auto kSpelling = nullptr;

/// What `parse` takes besides.
template <class Enum>
constexpr auto kSynonyms = std::array<std::pair<std::string_view, Enum>, 0>{};

template <class Enum>
std::string_view name_of(Enum value) {
  const auto number = static_cast<std::size_t>(value);
  return number > 0 && number < kSpelling<Enum>.size() ? kSpelling<Enum>[number] : "";
}

template <class Enum>
Enum parse(std::string_view name) {
  const auto& names = kSpelling<Enum>;
  for (std::size_t i = 1; i < names.size(); ++i) {
    if (names[i] == name) return static_cast<Enum>(i);
  }
  for (const auto& [synonym, value] : kSynonyms<Enum>) {
    if (synonym == name) return value;
  }
  std::string choices;
  for (std::size_t i = 1; i < names.size(); ++i) {
    choices += concat(i == 1 ? "" : i + 1 == names.size() ? " or " : ", ", '"', names[i], '"');
  }
  for (const auto& [synonym, value] : kSynonyms<Enum>)
    choices += concat("; \"", synonym, "\" is \"", names[static_cast<std::size_t>(value)], '"');
  fail_value("unknown ", names[0], " \"", name, "\"; use ", choices);
}

// Without the mark, Clang would hide these as it does `Enum`.
#define STREW_NAMED(Enum)                            \
  template STREW_API std::string_view name_of(Enum); \
  template STREW_API Enum parse(std::string_view)

}  // namespace strew
