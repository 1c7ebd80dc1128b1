#include "replay/replay.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "call/steps.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "core/survey.hpp"
#include "forms/lower.hpp"
#include "strew/call.hpp"

namespace strew {
namespace {

// Where the output is said to be. No process has memory there, so it overlaps no input.
constexpr std::uintptr_t kNowhere = std::uintptr_t{1} << 62;
// An element beyond this is in no tensor, and arithmetic on it could overflow.
constexpr std::int64_t kFar = std::int64_t{1} << 60;

// A tuple whose starts are cut to the type of their rule: a narrow integer is the beginning of a
// wide one.
struct CutStarts : TupleAt {
  std::array<std::int64_t, kMaxRank> starts{};

  explicit CutStarts(const TupleAt& whole) : TupleAt(whole) {
    for (int c = 0; c < depth(); ++c) {
      const Index index = read_index(whole.address(c), problem.components[c].index.dtype);
      starts[static_cast<std::size_t>(c)] = static_cast<std::int64_t>(start_of(index, rule(c)));
    }
  }
  [[nodiscard]] const void* address(int c) const { return &starts[static_cast<std::size_t>(c)]; }
};

// A window axis that no index moves, with the least and the most that those after it add.
struct BoxAxis {
  std::int64_t extent;
  std::int64_t element_stride;
  std::int64_t position_stride;
  std::int64_t least = 0;
  std::int64_t most = 0;
};

template <class Visit>
// NOLINTNEXTLINE(misc-no-recursion): one level per axis
void walk(std::span<const BoxAxis> box, std::int64_t element, std::int64_t position, Visit& visit,
          std::int64_t begin, std::int64_t end) {
  if (box.empty()) {
    if (element >= begin && element < end) visit(element, position);
    return;
  }
  const BoxAxis& axis = box.front();
  const std::int64_t low = begin - axis.most - element;
  const std::int64_t high = end - 1 - axis.least - element;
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
    forms::settle(request_);
    forms::lower(request_, problem_);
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
}

void Replay::deviate() {
  bool names_points = true;
  for (Component& component : problem_.components) {
    AxisRule& rule = component.rule;
    names_points = names_points && rule.window == 1;
    deviation_.cuts_start = deviation_.cuts_start && kIntegers.contains(rule.dtype);
    const auto type = deviation_.index_type;
    if (type && size_of(*type) <= size_of(rule.dtype)) rule.dtype = *type;
    if (!component.follows_options) continue;
    if (deviation_.bounds != Bounds::unset) rule.bounds = deviation_.bounds;
    if (deviation_.negative != Negative::unset) {
      rule.negative = deviation_.negative;
      rule.refuses_negative = false;
    }
  }
  if (deviation_.flat_bounds && names_points) problem_.flat_bounds = *deviation_.flat_bounds;
}

void Replay::check() const {
  named(request_.row->name, [&] {
    if (problem_.feed) survey_indices(problem_.feed->gather);
    survey_indices(problem_);
  });
}

std::int64_t Replay::unchecked_shift(const TupleAt& tuple) const {
  std::uint64_t shift = 0;
  std::int64_t last = 0;
  for (int c = 0; c < tuple.depth(); ++c) {
    const AxisRule& rule = tuple.rule(c);
    const std::int64_t stride = strides_[problem_.components[c].target_axis];
    const Int128 start = start_of(read_index(tuple.address(c), rule.dtype), rule);
    shift += static_cast<std::uint64_t>(start) * static_cast<std::uint64_t>(stride);
    last += (rule.extent - rule.window) * stride;
  }
  const auto wrapped = static_cast<std::int64_t>(shift);
  if (deviation_.bounds != Bounds::clamp) return wrapped;
  return std::max<std::int64_t>(std::min(wrapped, last), 0);
}

std::optional<std::int64_t> Replay::element_at(const Dims& position) const {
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
             Fate::inside) {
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
  const auto element = static_cast<std::int64_t>(wide);
  if (!deviation_.offset_type) return element;
  return static_cast<std::int64_t>(read_index(&element, *deviation_.offset_type).value);
}

// The indices are resolved once for each box of the window, whose parts outside the range are
// passed over whole. A step reaches no element twice, so the order within it is free.
template <class Visit>
void Replay::for_each_pair(std::int64_t begin, std::int64_t end, Visit visit) const {
  const Dims& shape = problem_.values.shape;
  if (shape.contains(0)) return;
  const Dims position_strides = row_major_strides(shape, DType::bytes1);
  const bool is_linear = !deviation_.offset_type && !deviation_.wraps_leading_axes;
  Axes outer = problem_.steps;
  std::vector<BoxAxis> box;
  for (const int axis : problem_.window) {
    if (shape[axis] == 1) continue;
    const int walked = problem_.walks[axis];
    const auto moves = [walked](const Component& c) { return c.target_axis == walked; };
    if (!is_linear || std::ranges::any_of(problem_.components, moves)) {
      outer.push_back(axis);
    } else {
      box.push_back({shape[axis], strides_[walked], position_strides[axis]});
    }
  }
  std::ranges::sort(box, std::greater{},
                    [](const BoxAxis& axis) { return std::abs(axis.element_stride); });
  for (std::size_t i = box.size(); i-- > 1;) {
    const std::int64_t span = (box[i].extent - 1) * box[i].element_stride;
    box[i - 1].least = box[i].least + std::min<std::int64_t>(span, 0);
    box[i - 1].most = box[i].most + std::max<std::int64_t>(span, 0);
  }

  Dims position = Dims::filled(shape.size(), 0);
  do {
    if (const auto element = element_at(position)) {
      std::int64_t number = 0;
      for (const int axis : outer) number += position[axis] * position_strides[axis];
      walk(box, *element, number, visit, begin, end);
    }
  } while (advance(position, outer, shape));
}

std::vector<std::int64_t> Replay::count(std::int64_t begin, std::int64_t end,
                                        std::int64_t width) const {
  if (width < 1 || end < begin) fail_value("there are no such runs of elements");
  std::vector<std::int64_t> counts(static_cast<std::size_t>(ceil_div(end - begin, width)));
  for_each_pair(begin, end, [&](std::int64_t element, std::int64_t) {
    ++counts[static_cast<std::size_t>((element - begin) / width)];
  });
  return counts;
}

Replay::Pairs Replay::pairs(std::int64_t begin, std::int64_t end) const {
  Pairs pairs;
  for_each_pair(begin, end, [&](std::int64_t element, std::int64_t position) {
    pairs.elements.push_back(element);
    pairs.positions.push_back(position);
  });
  return pairs;
}

std::vector<Int128> Replay::tuple_at(std::int64_t position) const {
  const Dims& shape = problem_.values.shape;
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
  const Feed* feed = problem_.feed.get();
  const View& values = feed != nullptr ? feed->gather.target : problem_.values;
  const Dims& shape = problem_.values.shape;
  const std::int64_t count = element_count(shape);
  const auto size = static_cast<std::size_t>(size_of(values.dtype));
  auto* bytes = static_cast<std::byte*>(to.data);
  std::vector<std::byte> weights(feed != nullptr && feed->weights ? positions.size() * size : 0);
  for (std::size_t i = 0; i < positions.size(); ++i) {
    if (positions[i] < 0 || positions[i] >= count) fail_index("there is no such update");
    Dims position = unravel(positions[i], shape);
    if (!weights.empty())
      std::memcpy(&weights[i * size], address_at(*feed->weights, position), size);
    const auto take_row = [&](int, std::int64_t row) { position[0] = row; };
    if (feed == nullptr || locate(TupleAt{feed->gather, position}, take_row) == Fate::inside) {
      std::memcpy(bytes + i * size, address_at(values, position), size);
    } else {
      std::memset(bytes + i * size, 0, size);
    }
  }
  if (weights.empty()) return;
  combine(to, to, View(weights.data(), to.dtype, to.shape), Op::mul, {}, request_.row->name);
}

void Replay::fold(const MutableView& values, const View& slots, const View& updates, Op op,
                  const Options& options, bool replace_stored_nan) const {
  Operator row{.name = request_.row->name, .quirks = request_.quirks};
  row.quirks.flat_bounds = false;
  row.quirks.replace_stored_nan = replace_stored_nan;
  Call({.row = &row,
        .out = values,
        .x = values,
        .indices = slots,
        .updates = updates,
        .op = op,
        .options = options})
      .run();
}

}  // namespace strew
