#pragma once

#include <optional>

#include "runtime/temporaries.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

namespace strew::segments {

/// Throws `Error` unless numbers of type `from` may be converted to `to`: to any type of their
/// kind, or of a later one among bool, integers, floats and complex numbers.
void check_conversion(DType from, DType to);

/// `data` in another type, for the length of one call. No copy is made if it has that type.
class Converted {
 public:
  Converted(const View& data, DType dtype, const Options& options);

  [[nodiscard]] const View& view() const { return view_; }

 private:
  std::optional<Buffer> copy_;
  View view_;
};

}  // namespace strew::segments
