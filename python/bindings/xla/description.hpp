#pragma once

#include <string_view>

#include "ops/operation.hpp"

namespace strew::python::xla {

/// Returns what comes before the first `separator`, and removes both from `text`.
std::string_view take_until(std::string_view& text, char separator);

/// The operation whose text `strew.frameworks.jax._encoding` has written into a compiled program.
/// Each thread parses a text once. The result is valid until the thread's next call. Throws `Error`
/// if a field has no meaning.
const ops::Operation& operation_of(std::string_view text);

}  // namespace strew::python::xla
