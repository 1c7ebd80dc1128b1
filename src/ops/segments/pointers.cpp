#include "ops/segments/pointers.hpp"

#include <algorithm>
#include <ranges>

#include "backends/accelerator.hpp"
#include "backends/registry.hpp"
#include "base/fail.hpp"
#include "ops/segments/traverse.hpp"
#include "spec/problem.hpp"

namespace strew::segments {
namespace {

// The entries along the last axis of a tensor.
struct Line {
  const std::byte* first;
  std::int64_t stride;
  std::int64_t size;
  DType dtype;
  Dims position;

  std::int64_t operator[](std::int64_t i) const {
    return static_cast<std::int64_t>(read_index(first + i * stride, dtype).value);
  }

  [[nodiscard]] std::string describe(std::string_view name, std::int64_t i) const {
    Dims at = position;
    at.back() = i;
    return concat(name, at, " is ", (*this)[i]);
  }
};

Line line_at(const View& view, std::int64_t number) {
  Dims lines = view.shape;
  lines.back() = 1;
  const Dims position = unravel(number, lines);
  return {address_at(view, position), view.strides.back(), view.shape.back(), view.dtype, position};
}

std::int64_t count_lines(const View& view) {
  return view.shape.contains(0) ? 0 : element_count(view.shape) / view.shape.back();
}

// Fills `ids` from `begin` up to `end`, and nothing else whatever the pointers have become.
void expand_line(std::int64_t* ids, std::int64_t begin, std::int64_t end, const Line& pointers) {
  const auto numbers = std::views::iota(std::int64_t{0}, pointers.size);
  const auto is_passed = [&](std::int64_t j) { return pointers[j] <= begin; };
  std::int64_t next = std::ranges::partition_point(numbers, is_passed) - numbers.begin();
  for (; begin < end && next < pointers.size; ++next) {
    const std::int64_t stop = std::clamp(pointers[next], begin, end);
    std::fill(ids + begin, ids + stop, next - 1);
    begin = stop;
  }
  std::fill(ids + begin, ids + end, -1);
}

void check_sorted(const View& values, std::string_view name) {
  const View distinct = without_repeats(values);
  for (std::int64_t number = 0, lines = count_lines(distinct); number < lines; ++number) {
    const Line line = line_at(distinct, number);
    for (std::int64_t i = 1; i < line.size; ++i) {
      if (line[i] >= line[i - 1]) continue;
      fail_index(line.describe(name, i), ", but the entry before it is ", line[i - 1], "; ", name,
                 " must be sorted along its last axis");
    }
  }
}

void check_pointers(const View& pointers, std::int64_t extent, std::string_view name) {
  check_sorted(pointers, name);
  for (std::int64_t number = 0, lines = count_lines(pointers); number < lines; ++number) {
    const Line line = line_at(pointers, number);
    for (const std::int64_t i : {std::int64_t{0}, line.size - 1}) {
      if (line[i] >= 0 && line[i] <= extent) continue;
      fail_index(line.describe(name, i), ", but it points into ", extent, " elements (valid: 0 to ",
                 extent, ")");
    }
  }
}

}  // namespace

void expand_pointers(const MutableView& ids, const View& pointers, std::string_view name,
                     const Options& options) {
  const std::int64_t extent = ids.shape.back();
  if (const Accelerator* accelerator = accelerator_for({ids, pointers}, options)) {
    if (accelerator->expand_pointers(ids, pointers, options)) return;
    std::vector<std::byte> copy;
    check_pointers(accelerator->download(pointers, copy, options.stream), extent, name);
    fail_index(name, " changed while the call was reading it");
  }
  check_pointers(pointers, extent, name);
  const std::int64_t count = element_count(ids.shape);
  if (count == 0) return;
  const auto task = [&](int /*part*/, std::int64_t begin, std::int64_t end) {
    for (std::int64_t start = begin / extent * extent; start < end; start += extent) {
      expand_line(static_cast<std::int64_t*>(ids.data) + start, std::max(begin, start) - start,
                  std::min(end - start, extent), line_at(pointers, start / extent));
    }
  };
  for_each_part(workers_for(count, options), count, task);
}

}  // namespace strew::segments
