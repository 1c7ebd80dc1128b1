#include "support/random_case.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <utility>

#include "backends/registry.hpp"
#include "base/fail.hpp"
#include "base/formats.hpp"
#include "base/layout.hpp"
#include "lowering/lower.hpp"
#include "spec/quantization.hpp"

namespace strew::testing {
namespace {

Axes all_axes(int rank) {
  Axes axes;
  for (int axis = 0; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

template <class Visit>
void for_each_element(const View& view, Visit visit) {
  if (view.shape.contains(0)) return;
  const Axes axes = all_axes(view.rank());
  Dims position = Dims::filled(view.rank(), 0);
  do {
    visit(const_cast<std::byte*>(address_at(view, position)), position);
  } while (advance(position, axes, view.shape));
}

// Calls `visit(address, Real{})` for an element that is a float, or for both parts of a complex
// one.
template <class Visit>
void for_each_real(std::byte* element, DType dtype, Visit visit) {
  if (dtype == DType::float16) visit(element, Half{});
  if (dtype == DType::bfloat16) visit(element, BFloat16{});
  if (dtype == DType::float32 || dtype == DType::complex64) visit(element, float{});
  if (dtype == DType::float64 || dtype == DType::complex128) visit(element, double{});
  if (dtype == DType::complex64) visit(element + 4, float{});
  if (dtype == DType::complex128) visit(element + 8, double{});
}

class Generator {
 public:
  Generator(std::uint64_t seed, std::int64_t elements, Case& test, bool exact = false)
      : random_(seed),
        elements_(elements),
        exact_(exact),
        divides_by_root_(seed % 13 < 4),
        test_(test),
        request_(test.request) {}

  void generate_bitwise() {
    bitwise_ = true;
    generate();
  }

  void generate() {
    gathers_ = !exact_ && !bitwise_ && chance(20);
    auto form = static_cast<Form>(between(1, 6));
    if ((exact_ || bitwise_) && form == Form::cache) form = Form::slices;  // which only sets
    choose_operator(form);
    choose_options();
    if (form == Form::slices) make_slices();
    if (form == Form::nd) make_nd();
    if (form == Form::elements) make_elements();
    if (form == Form::windows) make_windows();
    if (form == Form::cache) make_cache();
    if (form == Form::key) make_key();
    make_values(form);
  }

  void generate_cache() {
    gathers_ = chance(40);
    const bool is_scaled = chance(70);
    const Form form = is_scaled && chance(35) ? Form::cache : Form::paged;
    choose_operator(form);
    Operator& op_def = test_.row.front();
    op_def.zero_point_name = "zero_point";
    if (!is_scaled) op_def.op = Op::unset;  // as in a derivative
    choose_options();
    if (is_scaled) dtype_ = one_of(kCodeTypes);
    form == Form::cache ? make_cache() : make_paged();
    is_scaled ? make_scaled_values() : make_values(form);
  }

  void generate_messages() {
    request_.row = &test_.row.emplace_back(find_operator("gather_scatter"));
    choose_options();
    make_x(1);
    if (!in_place_) request_.out = allocate(request_.x.shape, dtype_, false);
    const Dims edges = step_shape(1, elements_apart_from({0}));
    request_.indices = indices_into(edges, 0);
    Dims shape = request_.x.shape;
    shape[0] = between(1, 100);
    request_.updates = in_place_ && chance(20) ? request_.x : View(values(shape, true));
    request_.source_index =
        indices(edges, [&](int) { return std::pair(request_.updates.shape[0], std::int64_t{1}); });
    if ((kIntegers | kFloats).contains(dtype_) && request_.op != Op::set && chance(70))
      request_.weights = values(edges, true);
  }

  void generate_edges() {
    const bool takes_dots = chance(35);
    const bool is_gated = chance(25);
    request_.row =
        &test_.row.emplace_back(find_operator(takes_dots ? "gather_dot" : "gather_scatter"));
    choose_edge_options(takes_dots, is_gated);
    Dims at_targets = choose_row();
    const std::int64_t most = std::max<std::int64_t>(elements_ / element_count(at_targets), 8);
    const std::int64_t edges = below(100) == 0 ? 0 : between(1, most);
    const auto nodes = [&] { return between(1, 2 + 2 * edges / one_of({1, 4, 4, 30})); };
    at_targets.insert(0, nodes());
    Dims at_sources = at_targets;
    if (chance(70)) at_sources[0] = nodes();
    make_ends(edges, at_sources[0], at_targets[0]);

    // The weights have the first so many axes of the messages.
    const int rank = at_targets.size();
    const auto weights_shape = [&](int axes) {
      Dims shape(at_targets.begin(), at_targets.begin() + axes);
      shape[0] = edges;
      while (!takes_dots && shape.size() < rank && chance(20)) shape.push_back(1);
      return shape;
    };
    const int shared = takes_dots ? rank - 1 : one_of({1, rank - 1, rank - 1, rank});
    const bool is_mixed = size_of(dtype_) == 2 && kFloats.contains(dtype_) && !is_gated;
    const auto dtype_or_float32 = [&] { return is_mixed && chance(50) ? DType::float32 : dtype_; };
    request_.updates = values(at_sources, true);
    if (takes_dots) {
      request_.weights = values_of(dtype_or_float32(), at_targets);
      const DType out = request_.weights->dtype == dtype_ ? dtype_or_float32() : DType::float32;
      request_.out = allocate(weights_shape(shared), out, false);
      if (chance(50)) swap_ends(at_sources, at_targets);
    } else {
      if (is_gated || chance(85)) {
        const Dims shape = weights_shape(shared);
        request_.weights = values_of(dtype_or_float32(), shape);
      }
      request_.out = allocate(at_targets, dtype_, false);
    }
    if (is_gated) make_gate(at_sources, at_targets, weights_shape(chance(70) ? shared : 1));
    if (chance(10)) overlap_out();
    Accumulator& accumulator = request_.options.accumulator;
    if (accumulator == Accumulator::element && is_mixed) accumulator = Accumulator::automatic;
  }

 private:
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(high - low + 1));
  }
  int below(int end) { return static_cast<int>(between(0, end - 1)); }
  bool chance(int percent) { return below(100) < percent; }

  template <class T>
  T one_of(std::initializer_list<T> items) {
    return items.begin()[below(static_cast<int>(items.size()))];
  }

  DType one_of(DTypeSet types) {
    for (;;) {
      const auto type = static_cast<DType>(between(1, static_cast<int>(DType::bytes16)));
      if (types.contains(type)) return type;
    }
  }

  template <class List>
  void shuffle(List& list) {
    for (int i = list.size() - 1; i > 0; --i) std::swap(list[i], list[below(i + 1)]);
  }

  // Extents whose product is at most about `most`.
  Dims shape_of(int rank, std::int64_t most) {
    Dims shape;
    for (int axis = 0; axis < rank; ++axis) {
      const double share =
          chance(50) || axis == rank - 1 ? 1 : static_cast<double>(between(0, 100)) / 100;
      const auto longest = static_cast<std::int64_t>(std::pow(static_cast<double>(most), share));
      shape.push_back(below(150) == 0 ? 0 : between(1, std::max<std::int64_t>(longest, 2)));
      most = std::max<std::int64_t>(most / std::max<std::int64_t>(shape.back(), 1), 1);
    }
    shuffle(shape);
    return shape;
  }

  MutableView allocate(const Dims& shape, DType dtype, bool may_repeat) {
    const bool plain = chance(plain_percent_);
    Axes order = all_axes(shape.size());
    if (!plain && chance(60)) shuffle(order);
    Dims strides = shape;
    std::int64_t span = size_of(dtype);
    std::int64_t origin = !plain && chance(15) ? between(1, 7) : 0;
    const std::int64_t padding = origin;
    for (int i = shape.size() - 1; i >= 0; --i) {
      const int axis = order[i];
      const std::int64_t extent = std::max<std::int64_t>(shape[axis], 1);
      if (!plain && may_repeat && chance(20)) {
        strides[axis] = 0;
        continue;
      }
      if (!plain && chance(25)) span += chance(20) ? 1 : size_of(dtype) * between(1, 2);
      strides[axis] = !plain && chance(20) ? -span : span;
      if (strides[axis] < 0) origin += span * (extent - 1);
      span *= extent;
    }
    auto& buffer = test_.buffers.emplace_back(span + padding);
    for (std::size_t i = 0; i < buffer.size(); i += 8) {
      const std::uint64_t bits = random_();
      std::memcpy(&buffer[i], &bits, std::min<std::size_t>(8, buffer.size() - i));
    }
    return {buffer.data() + origin, dtype, shape, strides};
  }

  // From all over the type's range, or else from a few numbers that cancel and make ties.
  double hard_term(double unit) {
    const bool is_double = dtype_ == DType::float64 || dtype_ == DType::complex128;
    const int most = is_double ? 1023 : dtype_ == DType::float16 ? 15 : 127;
    const int digits = is_double                   ? 53
                       : dtype_ == DType::float16  ? 11
                       : dtype_ == DType::bfloat16 ? 8
                                                   : 24;
    const int least = 2 - most - digits;
    if (!ties_) return std::ldexp(unit, static_cast<int>(between(least, most)));
    return chance(20) ? 0 : std::ldexp(1, one_of({least, -digits, 1 - digits, 0, 0, most}));
  }

  // Sums of these depend on their order, and products of them stay finite for a while.
  double real() {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    if (specials_ && chance(10)) {
      return one_of(
          {0.0, -0.0, kInfinity, -kInfinity, std::nan(""), 3e-7, 1e-40, -1e-310, 6e4, 3e38});
    }
    if (coarse_) return one_of({-1.0, -0.0, 0.0, 1.0, 2.0});
    const double unit = static_cast<double>(random_() >> 11U) * 0x1p-53;
    const bool is_hard = hard_percent_ > 0 && chance(hard_percent_);
    // Drawn apart, because compilers evaluate the two sides of a product in any order.
    const int sign = chance(50) ? 1 : -1;
    if (is_hard) return sign * hard_term(unit);
    const bool multiplies = request_.op == Op::mul || request_.op == Op::div;
    return sign * (multiplies ? 0.8 + 0.43 * unit : std::ldexp(unit, below(12) - 6));
  }

  MutableView values(const Dims& shape, bool may_repeat) {
    const MutableView view = allocate(shape, dtype_, may_repeat);
    if (request_.op == Op::set || gathers_) return view;
    for_each_element(without_repeats(view), [&](std::byte* element, const Dims&) {
      if (dtype_ == DType::boolean) *element = std::byte{chance(50)};
      if (kIntegers.contains(dtype_) && request_.op == Op::mul) *element |= std::byte{1};
      for_each_real(element, dtype_, [&]<class Real>(std::byte* part, Real) {
        write_at(part, convert<Real>(real()));
      });
    });
    return view;
  }

  MutableView values_of(DType dtype, const Dims& shape) {
    const DType own = std::exchange(dtype_, dtype);
    const MutableView view = values(shape, true);
    dtype_ = own;
    return view;
  }

  std::int64_t index_value(std::int64_t extent, std::int64_t window) {
    const std::int64_t last = std::max<std::int64_t>(extent - window, 0);
    if (below(1000) < odd_per_mille_) {
      if (chance(10))
        return one_of<std::int64_t>({INT64_MIN, INT64_MAX, (std::int64_t{1} << 32) + 1, INT32_MIN});
      return between(-2 * extent - 2, 2 * extent + 2);
    }
    if (counts_back_ && extent > 0 && chance(30)) return between(0, last) - extent;
    return chance(hot_percent_) ? last / 2 : between(0, last);
  }

  // `range(position)` gives the extent and the window of the axis that an entry addresses.
  template <class RangeAt>
  View indices(const Dims& shape, RangeAt range, int tuple_axis = kNoAxis) {
    const std::int64_t widest = *std::ranges::max_element(request_.x.shape);
    const DTypeSet fitting =
        kIntegers - (widest > 127 ? DTypeSet{DType::int8, DType::uint8} : DTypeSet{});
    const DType dtype =
        chance(50) ? DType::int64 : one_of(counts_back_ ? fitting - kUnsigned : fitting);
    const View view = allocate(shape, dtype, tuple_axis == kNoAxis);
    for_each_element(without_repeats(view), [&](std::byte* element, const Dims& position) {
      const auto [extent, window] =
          range(tuple_axis == kNoAxis ? 0 : static_cast<int>(position[tuple_axis]));
      const std::int64_t value = index_value(extent, window);
      std::memcpy(element, &value, static_cast<std::size_t>(size_of(dtype)));
    });
    return view;
  }

  View indices_into(const Dims& shape, int axis) {
    return indices(shape, [&](int) { return std::pair(request_.x.shape[axis], std::int64_t{1}); });
  }

  void choose_operator(Form form) {
    for (const Operator& op_def : operators()) {
      const bool matches =
          op_def.form == form && (op_def.direction == Direction::gather) == gathers_;
      if (matches && test_.row.empty()) test_.row.push_back(op_def);  // the native ones come first
    }
    Operator& op_def = test_.row.front();
    request_.row = &op_def;
    op_def.quirks.flat_bounds = form == Form::nd && chance(10);
    op_def.quirks.column_major_order = chance(10);
    op_def.quirks.replace_stored_nan = chance(20);
    op_def.quirks.mean_narrows_sum = chance(20);
    op_def.quirks.mean_omits_self_from_count = chance(20);
    op_def.quirks.mean_truncates = chance(20);
    op_def.quirks.mean_divides_by_root = divides_by_root_;
  }

  void choose_options() {
    Options& options = request_.options;
    const Op op = gathers_ || request_.row->op == Op::set ? Op::set
                  : chance(25)                            ? Op::add
                                                          : static_cast<Op>(between(1, 8));
    DTypeSet types = op == Op::set ? kAllTypes : op == Op::div ? kFloats | kComplex : kNumbers;
    if (op == Op::min || op == Op::max) types = types - kComplex;
    if (op != Op::sub && op != Op::div && op != Op::mean) types = types | DTypeSet{DType::boolean};
    dtype_ = one_of(chance(40) ? kFloats : types);
    request_.op = gathers_ ? Op::unset : op;
    options.include_self = op == Op::sub || op == Op::div || chance(75);
    options.nan = one_of({Nan::propagate, Nan::skip});
    if (dtype_ >= DType::bytes1) options.nan = Nan::propagate;  // which has no NaN to tell
    options.accumulator = one_of({Accumulator::automatic, Accumulator::element});
    if ((kFloats | kComplex).contains(dtype_) && chance(25))
      options.accumulator = parse<Accumulator>(name_of(wider(dtype_)));
    const std::uint64_t fill[] = {random_(), random_()};
    if (chance(50)) options.fill_value = Scalar(dtype_, fill);

    options.negative = static_cast<Negative>(between(1, 3));
    options.bounds = static_cast<Bounds>(between(1, 5));
    if (request_.row->quirks.flat_bounds) options.negative = Negative::out_of_range;
    counts_back_ = options.negative != Negative::out_of_range && chance(30);
    odd_per_mille_ = options.bounds == Bounds::error ? one_of({0, 0, 0, 3}) : one_of({0, 3, 300});
    hot_percent_ = one_of({0, 0, 50, 100});
    specials_ = chance(25);
    if (exact_) choose_exact_sum();
    if (bitwise_) choose_bitwise_op();
  }

  void choose_bitwise_op() {
    dtype_ = one_of(kIntegers | DTypeSet{DType::boolean});
    request_.op = one_of({Op::bit_and, Op::bit_or, Op::bit_xor});
    request_.options.accumulator = Accumulator::automatic;
    request_.options.fill_value = std::nullopt;
  }

  void choose_exact_sum() {
    Options& options = request_.options;
    dtype_ = one_of(kFloats | kComplex);
    request_.op = one_of({Op::add, Op::add, Op::sub, Op::mean});
    options.include_self = request_.op == Op::sub || chance(70);
    options.accumulator = Accumulator::exact;
    options.fill_value = std::nullopt;
    hard_percent_ = one_of({0, 1, 30, 100});
    ties_ = chance(50);
  }

  void choose_edge_options(bool takes_dots, bool is_gated) {
    using enum DType;
    choose_options();
    plain_percent_ = one_of({100, 100, 90, 50});
    coarse_ = chance(15);
    hot_percent_ = one_of({0, 0, 0, 50});
    if (request_.options.bounds == Bounds::error) odd_per_mille_ = one_of({0, 50});
    dtype_ = one_of({float32, float32, float64, float16, bfloat16});
    if (chance(is_gated ? 80 : 10))
      dtype_ = is_gated ? one_of({float32, float64}) : one_of(kIntegers);
    const Options drawn = request_.options;
    Options& options = request_.options = {.negative = drawn.negative, .bounds = drawn.bounds};
    request_.omits_x = true;
    request_.op = is_gated && !takes_dots && chance(30) ? Op::count : Op::add;
    if ((is_gated || !takes_dots) && chance(is_gated ? 40 : 10)) options.nan = Nan::skip;
    if (takes_dots || request_.op == Op::count) return;
    if (!is_gated) {
      request_.op = one_of({Op::add, Op::add, Op::add, Op::mean, Op::min, Op::max});
      if (chance(10)) request_.op = one_of({Op::set, Op::sub, Op::mul});
      options.include_self = request_.op == Op::sub || chance(70);
      options.include_zeros = options.include_self && chance(40);
    }
    if (!kFloats.contains(dtype_) || request_.op == Op::mul || chance(75)) return;
    options.accumulator = one_of(
        {Accumulator::element, Accumulator::exact, parse<Accumulator>(name_of(wider(dtype_)))});
  }

  // The extents of a node's row: its heads, and then the columns of each.
  Dims choose_row() {
    if (chance(35)) return {between(1, one_of({4, 20, 70, 300}))};
    const std::int64_t columns =
        chance(70) ? one_of({1, 2, 3, 4, 8, 8, 16, 16, 32}) : between(1, one_of({20, 80}));
    const std::int64_t heads = between(2, std::max<std::int64_t>(one_of({40, 300}) / columns, 3));
    return chance(10) ? Dims{2, ceil_div(heads, 2), columns} : Dims{heads, columns};
  }

  void make_ends(std::int64_t edges, std::int64_t sources, std::int64_t targets) {
    const auto make_end = [&](std::int64_t extent, int sorted_percent) {
      request_.x.shape = {extent};  // by which `indices` picks a type
      const View index = indices_into({edges}, 0);
      if (!chance(sorted_percent)) return index;
      std::int64_t row = 0;
      for_each_element(without_repeats(index), [&](std::byte* element, const Dims& position) {
        if (chance(50)) row = position[0] * extent / edges;
        std::memcpy(element, &row, static_cast<std::size_t>(size_of(index.dtype)));
      });
      return index;
    };
    request_.source_index = make_end(sources, 10);
    request_.indices = make_end(targets, 30);
    request_.x = {};
  }

  // So that either table of a dot product can be the wider one.
  void swap_ends(Dims& at_sources, Dims& at_targets) {
    std::swap(at_sources, at_targets);
    std::swap(request_.source_index, request_.indices);
    std::swap(request_.updates, request_.weights.value());
  }

  // Of so few values that many messages equal their extremes.
  void make_gate(const Dims& at_sources, const Dims& at_targets, const Dims& weights) {
    const bool is_reversed = request_.op != Op::count && chance(40);
    if (is_reversed) request_.mode = "reversed";
    coarse_ = true;
    test_.gate.emplace_back(values(is_reversed ? at_targets : at_sources, true));
    test_.gate.emplace_back(values(weights, true));
    if (chance(85)) test_.gate.emplace_back(values(is_reversed ? at_sources : at_targets, true));
    request_.gate = test_.gate;
  }

  void overlap_out() {
    const View& input = request_.weights && chance(40) ? *request_.weights : request_.updates;
    const MutableView& out = request_.out;
    if (is_dense(input) && byte_count(out) <= byte_count(input))
      request_.out = {const_cast<void*>(input.data), out.dtype, out.shape};
  }

  void make_x(int lowest_rank) {
    const auto rank = static_cast<int>(chance(5) ? 6 : between(lowest_rank, 3));
    const Dims shape = shape_of(rank, std::max<std::int64_t>(elements_ >> below(7), 2));
    in_place_ = !gathers_ && chance(60);
    const MutableView x = values(shape, !in_place_);
    request_.x = x;
    if (in_place_) request_.out = x;
  }

  // The shape of steps that fill the budget, when each has a window of these axes of x.
  Dims step_shape(int rank, std::int64_t window) {
    return shape_of(rank, elements_ / std::max<std::int64_t>(window, 1));
  }

  [[nodiscard]] std::int64_t elements_apart_from(const Axes& axes) const {
    Dims shape = request_.x.shape;
    for (const int axis : axes) shape[axis] = 1;
    return element_count(shape);
  }

  int choose_axis(int lowest) {
    const auto axis = static_cast<int>(between(lowest, request_.x.rank() - 1));
    request_.axis = chance(50) ? axis : axis - request_.x.rank();
    return axis;
  }

  void make_slices() {
    make_x(1);
    const int axis = choose_axis(0);
    request_.indices =
        indices_into(step_shape(one_of({0, 1, 1, 1, 2, 3}), elements_apart_from({axis})), axis);
  }

  void make_nd() {
    make_x(1);
    const Dims& x = request_.x.shape;
    const int batch = request_.batch_dims = chance(20) ? 1 : 0;
    const int depth =
        chance(5) ? 0 : static_cast<int>(between(std::min(1, x.size() - batch), x.size() - batch));
    Axes indexed;
    for (int c = 0; c < depth; ++c) indexed.push_back(batch + c);
    Dims shape = step_shape(one_of({0, 1, 1, 1, 2}), elements_apart_from(indexed));
    if (batch > 0) shape.insert(0, x[0]);
    shape.push_back(depth);
    request_.indices = indices(
        shape, [&](int c) { return std::pair(x[batch + c], std::int64_t{1}); }, shape.size() - 1);
  }

  void make_elements() {
    make_x(1);
    const int axis = choose_axis(0);
    Dims shape = request_.x.shape;
    for (std::int64_t& extent : shape)
      extent = extent > 0 && chance(20) ? between(1, extent) : extent;
    shape[axis] = step_shape(1, elements_apart_from({axis}))[0];
    request_.indices = indices_into(shape, axis);
  }

  void make_windows() {
    make_x(1);
    const Dims& x = request_.x.shape;
    ScatterDims& dims = request_.dims;
    Axes& map = dims.scatter_dims_to_operand_dims;
    Dims& sizes = request_.slice_sizes;
    int spanned = 0;
    for (int axis = 0; axis < x.size(); ++axis) {
      const int role = x[axis] == 0 ? 9 : below(10);
      if (role == 0) dims.input_batching_dims.push_back(axis);
      if (role > 0 && role < 4) dims.inserted_window_dims.push_back(axis);
      if (role > 0 && chance(70)) map.push_back(axis);
      sizes.push_back(role < 4 ? 1 : x[axis] == 0 || chance(30) ? x[axis] : between(1, x[axis]));
      spanned += role >= 4 ? 1 : 0;
    }
    shuffle(map);

    Dims shape = step_shape(
        one_of({0, 1, 1, 2}),
        element_count(sizes) * elements_apart_from(complement(dims.input_batching_dims)));
    Axes& partners = dims.scatter_indices_batching_dims;
    const auto insert_axis = [&](std::int64_t extent) {
      const int position = below(shape.size() + 1);
      shape.insert(position, extent);
      for (int& partner : partners) partner += partner >= position ? 1 : 0;
      return position;
    };
    for (const int axis : dims.input_batching_dims) partners.push_back(insert_axis(x[axis]));
    Axes axes = all_axes(shape.size() + spanned);
    shuffle(axes);
    dims.update_window_dims = Axes(axes.begin(), axes.begin() + spanned);
    std::ranges::sort(dims.update_window_dims);
    const bool implicit = map.size() == 1 && chance(50);
    dims.index_vector_dim = implicit ? shape.size() : insert_axis(map.size());
    request_.indices = indices(
        shape, [&](int c) { return std::pair(x[map[c]], sizes[map[c]]); },
        implicit ? kNoAxis : dims.index_vector_dim);
  }

  [[nodiscard]] Axes complement(const Axes& axes) const {
    Axes others;
    for (int axis = 0; axis < request_.x.rank(); ++axis) {
      if (!axes.contains(axis)) others.push_back(axis);
    }
    return others;
  }

  void make_cache() {
    make_x(2);
    const Dims& x = request_.x.shape;
    const int axis = choose_axis(1);
    const std::int64_t length = x[axis] == 0 ? 0 : chance(30) ? 1 : between(1, x[axis]);
    request_.slice_sizes = {length};
    const auto start = [&](int) { return std::pair(x[axis], length); };
    const int rank = below(3);
    if (rank == 0) request_.indices = indices({}, start);
    if (rank == 1)
      request_.indices = indices({between(std::min<std::int64_t>(x[0], 1), x[0])}, start);
    if (rank < 2) return;
    const std::int64_t rows = step_shape(1, length * elements_apart_from({0, axis}))[0];
    request_.indices = indices({rows, 2}, start, 1);
    // No policy covers the batch entries, so they are seldom odd.
    const auto size = static_cast<std::size_t>(size_of(request_.indices.dtype));
    for_each_element(select(request_.indices, 1, 0), [&](std::byte* element, const Dims&) {
      const std::int64_t entry =
          below(5000) == 0 ? -1 : between(0, std::max<std::int64_t>(x[0] - 1, 0));
      std::memcpy(element, &entry, size);
    });
  }

  void make_paged() {
    make_x(2);
    const Dims& x = request_.x.shape;
    const int axis = choose_axis(1);
    const Dims steps = step_shape(one_of({0, 1, 1, 1, 2}), elements_apart_from({0, axis}));
    request_.indices =
        indices(steps, [&](int) { return std::pair(x[0] * x[axis], std::int64_t{1}); });
  }

  void make_key() {
    make_x(1);
    const Dims& x = request_.x.shape;
    Axes indexed;
    for (int axis = 0; axis < x.size(); ++axis) {
      if (chance(50)) indexed.push_back(axis);
    }
    const Dims steps = step_shape(one_of({0, 1, 1, 2}), elements_apart_from(indexed));
    for (int axis = 0; axis < x.size(); ++axis) {
      if (chance(10)) test_.key.push_back({.kind = KeyPart::Kind::new_axis});
      Dims shape = steps;
      for (std::int64_t& extent : shape) extent = chance(15) ? 1 : extent;
      const auto bound = [&] {
        return chance(70) ? std::nullopt : std::optional(between(-x[axis] - 1, x[axis] + 1));
      };
      const auto start = bound();
      const auto stop = bound();
      const KeyPart slice = KeyPart::slice(start, stop, one_of<std::int64_t>({1, 1, 1, 2, -1, -3}));
      test_.key.push_back(indexed.contains(axis) ? KeyPart::take(indices_into(shape, axis))
                                                 : slice);
    }
    request_.key = test_.key;
  }

  [[nodiscard]] Dims values_shape() const {
    Operator gather = *request_.row;
    gather.direction = Direction::gather;
    Request mirror = request_;
    mirror.row = &gather;
    return result_shape(mirror);
  }

  template <class Draw>
  View reals_of(DType dtype, const Dims& shape, Draw draw) {
    const View view = allocate(shape, dtype, true);
    for_each_element(without_repeats(view), [&](std::byte* element, const Dims&) {
      for_each_real(element, dtype, [&]<class Real>(std::byte* part, Real) {
        write_at(part, convert<Real>(draw()));
      });
    });
    return view;
  }

  void make_scaled_values() {
    Options& options = request_.options;
    options = {.negative = options.negative, .bounds = options.bounds};
    const Dims shape = values_shape();
    const DType type = one_of(kFloats);
    if (gathers_) {
      request_.out = allocate(shape, type, false);
      const std::uint64_t fill = random_();
      if (chance(50)) options.fill_value = Scalar(type, &fill);
    } else {
      if (!in_place_) request_.out = allocate(request_.x.shape, dtype_, false);
      request_.updates = reals_of(type, shape, [&] { return real(); });
    }
    const auto factors = [&](auto draw) {
      Dims own(shape.end() - (chance(40) ? 0 : below(shape.size() + 1)), shape.end());
      for (std::int64_t& extent : own) extent = chance(40) ? 1 : extent;
      return reals_of(chance(70) ? DType::float32 : DType::bfloat16, own, draw);
    };
    request_.cache_scale = factors([&] { return one_of({0x1p-12, 0.013, 0.25, 1.0, 3.0, 900.0}); });
    if (!gathers_ && chance(30))
      request_.zero_point = factors([&] { return one_of({-3.0, 0.0, 0.5}); });
  }

  void make_values(Form form) {
    const Dims shape = values_shape();
    if (!in_place_) request_.out = allocate(gathers_ ? shape : request_.x.shape, dtype_, false);
    if (gathers_) return;
    const bool broadcasts =
        form != Form::windows && form != Form::cache && !shape.empty() && chance(10);
    request_.updates = values(broadcasts ? Dims(shape.begin() + 1, shape.end()) : shape, true);
    if (chance(5) && element_count(shape) > 0 &&
        element_count(shape) <= element_count(request_.x.shape) && is_dense(request_.out) &&
        request_.op == Op::set) {
      request_.updates =
          View(request_.out.data, dtype_, shape);  // an input that overlaps the output
    }
  }

  std::mt19937_64 random_;
  const std::int64_t elements_;
  const bool exact_;
  // Not drawn, since a draw would change every later one, and with them the digest.
  const bool divides_by_root_;
  Case& test_;
  Request& request_;
  DType dtype_ = DType::float32;
  bool bitwise_ = false;
  bool gathers_ = false;
  bool in_place_ = false;
  bool counts_back_ = false;
  bool specials_ = false;
  bool ties_ = false;
  bool coarse_ = false;
  int plain_percent_ = 50;
  int hard_percent_ = 0;
  int odd_per_mille_ = 0;
  int hot_percent_ = 0;
};

std::string describe(std::string_view name, const View& view) {
  return concat(", ", name, " ", view.dtype, view.shape, " strides ", view.strides);
}

}  // namespace

Case random_case(std::uint64_t seed, std::int64_t elements) {
  Case test;
  Generator(seed, elements, test).generate();
  return test;
}

Case random_cache(std::uint64_t seed, std::int64_t elements) {
  Case test;
  Generator(seed, elements, test).generate_cache();
  return test;
}

Case random_messages(std::uint64_t seed, std::int64_t elements) {
  Case test;
  Generator(seed, elements, test).generate_messages();
  return test;
}

Case random_edges(std::uint64_t seed, std::int64_t elements) {
  Case test;
  Generator(seed, elements, test).generate_edges();
  return test;
}

std::vector<Plan> plan_ends(Request& request, PlannedEnds ends) {
  View& from = request.source_index;
  View& to = request.indices;
  const std::int64_t sources = request.updates.shape[0];
  const std::int64_t targets =
      request.row->name == "gather_dot" ? request.weights.value().shape[0] : request.out.shape[0];
  const Options& options = request.options;
  try {
    const EdgePlans plans = [&]() -> EdgePlans {
      if (ends == PlannedEnds::pair) return Plan::for_edges(from, to, sources, targets, options);
      if (ends != PlannedEnds::reversed_pair)
        return {Plan(from, sources, options), Plan(to, targets, options)};
      const EdgePlans reversed = Plan::for_edges(to, from, targets, sources, options);
      return {reversed.targets, reversed.sources};
    }();
    if (ends != PlannedEnds::none && ends != PlannedEnds::targets) from = plans.sources;
    if (ends != PlannedEnds::none && ends != PlannedEnds::sources) to = plans.targets;
    return {plans.sources, plans.targets};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::index) throw;
    return {};
  }
}

Case random_bitwise(std::uint64_t seed, std::int64_t elements) {
  Case test;
  Generator(seed, elements, test).generate_bitwise();
  return test;
}

Case random_exact_sum(std::uint64_t seed, std::int64_t elements) {
  Case test;
  Generator generator(seed, elements, test, true);
  if (seed % 7 == 0) {
    generator.generate_messages();
  } else {
    generator.generate();
  }
  return test;
}

std::optional<std::string> run_or_refusal(const Request& request) {
  try {
    Call(request).run();
    return std::nullopt;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::index) throw;
    return error.what();
  }
}

bool run_planned_elsewhere(const Request& given) {
  Request request = given;
  Problem problem;
  lowering::validate_and_default(request);
  lowering::lower(request, problem);
  bool overlaps = false;
  problem.for_each_input([&](const View& input) { overlaps |= may_overlap(input, problem.out); });
  if (overlaps) return false;

  // Equal addresses stay equal. Each becomes aligned, and points to no memory.
  std::vector<const void*> real;
  problem.for_each_address([&](auto& address) {
    real.push_back(address);
    const auto number = 1 + (std::ranges::find(real, address) - real.begin());
    address = reinterpret_cast<void*>((number << 48U) + (1LL << 56U));
  });
  const DeviceBackend& backend = select_backend(request.x.device, request.options.backend);
  const auto job = backend.prepare(problem, request.options);
  auto next = real.begin();
  problem.for_each_address([&](auto& address) { address = const_cast<void*>(*next++); });

  void* stream = request.options.stream;
  const auto scratch = backend.keep(job->scratch_bytes(), request.x.device, stream);
  job->run({scratch->data(), stream}, false);
  scratch->note_use(stream);
  return true;
}

void unify_nans(const MutableView& view) {
  for_each_element(view, [&](std::byte* element, const Dims&) {
    for_each_real(element, view.dtype, []<class Real>(std::byte* part, Real) {
      if (std::isnan(convert<double>(read_as<Real>(part))))
        write_at(part, convert<Real>(std::nan("")));
    });
  });
}

void unify_nans(const Request& request) {
  if (request.weights || (request.op != Op::set && request.op != Op::unset))
    unify_nans(request.out);
}

std::optional<std::string> difference(Case& expected, Case& actual) {
  const auto same = [](const std::vector<std::byte>& a, const std::vector<std::byte>& b) {
    return std::memcmp(a.data(), b.data(), a.size()) == 0;
  };
  if (std::ranges::equal(expected.buffers, actual.buffers, same)) return std::nullopt;
  unify_nans(expected.request);
  unify_nans(actual.request);
  const auto [wanted, got] = std::ranges::mismatch(expected.buffers, actual.buffers, same);
  if (wanted == expected.buffers.end()) return std::nullopt;
  const auto [right, wrong] = std::ranges::mismatch(*wanted, *got);
  return concat("byte ", right - wanted->begin(), " of buffer ",
                std::distance(expected.buffers.begin(), wanted), " is ",
                std::to_integer<int>(*wrong), ", not ", std::to_integer<int>(*right));
}

std::string describe(const Case& test) {
  const Request& request = test.request;
  const Options& options = request.options;
  return concat(
      request.row->name, " ", request.op, " axis ", request.axis, describe("x", request.x),
      describe("out", request.out), describe("indices", request.indices),
      describe("updates", request.updates),
      request.weights ? describe("weights", *request.weights) : "",
      request.cache_scale ? describe("scale", *request.cache_scale) : "",
      request.gate.empty() ? "" : concat(", gate of ", request.gate.size(), " ", request.mode),
      ", ", options.negative, ", ", options.bounds, ", accumulator ", options.accumulator,
      ", include_self ", options.include_self, ", nan ", options.nan);
}

}  // namespace strew::testing
