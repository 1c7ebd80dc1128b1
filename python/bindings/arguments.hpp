#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

#include "module.hpp"
#include "strew/key.hpp"
#include "strew/names.hpp"
#include "strew/options.hpp"
#include "strew/window_dims.hpp"

// Arguments other than arrays. Each reader throws an `Error` that calls its argument `name`, where
// nanobind's own conversion would only report that no overload matches.

namespace strew::python {

/// Valid while `text` lives.
std::string_view read_text(nb::handle text, std::string_view name);
std::int64_t read_integer(nb::handle number, std::string_view name);
/// Nothing for `None`.
std::optional<std::int64_t> read_count(nb::handle number, std::string_view name);
int read_axis(nb::handle number, std::string_view name);
/// 0 for `None`.
int read_threads(nb::handle number);
Dims read_extents(nb::handle numbers, std::string_view name);
/// Takes the six fields of a `ScatterDims` or a `GatherDims`, in their order.
ScatterDims read_dims(nb::handle fields);
/// Takes a name or a dtype. Given `x`, its own dtype is understood even where that is no float.
Accumulator read_accumulator(nb::handle accumulator, nb::handle x = nb::none());

/// `unset` for `None`.
template <class Enum>
Enum read_enum(nb::handle text, std::string_view name) {
  return text.is_none() ? Enum::unset : parse<Enum>(read_text(text, name));
}

/// Whether `read_key` takes `key`: it holds no integer or list, which Python converts first, and no
/// mask unless both that and `x`, which it must fit, are on the host.
bool is_plain_key(nb::handle key, nb::handle x);
std::vector<KeyPart> read_key(nb::handle key);

template <class Argument>
auto none_allowed() {
  if constexpr (std::is_same_v<Argument, nb::handle>) {
    return nb::arg().none();
  } else {
    return nb::arg();
  }
}

/// Binds `function` so that nanobind lets `None` through for every handle, for its reader to check.
template <class Result, class... Arguments>
void define(nb::module_& module, const char* name, Result (*function)(Arguments...)) {
  module.def(name, function, none_allowed<Arguments>()...);
}

}  // namespace strew::python
