#pragma once

#include <cstdint>

#include "base/portable.hpp"
#include "strew/dtype.hpp"
#include "strew/options.hpp"

// The one statement of what an index means, for every back end.

namespace strew {

/// How one component of an index tuple addresses its axis.
struct AxisRule {
  std::int64_t extent;
  /// The window's extent on this axis.
  std::int64_t window;
  DType dtype;
  Negative negative;
  Bounds bounds;
  bool refuses_negative = false;
  /// Set in the first of two components that read the same index, a *slot*, which counts the
  /// positions of one page after another. This axis has the pages, and the second the positions.
  bool is_page = false;
};

/// The rule for a slot, which is that of an index on one axis of all the positions.
STREW_INLINE AxisRule slot_rule(AxisRule pages, const AxisRule& positions) {
  pages.extent *= positions.extent;
  return pages;
}

inline bool can_refuse(const AxisRule& rule) {
  const bool skips = rule.bounds == Bounds::drop || rule.bounds == Bounds::crop;
  return rule.bounds == Bounds::error || rule.refuses_negative || kFloats.contains(rule.dtype) ||
         (rule.extent == 0 && !skips);
}

inline bool can_skip(const AxisRule& rule) {
  return rule.negative == Negative::drop || rule.bounds == Bounds::drop ||
         rule.bounds == Bounds::crop;
}

/// What becomes of an index. `skipped` is out of range and `padding` is negative, each under a
/// policy that drops it; `refused` is an error. A tuple's is the greatest among its components'.
enum class IndexOutcome : std::uint8_t { inside, skipped, refused, padding };

struct Index {
  /// Wide enough for int64 and uint64 alike.
  Int128 value;
  /// False for a float that is no whole number, or too large to be known for one.
  bool valid;
};

template <class Float>
STREW_INLINE Index whole_number(Float value, Float limit) {
  if (!(value >= -limit && value <= limit)) return {0, false};
  const auto whole = static_cast<std::int64_t>(value);
  return {whole, static_cast<Float>(whole) == value};
}

STREW_INLINE Index read_index(const void* address, DType dtype) {
  switch (dtype) {
    case DType::int8:
      return {read_as<std::int8_t>(address), true};
    case DType::int16:
      return {read_as<std::int16_t>(address), true};
    case DType::int32:
      return {read_as<std::int32_t>(address), true};
    case DType::uint8:
      return {read_as<std::uint8_t>(address), true};
    case DType::uint16:
      return {read_as<std::uint16_t>(address), true};
    case DType::uint32:
      return {read_as<std::uint32_t>(address), true};
    case DType::uint64:
      return {read_as<std::uint64_t>(address), true};
    case DType::float32:
      return whole_number(read_as<float>(address), 0x1p24F);
    case DType::float64:
      return whole_number(read_as<double>(address), 0x1p53);
    default:
      return {read_as<std::int64_t>(address), true};
  }
}

/// The window's start once `negative` has been applied.
STREW_INLINE Int128 start_of(Index index, const AxisRule& rule) {
  return index.value < 0 && rule.negative == Negative::from_end ? index.value + rule.extent
                                                                : index.value;
}

STREW_INLINE bool window_fits(Int128 start, const AxisRule& rule) {
  return start >= 0 && start + rule.window <= rule.extent;
}

struct Placement {
  IndexOutcome outcome;
  std::int64_t coordinate;
};

/// Where element `offset` of the window at `index` lands on its axis.
STREW_INLINE Placement place(Index index, std::int64_t offset, const AxisRule& rule) {
  if (!index.valid || (index.value < 0 && rule.refuses_negative)) return {IndexOutcome::refused, 0};
  if (index.value < 0 && rule.negative == Negative::drop) return {IndexOutcome::padding, 0};
  const Int128 start = start_of(index, rule);
  const Int128 element = start + offset;
  if (window_fits(start, rule)) return {IndexOutcome::inside, static_cast<std::int64_t>(element)};
  if (rule.bounds == Bounds::drop) return {IndexOutcome::skipped, 0};
  if (rule.bounds == Bounds::crop) {
    if (element < 0 || element >= rule.extent) return {IndexOutcome::skipped, 0};
    return {IndexOutcome::inside, static_cast<std::int64_t>(element)};
  }
  if (rule.bounds == Bounds::error || rule.extent == 0) return {IndexOutcome::refused, 0};
  if (rule.bounds == Bounds::clamp) {
    return {IndexOutcome::inside, (start < 0 ? 0 : rule.extent - rule.window) + offset};
  }
  const auto remainder = static_cast<std::int64_t>(element % rule.extent);
  return {IndexOutcome::inside, remainder < 0 ? remainder + rule.extent : remainder};
}

/// Places a whole tuple. `tuple` gives `depth()`, `is_flat()`, and for each component `rule(c)`,
/// `address(c)` of its index and `offset(c)` within the window. `emit(c, coordinate)` is called for
/// each component, and means something only if the result is `IndexOutcome::inside`.
template <class Tuple, class Emit>
STREW_INLINE IndexOutcome locate(const Tuple& tuple, Emit&& emit) {
  if (tuple.depth() == 2 && tuple.rule(0).is_page) {
    const AxisRule rule = slot_rule(tuple.rule(0), tuple.rule(1));
    const Placement slot = place(read_index(tuple.address(0), rule.dtype), 0, rule);
    emit(0, slot.coordinate / tuple.rule(1).extent);
    emit(1, slot.coordinate % tuple.rule(1).extent);
    return slot.outcome;
  }
  if (tuple.is_flat()) {
    Int128 flat = 0;
    std::int64_t count = 1;
    for (int c = 0; c < tuple.depth(); ++c) {
      flat = flat * tuple.rule(c).extent + read_index(tuple.address(c), tuple.rule(c).dtype).value;
      count *= tuple.rule(c).extent;
    }
    if (flat < 0 || flat >= count) return IndexOutcome::skipped;
    auto rest = static_cast<std::int64_t>(flat);
    for (int c = tuple.depth() - 1; c >= 0; --c) {
      emit(c, rest % tuple.rule(c).extent);
      rest /= tuple.rule(c).extent;
    }
    return IndexOutcome::inside;
  }
  IndexOutcome outcome = IndexOutcome::inside;
  for (int c = 0; c < tuple.depth(); ++c) {
    const AxisRule& rule = tuple.rule(c);
    const Placement placement =
        place(read_index(tuple.address(c), rule.dtype), tuple.offset(c), rule);
    if (placement.outcome > outcome) outcome = placement.outcome;
    emit(c, placement.coordinate);
  }
  return outcome;
}

}  // namespace strew
