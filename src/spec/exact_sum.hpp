#pragma once

#include <array>
#include <cstdint>
#include <limits>

#include "strew/dtype.hpp"

namespace strew {

/// A sum that never rounds: a fixed-point number with room for 2^63 terms of type `Real`. The one
/// for float also serves the 16-bit floats.
template <class Real>
class ExactSum {
 public:
  /// `term` is a `Real`, or an exact sum of some.
  void add(double term);

  void add(const ExactSum& other);

  /// The sum over `count`, rounded to the nearest number of `type` or of its parts, or to
  /// something that overflows it. Infinities and NaN combine as in IEEE addition, and a sum of zero
  /// is -0 only if every term was.
  [[nodiscard]] double rounded(DType type, std::int64_t count) const;

 private:
  using Limits = std::numeric_limits<Real>;
  static constexpr int kLeastExponent = Limits::min_exponent - Limits::digits;
  static constexpr int kWords = (Limits::max_exponent - kLeastExponent + 64 + 63) / 64;

  // The finite terms, in two's complement and in units of 2^kLeastExponent, lowest word first.
  std::array<std::uint64_t, kWords> words_{};
  // The IEEE sum of all terms, with +0 for each that is finite and not zero.
  double special_ = -0.0;
};

}  // namespace strew
