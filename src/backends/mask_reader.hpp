#pragma once

#include <cstdint>

#include "strew/view.hpp"

namespace strew {

/// Works through the entries of a mask, in row-major order.
///
/// The functions that move data take dense arrays of *items* of `item_bytes`, which are elements or
/// short rows. `x` and `out` have an item for each entry, and `values` one for each true entry.
/// `out` may be `x`; nothing else may overlap.
class MaskReader {
 public:
  /// A longer row is worth an index of its own.
  static constexpr std::int64_t kMostItemBytes = 256;

  virtual ~MaskReader() = default;

  /// Copies the entries, so that the mask may then change, and returns how many are true. All other
  /// functions but `blend` need this first.
  virtual std::int64_t pack() = 0;

  /// Writes for each true entry `origin` plus the dot product of its coordinates with `weights`.
  virtual void locate(std::int64_t* offsets, const Dims& weights, std::int64_t origin) const = 0;

  /// `values = x[mask]`
  virtual void compress(void* values, const void* x, std::int64_t item_bytes) const = 0;

  /// `out = x`, and then `out[mask] = values`
  virtual void expand(void* out, const void* x, const void* values,
                      std::int64_t item_bytes) const = 0;

  /// `out = where(mask, item, x)`, in a single pass if the mask has not been packed.
  virtual void blend(void* out, const void* x, const void* item, std::int64_t item_bytes) const = 0;
};

}  // namespace strew
