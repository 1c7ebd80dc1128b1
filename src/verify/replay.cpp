#include "verify/replay.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/fail.hpp"
#include "base/float_mode.hpp"
#include "base/layout.hpp"
#include "lowering/lower.hpp"
#include "runtime/run.hpp"
#include "spec/index_errors.hpp"

namespace strew {
namespace {

// The output's pretended address. No process has memory there, so it overlaps no input.
constexpr std::uintptr_t kNowhere = std::uintptr_t{1} << 62;
// An element beyond this is in no tensor, and arithmetic on it could overflow.
constexpr std::int64_t kFar = std::int64_t{1} << 60;

// A tuple whose starts are truncated to the dtype of their rule. Integers are little-endian, so a
// narrow one is read from the first bytes of a wide one.
struct CutStarts : TupleAt {
  std::array<std::int64_t, kMaxRank> starts{};

  explicit CutStarts(const TupleAt& whole) : TupleAt(whole) {
    for (int c = 0; c < depth(); ++c) {
      const Index index = read_index(whole.address(c), problem.components[c].index.dtype);
      starts[static_cast<std::size_t>(c)] =
          static_cast<std::int64_t>(start_of(index, problem.index_rule(c)));
    }
  }
  [[nodiscard]] const void* address(int c) const { return &starts[static_cast<std::size_t>(c)]; }
};

// Integers from 0 to this keep their value in `type`, be it signed or not.
std::int64_t greatest_held(DType type) {
  return static_cast<std::int64_t>((std::uint64_t{1} << (8 * size_of(type) - 1)) - 1);
}

// One component's indices along an axis of the updates.
struct IndexCursor {
  const std::byte* address;
  std::int64_t byte_stride;
  DType dtype;
  std::int64_t greatest_in_range;
  std::int64_t element_stride;
};

// Adds the offset of tuple `i` to `element`. If it is out of range, returns false and leaves junk.
STREW_INLINE bool move_in_range(std::span<const IndexCursor> cursors, std::int64_t i,
                                std::int64_t& element) {
  for (const IndexCursor& cursor : cursors) {
    const Index index = read_index(cursor.address + i * cursor.byte_stride, cursor.dtype);
    if (!index.valid || index.value < 0 || index.value > cursor.greatest_in_range) return false;
    element += static_cast<std::int64_t>(index.value) * cursor.element_stride;
  }
  return true;
}

template <class Visit>
void walk_axes(std::span<const BoxAxis> box, std::int64_t element, std::int64_t position,
               Visit& visit, std::int64_t begin, std::int64_t end);

// Calls `visit(element, position)` for the part of a box from `begin` up to `end`. A box reaches no
// element twice, so the order within it is free.
template <class Visit>
// NOLINTNEXTLINE(misc-no-recursion): one level per axis
STREW_INLINE void walk(std::span<const BoxAxis> box, std::int64_t element, std::int64_t position,
                       Visit& visit, std::int64_t begin, std::int64_t end) {
  if (box.empty()) {
    if (element >= begin && element < end) visit(element, position);
  } else if (element + box.front().most >= begin && element + box.front().least < end) {
    walk_axes(box, element, position, visit, begin, end);
  }
}

template <class Visit>
// NOLINTNEXTLINE(misc-no-recursion): one level per axis
void walk_axes(std::span<const BoxAxis> box, std::int64_t element, std::int64_t position,
               Visit& visit, std::int64_t begin, std::int64_t end) {
  const BoxAxis& axis = box.front();
  const std::int64_t low = begin - (box.size() > 1 ? box[1].most : 0) - element;
  const std::int64_t high = end - 1 - (box.size() > 1 ? box[1].least : 0) - element;
  const std::int64_t stride = std::abs(axis.element_stride);
  const bool ascends = axis.element_stride > 0;
  const std::int64_t stop = std::min(ceil_div((ascends ? high : -low) + 1, stride), axis.extent);
  for (auto i = std::max<std::int64_t>(ceil_div(ascends ? low : -high, stride), 0); i < stop; ++i) {
    walk(box.subspan(1), element + i * axis.element_stride, position + i * axis.position_stride,
         visit, begin, end);
  }
}

}  // namespace

Replay::Replay(const Request& request, bool column_major, const Deviation& deviation)
    : request_(request), deviation_(deviation), numbered_x_(request.x) {
  named(request.row->name, [&] {
    const View& x = request.x;
    if (request.row->direction != Direction::scatter) fail_value("it is no scatter");
    check_view(x, "x");
    if (x.device.kind != Device::Kind::cpu) {
      fail_value("x is on ", x.device,
                 ", but an output is judged on the CPU; move the inputs there");
    }
    const auto strides = column_major ? column_major_strides : row_major_strides;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): never dereferenced
    request_.out = {reinterpret_cast<void*>(kNowhere), x.dtype, x.shape, strides(x.shape, x.dtype)};
    lowering::validate_and_default(request_);
    lowering::lower(request_, problem_);
  });
  if (column_major) {
    std::ranges::reverse(numbered_x_.shape);
    std::ranges::reverse(numbered_x_.strides);
  }
  const std::int64_t size = size_of(request.x.dtype);
  const auto address = reinterpret_cast<std::uintptr_t>(problem_.target.data);
  origin_ = static_cast<std::int64_t>(address - kNowhere) / size;
  for (const std::int64_t stride : problem_.target.strides) strides_.push_back(stride / size);
  deviate();
  arrange_axes();
}

void Replay::deviate() {
  const std::optional<DType> offset_type = deviation_.offset_type;
  if (offset_type && !deviation_.unchecked &&
      element_count(request_.x.shape) <= greatest_held(*offset_type)) {
    deviation_.offset_type.reset();
  }
  deviates_in_range_ = deviation_.offset_type || deviation_.wraps_leading_axes;
  bool names_points = true;
  for (Component& component : problem_.components) {
    AxisRule& rule = component.rule;
    names_points = names_points && rule.window == 1;
    deviation_.cuts_start = deviation_.cuts_start && kIntegers.contains(rule.dtype);
    const auto type = deviation_.index_type;
    const bool index_alone_decides =
        !deviation_.wraps_leading_axes && problem_.values.is_plain() && !problem_.splits_slots();
    std::int64_t greatest = index_alone_decides ? rule.extent - rule.window : -1;
    if (type && size_of(*type) <= size_of(rule.dtype)) {
      rule.dtype = *type;
      deviates_in_range_ = deviates_in_range_ || greatest > greatest_held(*type);
      greatest = std::min(greatest, greatest_held(*type));
    }
    greatest_in_range_.push_back(greatest);
    if (!component.follows_options) continue;
    if (deviation_.bounds != Bounds::unset) rule.bounds = deviation_.bounds;
    if (deviation_.negative != Negative::unset) {
      rule.negative = deviation_.negative;
      rule.refuses_negative = false;
    }
  }
  if (deviation_.flat_bounds && names_points) problem_.flat_bounds = *deviation_.flat_bounds;
}

void Replay::arrange_axes() {
  const Dims shape = problem_.values.loop_shape();
  if (shape.contains(0)) return;
  position_strides_ = row_major_strides(shape, DType::bytes1);
  for (const int axis : problem_.steps) {
    if (shape[axis] > 1) lookup_axes_.push_back(axis);
  }
  const bool is_linear = !deviation_.offset_type && !deviation_.wraps_leading_axes;
  for (const int axis : problem_.window) {
    if (shape[axis] == 1) continue;
    const int walked = problem_.walks[axis];
    const auto moves = [walked](const Component& c) { return c.target_axis == walked; };
    if (!is_linear || std::ranges::any_of(problem_.components, moves)) {
      lookup_axes_.push_back(axis);
    } else {
      box_.push_back({shape[axis], strides_[walked], position_strides_[axis]});
    }
  }
  lookup_count_ = problem_.count_of(lookup_axes_);
  std::ranges::sort(box_, std::greater{},
                    [](const BoxAxis& axis) { return std::abs(axis.element_stride); });
  std::int64_t least = 0;
  std::int64_t most = 0;
  for (std::size_t i = box_.size(); i-- > 0;) {
    const std::int64_t span = (box_[i].extent - 1) * box_[i].element_stride;
    box_[i].least = least += std::min<std::int64_t>(span, 0);
    box_[i].most = most += std::max<std::int64_t>(span, 0);
  }
}

void Replay::check() const {
  named(request_.row->name, [&] { scan_index_errors(problem_); });
}

std::int64_t Replay::unchecked_shift(const TupleAt& tuple) const {
  std::uint64_t shift = 0;
  std::int64_t last = 0;
  for (int c = 0; c < tuple.depth(); ++c) {
    const AxisRule& rule = tuple.rule(c);
    const std::int64_t stride = strides_[problem_.components[c].target_axis];
    Int128 start = start_of(read_index(tuple.address(c), rule.dtype), problem_.index_rule(c));
    if (problem_.splits_slots())
      start = c == 0 ? start / tuple.rule(1).extent : start % rule.extent;
    shift += static_cast<std::uint64_t>(start) * static_cast<std::uint64_t>(stride);
    last += (rule.extent - rule.window) * stride;
  }
  const auto wrapped = static_cast<std::int64_t>(shift);
  if (deviation_.bounds != Bounds::clamp) return wrapped;
  return std::max<std::int64_t>(std::min(wrapped, last), 0);
}

std::optional<std::int64_t> Replay::element_at(const Dims& position) const {
  if (problem_.values.rows &&
      problem_.values.row_index()[position[0]].outcome != IndexOutcome::inside)
    return std::nullopt;
  Dims coordinates = Dims::filled(strides_.size(), 0);
  for (int axis = 0; axis < position.size(); ++axis) {
    if (problem_.walks[axis] != kNoAxis) coordinates[problem_.walks[axis]] = position[axis];
  }
  const TupleAt tuple{problem_, position};
  const auto emit = [&](int c, std::int64_t coordinate) {
    coordinates[problem_.components[c].target_axis] = coordinate;
  };
  Int128 wide = origin_;
  if (deviation_.unchecked) {
    wide += unchecked_shift(tuple);
    for (int c = 0; c < tuple.depth(); ++c) emit(c, tuple.offset(c));
  } else if ((deviation_.cuts_start ? locate(CutStarts(tuple), emit) : locate(tuple, emit)) !=
             IndexOutcome::inside) {
    return std::nullopt;
  }
  if (deviation_.wraps_leading_axes && tuple.depth() > 0) {
    const Component& last = problem_.components[tuple.depth() - 1];
    for (int axis = 0; axis < last.target_axis; ++axis) {
      coordinates[axis] %= std::max<std::int64_t>(last.rule.extent, 1);
    }
  }
  for (int axis = 0; axis < strides_.size(); ++axis) {
    wide += Int128{coordinates[axis]} * strides_[axis];
  }
  if (wide < -kFar || wide > kFar) return std::nullopt;
  return static_cast<std::int64_t>(wide);
}

// Calls `visit(element, position, is_in_range)` with the corner of each lookup's box, until that
// returns false. `element` is empty for one that is skipped. Returns the next lookup.
template <class Visit>
std::int64_t Replay::for_each_lookup(std::int64_t first, std::int64_t limit, Visit visit) const {
  if (first < 0 || first > lookup_count_ || limit < 1) fail_value("there are no such lookups");
  const Dims shape = problem_.values.loop_shape();
  const std::int64_t last = first + std::min(limit, lookup_count_ - first);
  if (first == last) return last;
  Dims position = Dims::filled(shape.size(), 0);
  std::int64_t rest = first;
  for (int i = lookup_axes_.size(); i-- > 0; rest /= shape[lookup_axes_[i]]) {
    position[lookup_axes_[i]] = rest % shape[lookup_axes_[i]];
  }
  const auto element_stride = [&](int axis) {
    return problem_.walks[axis] == kNoAxis ? 0 : strides_[problem_.walks[axis]];
  };
  const int inner = lookup_axes_.empty() ? kNoAxis : lookup_axes_[lookup_axes_.size() - 1];
  const std::int64_t inner_element_stride = inner == kNoAxis ? 0 : element_stride(inner);
  const std::int64_t inner_position_stride = inner == kNoAxis ? 0 : position_strides_[inner];
  const std::optional<DType> offset_type = deviation_.offset_type;
  std::vector<IndexCursor> cursors;

  // One iteration per line along the innermost axis, on which only the indices need looking up.
  for (std::int64_t lookup = first; lookup < last;) {
    std::int64_t corner = origin_;
    std::int64_t number = 0;
    for (const int axis : lookup_axes_) {
      corner += position[axis] * element_stride(axis);
      number += position[axis] * position_strides_[axis];
    }
    cursors.clear();
    for (int c = 0; c < problem_.components.size(); ++c) {
      const Component& component = problem_.components[c];
      const View& index = component.index;
      cursors.push_back({address_at(index, position), inner == kNoAxis ? 0 : index.strides[inner],
                         index.dtype, greatest_in_range_[c], strides_[component.target_axis]});
    }
    const std::int64_t start = inner == kNoAxis ? 0 : position[inner];
    const std::int64_t length =
        inner == kNoAxis ? 1 : std::min(shape[inner] - start, last - lookup);
    for (std::int64_t i = 0; i < length; ++i) {
      std::int64_t moved = corner + i * inner_element_stride;
      const bool is_in_range = move_in_range(cursors, i, moved);
      std::optional<std::int64_t> element = moved;
      if (!is_in_range) {
        if (inner != kNoAxis) position[inner] = start + i;
        element = element_at(position);
      }
      if (element && offset_type) {
        moved = *element;
        element = static_cast<std::int64_t>(read_index(&moved, *offset_type).value);
      }
      if (!visit(element, number + i * inner_position_stride, is_in_range)) return lookup + i + 1;
    }
    lookup += length;
    if (inner != kNoAxis) position[inner] = start + length - 1;
    advance(position, lookup_axes_, shape);
  }
  return last;
}

bool Replay::is_in_range(std::int64_t first, std::int64_t limit) const {
  bool all = true;
  for_each_lookup(first, limit, [&](std::optional<std::int64_t>, std::int64_t, bool is_in_range) {
    return all = is_in_range;
  });
  return all;
}

std::vector<std::int64_t> Replay::count(std::int64_t begin, std::int64_t end, std::int64_t width,
                                        std::int64_t first, std::int64_t limit) const {
  if (width < 1 || !std::has_single_bit(static_cast<std::uint64_t>(width)) || end < begin) {
    fail_value("there are no such runs of elements");
  }
  const int shift = std::countr_zero(static_cast<std::uint64_t>(width));
  std::vector<std::int64_t> counts(static_cast<std::size_t>(ceil_div(end - begin, width)));
  const auto add = [&](std::int64_t element, std::int64_t) {
    ++counts[static_cast<std::size_t>((element - begin) >> shift)];
  };
  for_each_lookup(first, limit, [&](std::optional<std::int64_t> corner, std::int64_t at, bool) {
    if (corner) walk(box_, *corner, at, add, begin, end);
    return true;
  });
  return counts;
}

Replay::Pairs Replay::pairs(std::int64_t begin, std::int64_t end, std::int64_t first,
                            std::int64_t limit) const {
  Pairs pairs;
  const auto add = [&](std::int64_t element, std::int64_t position) {
    pairs.elements.push_back(element);
    pairs.positions.push_back(position);
  };
  pairs.next_lookup =
      for_each_lookup(first, limit, [&](std::optional<std::int64_t> corner, std::int64_t at, bool) {
        if (corner) walk(box_, *corner, at, add, begin, end);
        return std::ssize(pairs.elements) < limit;
      });
  return pairs;
}

std::vector<Int128> Replay::tuple_at(std::int64_t position) const {
  const Dims shape = problem_.values.loop_shape();
  if (position < 0 || position >= element_count(shape)) fail_index("there is no such update");
  std::vector<Int128> tuple;
  for (const Component& component : problem_.components) {
    const View& index = component.index;
    tuple.push_back(read_index(address_at(index, unravel(position, shape)), index.dtype).value);
  }
  return tuple;
}

void Replay::check_destination(const MutableView& to) const {
  check_result(to, request_.x.dtype, {element_count(to.shape)}, {}, "the destination");
  if (!is_dense(to)) fail_value("the destination is not dense");
}

void Replay::read_x(std::int64_t begin, const MutableView& to) const {
  check_destination(to);
  const View& x = numbered_x_;
  const std::int64_t end = begin + to.shape[0];
  if (begin < 0 || end > element_count(x.shape)) fail_index("x has no such elements");
  if (begin == end) return;
  const std::int64_t size = size_of(x.dtype);
  auto* next = static_cast<std::byte*>(to.data);
  if (x.rank() == 0 || same_dense_layout(x, View(x.data, x.dtype, x.shape))) {
    std::memcpy(next, bytes_of(x) + begin * size, static_cast<std::size_t>(byte_count(to)));
    return;
  }
  Axes axes;
  for (int axis = 0; axis < x.rank(); ++axis) axes.push_back(axis);
  Dims position = unravel(begin, x.shape);
  for (std::int64_t element = begin; element < end; ++element, next += size) {
    std::memcpy(next, address_at(x, position), static_cast<std::size_t>(size));
    advance(position, axes, x.shape);
  }
}

void Replay::read_updates(std::span<const std::int64_t> positions, const MutableView& to) const {
  check_destination(to);
  if (std::ssize(positions) != to.shape[0]) fail_value("the destination has another length");
  const DefaultFloatMode mode;  // for the products
  const GatheredUpdates& values = problem_.values;
  const Dims shape = problem_.values.loop_shape();
  const std::int64_t count = element_count(shape);
  const auto size = static_cast<std::size_t>(size_of(to.dtype));
  auto* bytes = static_cast<std::byte*>(to.data);
  const bool is_row_major = values.is_plain() && !problem_.scaling &&
                            same_dense_layout(values, View(values.data, values.dtype, shape));
  for (std::size_t i = 0; i < positions.size(); ++i) {
    if (positions[i] < 0 || positions[i] >= count) fail_index("there is no such update");
    if (is_row_major) {
      const auto offset = static_cast<std::size_t>(positions[i]) * size;
      std::memcpy(bytes + i * size, bytes_of(values) + offset, size);
      continue;
    }
    const auto update = problem_.update_at(unravel(positions[i], shape));
    if (!update) fail_index("there is no such update");
    std::memcpy(bytes + i * size, &*update, size);
  }
}

void Replay::fold(const MutableView& values, const View& slots, const View& updates, Op op,
                  const Options& options, bool replace_stored_nan) const {
  Operator op_def{.name = request_.row->name, .quirks = request_.quirks};
  op_def.quirks.flat_bounds = false;
  op_def.quirks.replace_stored_nan = replace_stored_nan;
  run_on(op_def, values, values, slots, updates, {.op = op, .options = options});
}

}  // namespace strew
