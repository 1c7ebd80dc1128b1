#include "base/float_text.hpp"

#include <cfenv>
#include <cmath>
#include <iomanip>

#include "base/fail.hpp"
#include "base/float_mode.hpp"

namespace strew {
namespace {

// On x86-64, the C library rounds digits by the mode of the x87, which `DefaultFloatMode` leaves.
class NearestDigits {
 public:
  NearestDigits() { std::fesetround(FE_TONEAREST); }
  ~NearestDigits() { std::fesetround(saved_); }
  NearestDigits(const NearestDigits&) = delete;
  NearestDigits& operator=(const NearestDigits&) = delete;

 private:
  int saved_ = std::fegetround();
};

}  // namespace

// std::to_chars would need macOS 13.3.
std::string float_text(double value, int digits) {
  const DefaultFloatMode mode;
  if (std::isnan(value)) return "nan";
  const NearestDigits rounding;
  return concat(std::setprecision(digits), value);
}

}  // namespace strew
