#pragma once

#include <string_view>

#include "module.hpp"
#include "strew/view.hpp"

namespace strew::python {

/// `None` for empty text, which is the name of `unset`.
inline nb::object to_python(std::string_view text) {
  if (text.empty()) return nb::none();
  return nb::str(text.data(), text.size());
}

inline nb::tuple to_python(const Dims& extents) {
  nb::list list;
  for (const std::int64_t extent : extents) list.append(extent);
  return nb::tuple(list);
}

}  // namespace strew::python
