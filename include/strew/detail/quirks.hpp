#pragma once

namespace strew {

/// Rules of other systems that the native calls do not offer.
struct Quirks {
  /// Test a tuple's flat row-major offset, not each component, and skip it if that is outside.
  bool flat_bounds = false;
  /// Refuse a negative index, whatever `bounds` does with a large one.
  bool refuse_negative = false;
  /// Visit the index positions with their first axis fastest.
  bool column_major_order = false;
  /// Let the lists of a `ScatterDims` be unsorted, which transposes the window.
  bool unsorted_dims = false;
  /// In `min` and `max`, any update replaces a stored NaN.
  bool replace_stored_nan = false;
  /// `mean` rounds or wraps its sum to the element type before it divides.
  bool mean_narrows_sum = false;
  /// `mean` adds the old value to the sum but not to the count.
  bool mean_omits_self_from_count = false;
  /// An integer `mean` rounds towards zero.
  bool mean_truncates = false;
  /// A float `mean` divides by the square root of its count, which is first rounded to the element
  /// type. An exact one does not.
  bool mean_divides_by_root = false;
};

}  // namespace strew
