#include <algorithm>
#include <atomic>
#include <cstring>
#include <limits>

#include "backends/cuda/strategies/limits.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "harness.hpp"
#include "on_gpu.hpp"
#include "ops/backward_op.hpp"
#include "runtime/passes.hpp"
#include "strew/dialects/jax.hpp"
#include "strew/dialects/tensorflow.hpp"
#include "strew/dialects/torch.hpp"
#include "strew/dialects/torch_scatter.hpp"

// The functions that are several steps give the CPU's bits and the CPU's errors.

namespace strew::testing {
namespace {

namespace ts = dialects::torch_scatter;

constexpr DType kFloatTypes[] = {DType::float16, DType::bfloat16, DType::float32, DType::float64};
constexpr DType kIntegerTypes[] = {DType::int32, DType::int64,  DType::int8,   DType::int16,
                                   DType::uint8, DType::uint16, DType::uint32, DType::uint64};

struct Tensors {
  View data;
  View ids;
  View pointers;
  /// They leave out no element.
  View whole_pointers;
  /// With a slice for each segment, and for each id.
  MutableView table;
  MutableView spread;
  MutableView positions;
  MutableView unique;
  Options options;
};

struct Scene {
  Case test;
  Tensors on_host;
};

struct Demands {
  bool floats = false;
  /// The ids are what torch_scatter takes.
  bool dialect = false;
  bool may_be_refused = true;
  /// A plan may stand for the ids.
  bool plans = false;
};

void set_element(const MutableView& dense, std::int64_t i, const Scalar& value) {
  const auto size = static_cast<std::size_t>(size_of(dense.dtype));
  std::memcpy(static_cast<std::byte*>(dense.data) + i * size, value.bytes.data(), size);
}

MutableView add_data(Case& test, DType dtype, const Dims& shape, std::mt19937_64& random) {
  MutableView data = add_values(test, dtype, shape, random);
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr double kSpecial[] = {0.0,   -0.0,      -kInfinity,
                                 -700,  -95,       30,
                                 1e-40, kInfinity, std::numeric_limits<double>::quiet_NaN()};
  for (std::int64_t i = 0; i < element_count(shape); ++i) {
    if (random() % 8 != 0) continue;
    // Ties are common, and NaNs rare enough to leave most segments alone.
    const double special = kSpecial[random() % (random() % 20 == 0 ? 9 : 7)];
    set_element(data, i, scalar_of(dtype, kFloats.contains(dtype) ? special : 127));
  }
  if (random() % 3 == 0) data.strides = column_major_strides(shape, dtype);
  if (random() % 4 == 0) {
    std::vector<std::byte>& bytes = test.buffers.back();
    bytes.insert(bytes.begin(), std::byte{});
    data.data = bytes.data() + 1;
  }
  return data;
}

Scene make_scene(std::uint64_t seed, const Demands& demands) {
  std::mt19937_64 random(seed);
  const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random() % end); };
  Scene scene;
  Case& test = scene.test;
  Tensors& t = scene.on_host;
  const DType dtype =
      demands.floats || below(2) == 0 ? kFloatTypes[below(4)] : kIntegerTypes[below(8)];
  const DType id_type = kIntegerTypes[below(demands.dialect ? 2 : 8)];
  const std::int64_t count = below(20) == 0 ? 0 : below(!kEmulated && below(4) == 0 ? 20'000 : 300);
  const std::int64_t segments = 1 + below(60);
  const std::int64_t width = below(30) == 0 ? 0 : 1 + below(3) * below(5) + below(2) * 3;
  const bool strays = demands.may_be_refused && below(demands.dialect ? 10 : 2) == 0;
  t.data = add_data(test, dtype, {count, width}, random);

  const MutableView ids = add_tensor(test, id_type, {count});
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t id = strays ? below(segments + 4) - 2 : below(segments);
    set_element(ids, i, scalar_of(id_type, static_cast<double>(id)));
  }
  t.ids = ids;
  std::vector<std::int64_t> cuts(segments + 1);
  std::ranges::generate(cuts, [&] { return below(count + 1); });
  std::ranges::sort(cuts);
  if (strays) cuts[below(segments + 1)] = below(count + 9) - 4;
  const MutableView pointers = add_tensor(test, kIntegerTypes[below(2)], {segments + 1});
  for (std::int64_t j = 0; j <= segments; ++j) set_element(pointers, j, Scalar(cuts[j]));
  t.pointers = pointers;
  cuts.front() = 0;
  cuts.back() = count;
  const MutableView whole =
      add_tensor(test, size_of(id_type) > 1 ? id_type : DType::int64, {segments + 1});
  for (std::int64_t j = 0; j <= segments; ++j) set_element(whole, j, Scalar(cuts[j]));
  t.whole_pointers = whole;

  t.table = add_data(test, dtype, {segments, width}, random);
  t.spread = add_data(test, dtype, {count, width}, random);
  t.positions = add_tensor(test, DType::int64, {segments, width});
  t.unique = add_tensor(test, id_type, {count});
  if (strays && !demands.dialect) {
    t.options.negative = static_cast<Negative>(below(4));
    t.options.bounds = static_cast<Bounds>(below(6));
  }
  test.request.row = &find_operator("scatter");
  test.request.op = Op::add;
  return scene;
}

Tensors moved(const OnGpu& gpu, const Tensors& t) {
  Options options = t.options;
  options.stream = gpu.stream.get();
  options.index_status = gpu.request.options.index_status;
  return {gpu.moved(t.data),           gpu.moved(t.ids),    gpu.moved(t.pointers),
          gpu.moved(t.whole_pointers), gpu.moved(t.table),  gpu.moved(t.spread),
          gpu.moved(t.positions),      gpu.moved(t.unique), options};
}

void expect_same(Scene& expected, Scene& actual) {
  // Each look makes the NaNs of one output equal.
  std::optional<std::string> found;
  for (const auto output : {&Tensors::table, &Tensors::spread}) {
    expected.test.request.out = expected.on_host.*output;
    actual.test.request.out = actual.on_host.*output;
    found = difference(expected.test, actual.test);
  }
  expect(!found, concat(found.value_or(""), " with data of ", actual.on_host.data.dtype));
}

// Returns a number that the host got, such as an extent.
using Function = std::function<std::int64_t(const Tensors&, std::uint64_t seed)>;

// The number, or else the error.
std::string outcome_of(const Function& function, const Tensors& tensors, std::uint64_t seed) {
  try {
    return concat(function(tensors, seed));
  } catch (const Error& error) {
    return concat("refused: ", error.what());
  }
}

// Calls `function` with the ids as they are, with a plan of them, or with one from offsets.
Function with_any_ids(const Function& function) {
  return [=](Tensors t, std::uint64_t seed) {
    const std::uint64_t choice = std::mt19937_64(~seed)() % 3;
    std::optional<Plan> plan;
    if (choice == 1) plan.emplace(t.ids, t.table.shape[0], t.options);
    if (choice == 2) plan = Plan::from_offsets(t.whole_pointers, t.options);
    if (plan) t.ids = *plan;
    return function(t, seed);
  };
}

// Pushes small calls onto the kernels of long runs, or leaves them to the ordinary stages.
Tensors shaken(Tensors t, std::uint64_t seed) {
  static constexpr cuda::Limits kEarlyLongRuns{.long_run = 12};
  const std::uint64_t choice = std::mt19937_64(seed + 1)() % 6;
  if (choice == 0) t.options.tuning.cuda_limits = &kEarlyLongRuns;
  if (choice == 1) t.options.tuning.strategy = Strategy::sort;
  return t;
}

void compare(const Demands& demands, const Function& given) {
  const Function function = demands.plans ? with_any_ids(given) : given;
  std::atomic<int> served = 0;
  std::atomic<int> refused = 0;
  for_seeds(kEmulated ? 150 : 600, [&](std::uint64_t seed) {
    Scene expected = make_scene(seed, demands);
    Scene actual = make_scene(seed, demands);
    const OnGpu gpu(actual.test);
    const std::string wanted = outcome_of(function, expected.on_host, seed);
    const std::string got = outcome_of(function, shaken(moved(gpu, actual.on_host), seed), seed);
    gpu.download();
    expect(got == wanted, concat(got, ", not ", wanted));
    expect_same(expected, actual);
    ++(wanted.starts_with("refused") ? refused : served);
  });
  expect(served > refused, concat(refused.load(), " cases were refused"));
}

std::optional<std::int64_t> segments_of(const Tensors& t, std::uint64_t seed) {
  // Without it, a stray unsigned id would call for billions.
  const bool looks_up =
      seed % 3 == 0 && (kSigned.contains(t.ids.dtype) || size_of(t.ids.dtype) == 1);
  return looks_up ? std::nullopt : std::optional(t.table.shape[0]);
}

std::int64_t normalize(const Tensors& t, std::uint64_t seed) {
  Options options = t.options;
  if (seed % 5 == 0) options.accumulator = Accumulator::element;
  if (seed % 7 < 2) options.nan = Nan::skip;
  const auto function = seed % 2 == 0 ? segment_softmax : segment_log_softmax;
  function(t.spread, t.data, t.ids, segments_of(t, seed), options);
  return 0;
}

std::int64_t find_extremes(const Tensors& t, std::uint64_t seed) {
  (seed % 2 == 0 ? segment_argmax : segment_argmin)(t.positions, t.data, t.ids, t.options);
  return 0;
}

ts::Output output_for(const Tensors& t, std::string_view reduce, std::uint64_t seed) {
  const bool has_arg = reduce == "min" || reduce == "max";
  return {t.table, seed % 3 == 0, has_arg ? std::optional(t.positions) : std::nullopt};
}

constexpr std::string_view kReductions[] = {"sum", "mean", "min", "max"};

std::int64_t reduce_by_index(const Tensors& t, std::uint64_t seed) {
  const std::string_view reduce = kReductions[seed % 4];
  if (seed / 4 % 2 == 0) {
    ts::scatter(output_for(t, reduce, seed), t.data, t.ids, 0, reduce, t.options);
  } else {
    ts::segment_coo(output_for(t, reduce, seed), t.data, t.ids, reduce, t.options);
  }
  return 0;
}

std::int64_t use_pointers(const Tensors& t, std::uint64_t seed) {
  if (seed % 5 == 4) {
    ts::gather_csr({t.spread, seed % 2 == 0}, t.table, t.pointers, t.options);
  } else {
    const std::string_view reduce = kReductions[seed % 5];
    ts::segment_csr(output_for(t, reduce, seed), t.data, t.pointers, reduce, t.options);
  }
  return 0;
}

const Test kSoftmax("segment_softmax_matches",
                    [] { compare({.floats = true, .plans = true}, normalize); });

const Test kArg("segment_argmax_and_argmin_match", [] { compare({.plans = true}, find_extremes); });

const Test kCounts("segment_counts_match", [] {
  compare({}, [](const Tensors& t, std::uint64_t seed) {
    if (seed % 2 == 0) return count_segments(t.ids, t.options);
    return dialects::jax::segment_shape(t.data, t.ids, std::nullopt, t.options)[0];
  });
});

const Test kCoalesce("segment_coalescing_matches", [] {
  compare({}, [](Tensors t, std::uint64_t seed) {
    const UniqueIds ids(t.ids, seed % 2 == 0 ? std::optional(t.table.shape[0]) : std::nullopt,
                        t.options);
    t.unique.shape[0] = t.spread.shape[0] = ids.size();
    coalesce(t.unique, t.spread, t.data, ids, t.options);
    return ids.size();
  });
});

const Test kConversion("segment_reductions_into_another_type_match", [] {
  compare({.plans = true}, [](const Tensors& t, std::uint64_t seed) {
    // The positions serve as any output of up to 8 bytes an element.
    constexpr DType kResults[] = {DType::int64,    DType::uint16,  DType::float16,  DType::float32,
                                  DType::bfloat16, DType::float64, DType::complex64};
    MutableView out = t.positions;
    const bool is_float = kFloats.contains(t.data.dtype);
    out.dtype = kResults[is_float ? 2 + seed % 5 : seed % 7];
    Options options = t.options;
    options.nan = Nan::skip;
    constexpr Op kToIntegers[] = {Op::mean, Op::add, Op::max, Op::min, Op::mul, Op::bit_or};
    const Op op = kIntegers.contains(out.dtype) ? kToIntegers[seed % 6] : Op::mean;
    // A request narrows the data, as Python's `dtype` does, where `segment_reduce` would refuse.
    Call({.row = &find_operator("segment_reduce"),
          .out = out,
          .indices = t.ids,
          .updates = t.data,
          .op = is_float ? Op::set : op,
          .omits_x = true,
          .options = options})
        .run();
    return 0;
  });
});

const Test kStatistics("segment_statistics_match", [] {
  compare({.plans = true}, [](const Tensors& t, std::uint64_t seed) {
    constexpr Op kOfFloats[] = {Op::var, Op::std, Op::logsumexp, Op::first};
    constexpr Op kOfAny[] = {Op::count, Op::argmin, Op::argmax};
    Options options = t.options;
    options.nan = seed % 5 < 2 ? Nan::skip : Nan::propagate;
    options.ddof = static_cast<std::int64_t>(seed % 7 / 4);
    const SegmentResult results[] = {
        {t.table, kFloats.contains(t.data.dtype) ? kOfFloats[seed % 4] : Op::first},
        {t.positions, kOfAny[seed % 3], Scalar(std::int64_t{-5})}};
    segment_reduce_many(std::span(results).first(seed % 11 < 4 ? 1 : 2), t.data, t.ids, options);
    return 0;
  });
});

// With data [rows, columns], the segments then run along the last axis.
void transpose(auto& view) {
  view.shape = {view.shape[1], view.shape[0]};
  view.strides = {view.strides[1], view.strides[0]};
}

const Test kTuples("segment_ops_match_alone_and_in_tuples_on_any_axis", [] {
  compare({.plans = true}, [](Tensors t, std::uint64_t seed) {
    constexpr Op kOfFloats[] = {Op::add, Op::mul,   Op::mean, Op::min,      Op::max,
                                Op::set, Op::first, Op::std,  Op::logsumexp};
    constexpr Op kOfIntegers[] = {Op::add, Op::mul,   Op::mean,    Op::min,    Op::max,
                                  Op::set, Op::first, Op::bit_and, Op::bit_xor};
    std::mt19937_64 random(seed);
    const bool is_float = kFloats.contains(t.data.dtype);
    const auto draw = [&] { return (is_float ? kOfFloats : kOfIntegers)[random() % 9]; };
    t.options.nan = random() % 2 == 0 ? Nan::skip : Nan::propagate;
    if (random() % 4 == 0) t.options.accumulator = Accumulator::element;
    // The first rows of `spread` take a second result, if it has enough.
    const bool is_tuple = random() % 2 == 0 && t.spread.shape[0] >= t.table.shape[0];
    t.spread.shape = t.table.shape;
    if (random() % 3 == 0) {
      t.options.segment_axis = 1;
      transpose(t.data);
      transpose(t.table);
      transpose(t.spread);
    }
    const SegmentResult results[] = {{t.table, draw()}, {t.spread, draw()}};
    segment_reduce_many(std::span(results).first(is_tuple ? 2 : 1), t.data, t.ids, t.options);
    return 0;
  });
});

const Test kIdAxes("segment_ids_of_several_axes_match", [] {
  compare({.floats = true}, [](Tensors t, std::uint64_t seed) {
    // Pairs of neighbours, or of rows that lie half the data apart, which are unevenly spaced.
    const std::int64_t half = t.ids.shape[0] / 2;
    const auto pair_up = [&](auto& view) {
      const std::int64_t stride = view.strides[0];
      view.shape[0] = 2;
      view.shape.insert(0, half);
      view.strides[0] = seed % 4 == 0 ? half * stride : stride;
      view.strides.insert(0, seed % 4 == 0 ? stride : 2 * stride);
    };
    pair_up(t.ids);
    pair_up(t.data);
    pair_up(t.spread);
    const SegmentResult results[] = {{t.table, Op::var}, {t.positions, Op::argmax}};
    segment_reduce_many(results, t.data, t.ids, t.options);
    segment_softmax(t.spread, t.data, t.ids, t.table.shape[0], t.options);
    return 0;
  });
});

// A gradient follows its forward call's rules with a gather, or with a scatter of another op.
const Test kBackward("segment_pointers_serve_backward_operations", [] {
  compare({.floats = true, .dialect = true}, [](const Tensors& t, std::uint64_t seed) {
    const bool gathers = seed % 2 == 0;
    const ops::BackwardOp backward(find_operator("torch_scatter.segment_csr"), Op::unset,
                                   t.data.shape, gathers ? Direction::gather : Direction::scatter);
    constexpr Op kOps[] = {Op::add, Op::max, Op::set};
    Call({.row = &backward,
          .out = gathers ? t.spread : t.table,
          .x = t.table,
          .indices = t.pointers,
          .updates = gathers ? View() : t.data,
          .op = gathers ? Op::unset : kOps[seed % 3],
          .options = t.options})
        .run();
    return 0;
  });
});

const Test kTimes("segment_extremes_of_times_match", [] {
  compare({.plans = true}, [](Tensors t, std::uint64_t seed) {
    // A float64's -0, which is common here, has the bits of NaT.
    if (size_of(t.data.dtype) != 8) return 0;
    constexpr Op kOps[] = {Op::min, Op::max, Op::first};
    t.data.dtype = t.positions.dtype = DType::time64;
    t.options.nan = seed % 2 == 0 ? Nan::skip : Nan::propagate;
    constexpr Op kToIntegers[] = {Op::argmin, Op::argmax, Op::count};
    if (seed % 5 < 3) t.positions.dtype = DType::int64;
    segment_reduce(t.positions, t.data, t.ids, (seed % 5 < 3 ? kToIntegers : kOps)[seed % 3],
                   t.options);
    return 0;
  });
});

const Test kOffsets("segment_plans_from_offsets_match", [] {
  compare({.may_be_refused = false}, [](const Tensors& t, std::uint64_t /*seed*/) {
    const Plan plan = Plan::from_offsets(t.whole_pointers, t.options);
    segment_reduce(t.table, t.data, plan, Op::first, t.options);
    return plan.size()[0];
  });
});

const Test kProducts("segment_products_of_messages_start_from_one", [] {
  compare({}, [](const Tensors& t, std::uint64_t /*seed*/) {
    gather_scatter(t.spread, t.table, t.ids, t.ids, Op::mul, std::nullopt, t.options);
    return 0;
  });
});

const Test kUnnamedRule("segment_calls_keep_their_rule_with_a_plan", [] {
  compare({}, [](const Tensors& t, std::uint64_t /*seed*/) {
    Options rules = t.options;
    rules.negative = Negative::unset;
    const Plan plan(t.ids, t.table.shape[0], rules);
    segment_reduce(t.table, t.data, plan, Op::add, t.options);
    return 0;
  });
});

const Test kRoots("segment_sums_over_square_roots_match", [] {
  compare({.floats = true, .dialect = true}, [](const Tensors& t, std::uint64_t /*seed*/) {
    dialects::tensorflow::unsorted_segment_sqrt_n(t.table, t.data, t.ids, t.options);
    return 0;
  });
});

const Test kDialect("segment_functions_of_torch_scatter_match", [] {
  compare({.dialect = true}, reduce_by_index);
  compare({.dialect = true}, use_pointers);
  compare({.floats = true, .dialect = true}, [](const Tensors& t, std::uint64_t seed) {
    if (seed % 2 == 0) {
      ts::scatter_softmax(t.spread, t.data, t.ids, 0, segments_of(t, seed), t.options);
    } else {
      ts::scatter_log_softmax(t.spread, t.data, t.ids, 0, 1e-3, segments_of(t, seed), t.options);
    }
    return 0;
  });
});

const Test kBatchedPointers("segment_pointers_may_differ_by_batch_entry", [] {
  compare({.dialect = true}, [](Tensors t, std::uint64_t /*seed*/) {
    // Column j of the data takes every pointer but the first j, and as many segments as all can.
    const std::int64_t lines = std::min(t.data.shape[1], t.table.shape[0]);
    const std::int64_t segments = t.table.shape[0] + 1 - std::max<std::int64_t>(lines, 1);
    const auto turn = [&](auto& view, std::int64_t length) {
      view.shape = {lines, length};
      view.strides = {view.strides[1], view.strides[0]};
    };
    turn(t.data, t.data.shape[0]);
    turn(t.table, segments);
    t.pointers.shape = {lines, segments + 1};
    t.pointers.strides = Dims::filled(2, t.pointers.strides[0]);
    ts::segment_csr({t.table}, t.data, t.pointers, "sum", t.options);
    return 0;
  });
});

// Softmax meets only a few of the arguments that these can take.
const Test kFormulas("segment_passes_match_on_random_bits", [] {
  constexpr std::int64_t kCount = kEmulated ? 2000 : 1 << 18;
  for_seeds(4 * 4 * 5, [](std::uint64_t seed) {
    const auto make = [&] {
      Scene scene = make_scene(0, {});
      std::mt19937_64 random(seed);
      const MutableView data = add_tensor(scene.test, kFloatTypes[seed % 4], {2, kCount});
      for (std::int64_t i = 0; i < 2 * kCount; ++i) {
        const double moderate = 1500 * 0x1p-64 * static_cast<double>(random()) - 760;
        set_element(data, i, i % 2 == 0 ? Scalar(random()) : scalar_of(data.dtype, moderate));
      }
      scene.on_host.data = data;
      scene.on_host.spread = add_tensor(scene.test, kFloatTypes[seed / 4 % 4], {kCount});
      return scene;
    };
    const auto run = [formula = seed / 16](const Tensors& t) {
      const View a = select(t.data, 0, 0);
      const View b = select(t.data, 0, 1);
      Program program("passes", a.device, t.options);
      if (formula == 0) cast(program, t.spread, a);
      if (formula == 1) subtract(program, t.spread, a, b, -0.0);
      if (formula == 2) divide(program, t.spread, a, b);
      if (formula == 3) compute(program, t.spread, Formula::exp, a);
      if (formula == 4) compute(program, t.spread, Formula::log, a);
      program.run();
    };
    Scene expected = make();
    Scene actual = make();
    const OnGpu gpu(actual.test);
    run(expected.on_host);
    run(moved(gpu, actual.on_host));
    gpu.download();
    expect_same(expected, actual);
  });
});

const Test kStatus("segment_functions_are_captured_and_checked_with_a_status_word", [] {
  const Function functions[] = {normalize, find_extremes, reduce_by_index, use_pointers};
  for (const Function& function : functions) {
    int refusals = 0;
    // None of these seeds has the number of segments looked up.
    for (std::uint64_t seed = 1; seed < 200; seed += 3) {
      const Demands demands{.floats = true, .dialect = true};
      Scene expected = make_scene(seed, demands);
      Scene actual = make_scene(seed, demands);
      const bool refused = outcome_of(function, expected.on_host, seed).starts_with("refused");
      OnGpu gpu(actual.test);
      gpu.use_status();
      const Graph graph(gpu.stream, [&] { function(moved(gpu, actual.on_host), seed); });
      graph.launch();
      gpu.download();
      expect(gpu.status() == (refused ? 1 : 0), concat("wrong status for seed ", seed));
      expect_same(expected, actual);
      refusals += refused ? 1 : 0;
    }
    expect(refusals > 0);
  }
});

// Runs a routine in exactly the memory that it asks for, unaligned and fenced.
void run_in_two_phases(Routine routine, void* stream) {
  constexpr std::size_t kFence = 257;
  const std::size_t size = routine.workspace_size();
  const std::vector<std::byte> before(size + 2 * kFence, std::byte{0x5A});
  std::vector<std::byte> after = before;
  const Stream copying;
  const Memory memory = gpu_memory(before.size());
  copying.upload(memory.get(), before.data(), before.size());
  const auto finish = [&] { succeed(cudaStreamSynchronize(static_cast<cudaStream_t>(stream))); };
  try {
    routine.run({memory.get() + kFence, size}, stream);
  } catch (const Error&) {
    finish();
    throw;
  }
  finish();
  copying.download(after.data(), memory.get(), after.size());
  std::fill_n(after.begin() + kFence, size, before[0]);
  expect(after == before, "a write fell outside the workspace");
}

// On the CPU the one-shot function, and on the GPU its routine.
const Test kRoutines("segment_routines_match_the_one_shot_functions", [] {
  compare({.floats = true, .dialect = true}, [](Tensors t, std::uint64_t seed) {
    const bool on_gpu = t.data.device == kGpu;
    // The second phase brings the stream.
    Options first = t.options;
    first.stream = nullptr;
    const auto either = [&](auto function, auto prepare, const auto&... arguments) {
      if (!on_gpu) return function(arguments..., t.options);
      run_in_two_phases(prepare(arguments..., first), t.options.stream);
    };
    const std::int64_t count = t.table.shape[0];
    const std::uint64_t choice = seed % 8;
    if (choice == 0)
      either(segment_reduce, prepare_segment_reduce, t.table, t.data, t.ids, Op::mean);
    if (choice == 1) either(segment_argmax, prepare_segment_argmax, t.positions, t.data, t.ids);
    if (choice == 2) either(segment_argmin, prepare_segment_argmin, t.positions, t.data, t.ids);
    if (choice == 3)
      either(segment_softmax, prepare_segment_softmax, t.spread, t.data, t.ids, count);
    if (choice == 4) {
      either(segment_log_softmax, prepare_segment_log_softmax, t.spread, t.spread, t.ids, count);
    }
    if (choice == 5) {
      const UniqueIds ids(t.ids, count, t.options);
      t.unique.shape[0] = t.spread.shape[0] = ids.size();
      either(coalesce, prepare_coalesce, t.unique, t.spread, t.data, ids);
    }
    if (choice == 6) {
      const auto scatter = [](const auto&... all) { dialects::torch::scatter(all...); };
      View index = t.ids;
      index.shape.push_back(t.table.shape[1]);
      index.strides.push_back(0);
      either(scatter, dialects::torch::prepare_scatter, t.table, t.table, 0, index, Scalar(0.3),
             "add");
    }
    if (choice == 7) {  // as JAX's handler runs it
      const auto prepare = [&](const Options& options) {
        return Call({.row = &find_operator("torch_scatter.scatter_softmax"),
                     .out = t.spread,
                     .x = t.data,
                     .indices = t.ids,
                     .size = count,
                     .options = options});
      };
      either([&](const Options& options) { prepare(options).run(); }, prepare);
    }
    return 0;
  });
});

const Test kWaits("segment_functions_that_must_wait_refuse_to_be_captured", [] {
  Scene scene = make_scene(1, {.may_be_refused = false});
  const OnGpu gpu(scene.test);
  const Tensors t = moved(gpu, scene.on_host);
  const auto error_in = [&](const std::function<void()>& body) {
    return error_from([&] { const Graph graph(gpu.stream, body); });
  };
  expect(mentions(error_in([&] { count_segments(t.ids, t.options); }), "number of segments"));
  expect(mentions(error_in([&] { UniqueIds(t.ids, 100, t.options); }), "distinct ids"));
});

}  // namespace
}  // namespace strew::testing
