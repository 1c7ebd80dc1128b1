#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <list>
#include <map>
#include <random>
#include <string>

#include "base/fail.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "spec/gathered_updates.hpp"
#include "strew/strew.hpp"
#include "support/odd_float_mode.hpp"
#include "support/random_case.hpp"
#include "support/scale.hpp"

// Each method of `backends/cpu/segments` against the reference loop.

namespace strew::testing {
namespace {

using Bytes = std::vector<std::byte>;

enum class Function : std::uint8_t { reduce, scatter, softmax, pointers, extreme_with_arg };

// Kernels that few cases would reach by chance: a mean of float32 rows, the extremes of float
// rows with their positions, a fold of single elements, the positions in long runs of those, and
// the loops for each narrow width.
enum class Focus : std::uint8_t {
  none,
  mean_of_rows,
  extremes_of_rows,
  singles,
  ranks_of_runs,
  narrow_rows
};

constexpr std::uint64_t kNarrowWidths = 15;
constexpr std::array kNarrowOps{Op::add, Op::mean, Op::max, Op::argmin};

// Data of shape [outer, steps, width] and its ids, with one call on them. It is all in `memory`.
class SegmentCase {
 public:
  SegmentCase(std::uint64_t seed, Focus focus) : random_(seed), focus_(focus) {
    function_ = pick({Function::reduce, Function::reduce, Function::reduce, Function::scatter,
                      Function::softmax, Function::pointers, Function::extreme_with_arg});
    width_ = pick<std::int64_t>({1, 1, 1, 1, 2, 3, 5, 8, 16, 17, 41, 67, 1030});
    if (focus != Focus::none) {
      function_ = pick({Function::reduce, Function::reduce, Function::scatter});
      width_ = focus == Focus::singles
                   ? 1
                   : pick<std::int64_t>({2, 3, 4, 7, 8, 12, 13, 32, 33, 50, 200, 1030});
    }
    if (focus == Focus::ranks_of_runs) {
      function_ = Function::reduce;
      width_ = 1;
    }
    if (focus == Focus::narrow_rows) {
      function_ = Function::reduce;
      width_ = 2 + static_cast<std::int64_t>(seed % kNarrowWidths);
      narrow_op_ = kNarrowOps[seed / kNarrowWidths % kNarrowOps.size()];
    }
    outer_ = function_ != Function::pointers && one_in(5) ? 3 : 1;
    steps_ =
        1 + below(pick<std::int64_t>({20, 600, 6000}) / std::min<std::int64_t>(width_, 200) + 4);
    segments_ =
        1 + below(std::max<std::int64_t>(2, 2 * steps_ / pick<std::int64_t>({1, 4, 30, 300})));
    if (focus == Focus::ranks_of_runs) segments_ = 1 + below(1 + steps_ / 24);
    draw_ids();
    draw_data();
    draw_requests();
  }

  std::list<Bytes> memory;
  std::vector<Request> requests;
  /// Those whose NaNs have been through arithmetic.
  std::vector<MutableView> computed;

 private:
  std::int64_t below(std::int64_t end) { return static_cast<std::int64_t>(random_() % end); }
  bool one_in(int count) { return below(count) == 0; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }
  [[nodiscard]] bool is_native() const { return function_ <= Function::softmax; }

  // Full of random bytes, and now and then with gaps, reversed or transposed.
  MutableView tensor(DType dtype, const Dims& shape) {
    MutableView view(nullptr, dtype, shape);
    const std::int64_t bytes = byte_count(view);
    Bytes& room = memory.emplace_back(2 * bytes);
    for (std::byte& byte : room) byte = static_cast<std::byte>(random_());
    view.data = room.data();
    const std::int64_t kind = below(12);
    if (kind == 0) view.strides = column_major_strides(shape, dtype);
    for (int axis = 0; axis < view.rank(); ++axis) {
      if (kind == 1 || (kind == 2 && axis + 1 < view.rank())) view.strides[axis] *= 2;
      if (kind == 3) view.strides[axis] *= -1;
    }
    if (kind == 3) view.data = room.data() + bytes - size_of(dtype);
    return view;
  }

  static void set(const MutableView& view, std::int64_t number, const Scalar& value) {
    std::memcpy(const_cast<std::byte*>(address_at(view, unravel(number, view.shape))),
                value.bytes.data(), static_cast<std::size_t>(size_of(view.dtype)));
  }

  MutableView index_of(const std::vector<std::int64_t>& numbers, DType dtype) {
    const MutableView index = tensor(dtype, {std::ssize(numbers)});
    for (std::int64_t i = 0; i < std::ssize(numbers); ++i) set(index, i, Scalar(numbers[i]));
    return index;
  }

  void draw_ids() {
    const DType dtype = is_native() && one_in(6) ? pick({DType::int16, DType::uint32})
                                                 : pick({DType::int32, DType::int64});
    std::vector<std::int64_t> ids(function_ == Function::pointers ? segments_ + 1 : steps_);
    const std::int64_t end = function_ == Function::pointers ? steps_ + 1 : segments_;
    const bool is_skewed = one_in(3);
    for (std::int64_t& id : ids) id = below(is_skewed && !one_in(4) ? 1 + end / 16 : end);
    if (function_ == Function::pointers || one_in(2)) std::ranges::sort(ids);
    // Now and then, one entry spoils the order or the range, or many do.
    for (std::int64_t odd = pick<std::int64_t>({0, 0, 0, 0, 1, 1, steps_ / 4}); odd > 0; --odd) {
      const std::int64_t far = std::int64_t{1} << 32U;
      ids[below(std::ssize(ids))] = pick<std::int64_t>({-1, -1, end, below(end), far, -far});
    }
    ids_ = index_of(ids, dtype);
    if (!is_native()) return;
    options_.negative = pick({Negative::unset, Negative::drop, Negative::from_end});
    options_.bounds = pick({Bounds::error, Bounds::drop, Bounds::drop, Bounds::clamp});
    if (!one_in(4)) return;
    try {
      ids_ = plan_.emplace(ids_, segments_, options_);
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::index) << error.what();
    }
  }

  void draw_data() {
    using enum DType;
    DType dtype = pick({float32, float32, float32, float64, float16, bfloat16});
    if (function_ != Function::softmax && one_in(3))
      dtype = pick({int8, uint8, int16, int32, uint32, int64, uint64});
    if (focus_ == Focus::mean_of_rows || focus_ == Focus::ranks_of_runs) dtype = float32;
    if (focus_ == Focus::extremes_of_rows) dtype = pick({float32, float32, float64});
    if (focus_ == Focus::narrow_rows) dtype = float32;
    const MutableView data = tensor(dtype, {outer_, steps_, width_});
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    const int rarity = pick({1, 3, 50, 1 << 30});
    const bool has_only_zeros = one_in(3);
    for (std::int64_t i = 0, count = element_count(data.shape); i < count; ++i) {
      if (!kFloats.contains(dtype)) {
        if (one_in(rarity))
          set(data, i, pick({lowest_of(dtype), highest_of(dtype), scalar_of(dtype, 0)}));
        continue;
      }
      double value =
          std::ldexp(static_cast<double>(below(2001) - 1000) / 7, -static_cast<int>(below(12)));
      if (one_in(rarity)) {
        value = has_only_zeros
                    ? pick({-0.0, -0.0, 0.0})
                    : pick({-0.0, 1.0, kInfinity, -kInfinity, std::nan(""), -std::nan("")});
      }
      set(data, i, scalar_of(dtype, value));
    }
    data_ = data;
  }

  MutableView table(DType dtype) { return tensor(dtype, {outer_, segments_, width_}); }

  Op draw_op(std::initializer_list<Op> any) {
    if (focus_ == Focus::none) return pick(any);
    if (focus_ == Focus::extremes_of_rows) {
      return function_ == Function::reduce ? pick({Op::min, Op::max, Op::argmin, Op::argmax})
                                           : pick({Op::min, Op::max});
    }
    if (focus_ == Focus::narrow_rows) return narrow_op_;
    if (focus_ == Focus::ranks_of_runs) return pick({Op::argmin, Op::argmax});
    return focus_ == Focus::singles ? pick({Op::add, Op::mul, Op::min, Op::max}) : Op::mean;
  }

  void draw_reduction() {
    using enum Op;
    const Op op = draw_op(
        {add, add, mul, min, max, mean, set, first, count, var, std, logsumexp, argmin, argmax});
    DType dtype = data_.dtype;
    const bool needs_floats = op == var || op == std || op == logsumexp || op == mean;
    if (!kFloats.contains(dtype) && (needs_floats || one_in(3)))
      dtype = needs_floats ? DType::float64 : DType::int64;
    if (one_in(10)) dtype = pick({DType::float32, DType::float64});
    if (op == count || op == argmin || op == argmax) dtype = DType::int64;
    Request request{.row = &find_operator("segment_reduce"),
                    .out = table(dtype),
                    .indices = ids_,
                    .updates = data_,
                    .op = op,
                    .axis = 1,
                    .omits_x = true,
                    .options = options_};
    if (one_in(3)) request.options.fill_value = scalar_of(dtype, 7);
    if ((op != set && op != first) || dtype != data_.dtype) computed.push_back(request.out);
    requests.push_back(request);
  }

  void draw_requests() {
    if (is_native() && function_ != Function::softmax && one_in(3)) options_.nan = Nan::skip;
    options_.ddof = below(2);
    if (function_ == Function::reduce) {
      for (int count = focus_ == Focus::none ? pick({1, 1, 2, 5}) : 1; count > 0; --count)
        draw_reduction();
      return;
    }
    Request request{.indices = ids_, .axis = 1, .options = options_};
    if (function_ == Function::scatter) {
      request.row = &find_operator("scatter");
      request.out = table(data_.dtype);
      request.x = one_in(2) ? request.out : table(data_.dtype);
      request.updates = data_;
      request.op = draw_op({Op::add, Op::mul, Op::min, Op::max, Op::mean});
      request.options.include_self = !one_in(3);
    } else if (function_ == Function::softmax) {
      request.row = &find_operator(pick({"segment_softmax", "segment_log_softmax"}));
      request.out = one_in(4) ? data_ : tensor(data_.dtype, data_.shape);
      request.x = data_;
      request.size = segments_;
      request.options.accumulator =
          pick({Accumulator::unset, Accumulator::element, Accumulator::exact});
    } else if (function_ == Function::pointers && one_in(3)) {
      request.row = &find_operator("torch_scatter.segment_csr/arg");
      request.out = tensor(data_.dtype, {segments_, width_});
      request.positions = tensor(DType::int64, {segments_, width_});
      request.x = select(data_, 0, 0);
      request.mode = pick({"min", "max"});
    } else if (function_ == Function::pointers) {
      request.row = &find_operator("torch_scatter.segment_csr");
      request.out = tensor(data_.dtype, {segments_, width_});
      request.updates = select(data_, 0, 0);
      request.mode = pick({"sum", "mean"});
      request.omits_x = true;
    } else {
      request.row = &find_operator("torch_scatter.scatter/arg");
      request.out = table(data_.dtype);
      request.positions = table(DType::int64);
      request.x = data_;
      request.mode = pick({"min", "max"});
      if (one_in(2)) request.initial = request.out;
    }
    computed.push_back(request.out);
    requests.push_back(request);
  }

  std::mt19937_64 random_;
  Focus focus_;
  Function function_;
  Op narrow_op_ = Op::unset;
  std::int64_t outer_;
  std::int64_t steps_;
  std::int64_t width_;
  std::int64_t segments_;
  Options options_;
  std::optional<Plan> plan_;
  View ids_;
  MutableView data_;
};

// Returns the message if an index is refused.
std::optional<std::string> run(const SegmentCase& test, int float_mode = 0) {
  try {
    const OddFloatMode mode(float_mode);
    Call(test.requests).run();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::index) << error.what();
    return error.what();
  }
  for (const MutableView& out : test.computed) unify_nans(out);
  return std::nullopt;
}

void restore(SegmentCase& test, const std::list<Bytes>& original) {
  auto bytes = original.begin();
  for (Bytes& room : test.memory) std::ranges::copy(*bytes++, room.begin());
}

std::string first_difference(const SegmentCase& test, const std::list<Bytes>& expected) {
  const auto [actual, wanted] = std::ranges::mismatch(test.memory, expected);
  const Request& request = test.requests[0];
  const View& data = request.updates.rank() > 0 ? request.updates : request.x;
  return concat(" of ", data.dtype, data.shape, " into ", request.out.dtype, request.out.shape,
                ": byte ", std::ranges::mismatch(*actual, *wanted).in1 - actual->begin(),
                " of tensor ", std::distance(test.memory.begin(), actual), " differs");
}

Focus focus_of(std::uint64_t seed) {
  if (seed % 13 == 5) return Focus::extremes_of_rows;
  if (seed % 31 == 7) return Focus::ranks_of_runs;
  if (seed % 7 != 6) return Focus::none;
  return seed % 4 < 2 ? Focus::singles : Focus::mean_of_rows;
}

// Counts the paths that the case took in `seen`.
void check_every_method(std::uint64_t seed, Focus focus, std::map<std::string, int>& seen) {
  SegmentCase test(seed, focus);
  const std::list<Bytes> original = test.memory;
  for (Request& request : test.requests) request.options.backend = Backend::reference;
  const auto refusal = run(test);
  const std::list<Bytes> expected = test.memory;
  ++seen[refusal ? "refused" : "accepted"];

  for (const Isa isa : available_isas()) {
    for (const int threads : {1, 2, 3}) {
      for (const Strategy strategy : {Strategy::unset, Strategy::tables, Strategy::runs}) {
        const std::size_t limit = seed % 5 == 1 ? 400 << 10 : kDefaultScratchLimit;
        for (Request& request : test.requests) {
          request.options.backend = Backend::unset;
          request.options.threads = threads;
          request.options.scratch_limit = limit;
          request.out_is_disposable = !refusal && seed % 2 == 0;
          request.options.tuning = {.isa = isa,
                                    .strategy = strategy,
                                    .eager_threads = true,
                                    .cache_bytes = seed % 3 == 1 ? 2048 : 0};
        }
        const std::string context =
            concat("seed ", seed, ", ", isa, ", ", threads, " threads, strategy ", strategy, ": ",
                   test.requests[0].row->name, " ", test.requests[0].op);
        restore(test, original);
        ASSERT_EQ(run(test, static_cast<int>(seed % OddFloatMode::kCount)), refusal) << context;
        ASSERT_TRUE(test.memory == expected) << context << first_difference(test, expected);
        if (refusal) continue;
        restore(test, original);
        const Explanation explanation = Call(test.requests).explain();
        ++seen[concat(explanation.kernel, " ", isa, explanation.threads > 1 ? " threaded" : "")];
      }
    }
  }
}

TEST(SegmentProperty, EveryNarrowWidthGivesTheReferenceBits) {
  std::map<std::string, int> seen;
  const auto rounds = static_cast<std::uint64_t>(std::ceil(4 * test_scale()));
  for (std::uint64_t seed = 0; seed < rounds * kNarrowWidths * kNarrowOps.size(); ++seed)
    ASSERT_NO_FATAL_FAILURE(check_every_method(seed, Focus::narrow_rows, seen));
  EXPECT_GT(seen["accepted"], 2 * seen["refused"]);
}

TEST(SegmentProperty, EveryMethodGivesTheReferenceBits) {
  std::map<std::string, int> seen;
  for (std::uint64_t seed = 0; seed < static_cast<std::uint64_t>(1500 * test_scale()); ++seed)
    ASSERT_NO_FATAL_FAILURE(check_every_method(seed, focus_of(seed), seen));

  const int enough = test_scale() < 1 ? 1 : 10;
  EXPECT_GE(seen["refused"], enough);
  for (const Isa isa : available_isas()) {
    for (const char* method :
         {"offsets", "planned", "sorted", "stretches", "sort", "windows", "shares", "scan"}) {
      const std::string path = concat("terms/", method, " ", isa, " threaded");
      EXPECT_GE(seen[path], enough) << path;
    }
  }
}

}  // namespace
}  // namespace strew::testing
