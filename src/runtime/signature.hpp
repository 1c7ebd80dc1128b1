#pragma once

#include <array>
#include <cstddef>

#include "spec/problem.hpp"
#include "strew/request.hpp"

namespace strew {

/// All that checking and planning read of a simple scatter in place. A decode loop makes the same
/// call on other addresses again and again, and planning each would cost as much as running it.
class Signature {
 public:
  /// Whether the request is of that simple kind.
  static bool can_describe(const Request& request);

  explicit Signature(const Request& request);

  /// Whether `request`, which `can_describe` accepts, differs in nothing but addresses.
  [[nodiscard]] bool fits(const Request& request) const;

  /// Points the signature, and the problem that it was lowered to, at a request that it fits.
  void move_to(const Request& request, Problem& problem);

 private:
  using RowBytes = std::array<std::byte, sizeof(Operator)>;

  const Operator* row_;
  // A caller's own row may since have been changed, or another put in its place.
  RowBytes row_bytes_;
  Op op_;
  int axis_;
  int batch_dims_;
  Options options_;
  int allowed_threads_;
  View x_;
  View indices_;
  View updates_;
};

}  // namespace strew
