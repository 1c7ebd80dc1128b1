#include "spec/pointers.hpp"

#include <string>

#include "base/fail.hpp"
#include "base/layout.hpp"
#include "spec/problem.hpp"

namespace strew {
namespace {

std::string describe(const PointerLine& line, std::string_view name, std::int64_t i) {
  Dims at = line.position;
  at.back() = i;
  return concat(name, at, " is ", line.at(i));
}

std::int64_t count_lines(const View& view) {
  return view.shape.contains(0) ? 0 : element_count(view.shape) / view.shape.back();
}

// Quicker than `PointerLine::at`, which looks at the dtype each time.
template <class Pointer>
bool ascends(const PointerLine& line) {
  bool falls = false;
  for (std::int64_t i = 1; i < line.size; ++i) {
    const std::byte* entry = line.first + i * line.stride;
    falls |= read_as<Pointer>(entry) < read_as<Pointer>(entry - line.stride);
  }
  return !falls;
}

void check_sorted(const View& values, std::string_view name) {
  const View distinct = without_repeats(values);
  for (std::int64_t number = 0, lines = count_lines(distinct); number < lines; ++number) {
    const PointerLine line = line_at(distinct, number);
    if (line.dtype == DType::int64 && ascends<std::int64_t>(line)) continue;
    if (line.dtype == DType::int32 && ascends<std::int32_t>(line)) continue;
    for (std::int64_t i = 1; i < line.size; ++i) {
      if (line.at(i) >= line.at(i - 1)) continue;
      fail_index(describe(line, name, i), ", but the entry before it is ", line.at(i - 1), "; ",
                 name, " must be sorted along its last axis");
    }
  }
}

}  // namespace

PointerLine line_at(const View& view, std::int64_t number) {
  Dims lines = view.shape;
  lines.back() = 1;
  const Dims position = unravel(number, lines);
  return {address_at(view, position), view.strides.back(), view.shape.back(), view.dtype, position};
}

void check_pointers(const View& pointers, std::int64_t extent, std::string_view name) {
  check_sorted(pointers, name);
  for (std::int64_t number = 0, lines = count_lines(pointers); number < lines; ++number) {
    const PointerLine line = line_at(pointers, number);
    for (const std::int64_t i : {std::int64_t{0}, line.size - 1}) {
      if (line.at(i) >= 0 && line.at(i) <= extent) continue;
      fail_index(describe(line, name, i), ", but it points into ", extent,
                 " elements (valid: 0 to ", extent, ")");
    }
  }
}

std::int64_t checked_end(const View& offsets, std::string_view name) {
  const PointerLine line = line_at(offsets, 0);
  if (line.at(0) != 0)
    fail_index(describe(line, name, 0), ", but the first segment must start at 0");
  check_pointers(offsets, INT64_MAX, name);
  return line[line.size - 1];
}

}  // namespace strew
