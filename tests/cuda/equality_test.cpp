#include <algorithm>
#include <mutex>
#include <random>
#include <set>

#include "backends/cuda/strategies/limits.hpp"
#include "base/formats.hpp"
#include "base/layout.hpp"
#include "harness.hpp"
#include "on_gpu.hpp"
#include "spec/op_table.hpp"

// The GPU gives the bits of the reference loop.

namespace strew::testing {
namespace {

// Pushes small calls onto the paths of large ones.
cuda::Limits shaken_limits(std::mt19937_64& random) {
  cuda::Limits limits;
  if (random() % 4 == 0) return limits;
  limits.use_atomics = random() % 2 == 0;
  if (random() % 2 == 0) limits.table_entries_per_step = limits.free_table_entries = 0;
  if (random() % 3 != 0) limits.block_steps = random() % 2 == 0 ? 0 : 100;
  if (random() % 2 == 0) limits.long_run = static_cast<std::int64_t>(8 + random() % 30);
  if (random() % 4 == 0) limits.largest_word = static_cast<std::int64_t>(random() % 200);
  return limits;
}

// Nothing where the request's index cannot be planned.
std::optional<Plan> plan_for(const Request& request) {
  const View& index = request.indices;
  const Dims& shape = request.omits_x ? request.out.shape : request.x.shape;
  if (!kIntegers.contains(index.dtype) || request.row->quirks.flat_bounds) return std::nullopt;
  if (request.row->form == Form::slices || request.row->form == Form::elements) {
    return Plan(index, shape[normalize_axis(request.axis, shape.size(), "x")], request.options);
  }
  if (request.row->form != Form::nd || index.shape.back() == 0) return std::nullopt;
  const auto* first = shape.begin() + request.batch_dims;
  return Plan::for_nd(index, {first, first + index.shape.back()}, request.options);
}

using Generator = Case (*)(std::uint64_t seed, std::int64_t elements);

Case edges_for_gpu(std::uint64_t seed, std::int64_t elements) {
  Case test = random_edges(seed, elements);
  Accumulator& accumulator = test.request.options.accumulator;
  if (accumulator == Accumulator::exact) accumulator = Accumulator::automatic;  // only for a CPU
  return test;
}

// Returns the strategy and the kernel, or nothing if the call is refused.
std::string compare_random_case(Generator generate, std::uint64_t seed, std::int64_t elements) {
  Case expected = generate(seed, elements);
  Case actual = generate(seed, elements);
  std::mt19937_64 random(~seed);
  OnGpu gpu(actual);
  cuda::Limits limits = shaken_limits(random);
  gpu.request.options.tuning.cuda_limits = &limits;
  if (random() % 4 == 0) gpu.request.options.scratch_limit = elements * (2 + random() % 8);
  // A large target would take too many passes.
  if (element_count(gpu.request.out.shape) <= elements) limits.least_scratch = 8 * elements;
  // Any forced strategy leaves heads, dots and gates to their stages.
  if (generate == edges_for_gpu && (seed % 5 == 0 || elements > 100'000))
    gpu.request.options.tuning.strategy = Strategy::sort;
  const bool has_status = random() % 4 == 0;
  if (has_status) gpu.use_status();
  gpu.request.out_is_disposable = gpu.request.out.data != gpu.request.x.data && random() % 2 == 0;

  expected.request.options.backend = Backend::reference;
  const auto refusal = run_or_refusal(expected.request);
  const bool has_ends = generate == edges_for_gpu;
  const bool is_planned = !refusal && random() % 3 < (has_ends ? 2 : 1);
  const auto plan = is_planned && !has_ends ? plan_for(gpu.request) : std::nullopt;
  if (plan) gpu.request.indices = *plan;
  std::vector<Plan> ends;
  if (is_planned && has_ends)
    ends = plan_ends(gpu.request, static_cast<PlannedEnds>(1 + random() % 5));
  std::string path;
  if (!refusal) {
    const Explanation explanation = Call(gpu.request).explain();
    path = concat(explanation.strategy, " ", explanation.kernel);
  }
  const std::string name = concat(path, ": ", describe(actual));
  const auto reported = run_or_refusal(gpu.request);
  if (has_status) {
    expect(!reported && gpu.status() == (refusal ? 1 : 0), "wrong status in " + name);
  } else {
    expect(reported == refusal, concat(reported.value_or("no refusal"), " in ", name));
  }
  if (refusal && gpu.request.out_is_disposable) return path;
  gpu.download();
  if (const auto found = difference(expected, actual)) expect(false, concat(*found, " in ", name));
  return path;
}

// Returns the strategy.
std::string compare(const std::function<Case()>& make, const cuda::Limits& limits = {},
                    bool planned = false) {
  Case expected = make();
  Case actual = make();
  OnGpu gpu(actual);
  gpu.request.options.tuning.cuda_limits = &limits;
  const auto plan = planned ? plan_for(gpu.request) : std::nullopt;
  if (plan) gpu.request.indices = *plan;
  Call call(gpu.request);
  call.run();
  gpu.download();
  expect_reference_bits(expected, actual);
  return std::string(call.explain().strategy);
}

void compare_on_paths(Generator generate, std::uint64_t count,
                      std::initializer_list<const char*> wanted) {
  std::mutex mutex;
  std::set<std::string> paths;
  for_seeds(count, [&](std::uint64_t seed) {
    const std::string path = compare_random_case(generate, seed, 300);
    const std::scoped_lock lock(mutex);
    paths.insert(path);
  });
  for (const char* path : wanted) {
    expect(paths.contains(path), concat("no case took the path '", path, "'"));
  }
}

const Test kSmall("small_random_requests_match_on_every_path", [] {
  compare_on_paths(
      random_case, 6000,
      {"", "direct apply", "atomic apply", "elect last_writer", "sort last_writer",
       "sort accumulate", "block_sort last_writer", "block_sort accumulate", "planned accumulate"});
});

const Test kCaches("random_paged_and_quantized_caches_match", [] {
  compare_on_paths(random_cache, 800,
                   {"", "direct apply", "elect last_writer", "block_sort last_writer"});
});

const Test kMessages("random_messages_match_on_every_path", [] {
  compare_on_paths(
      random_messages, 1500,
      {"", "sort last_writer", "sort accumulate", "block_sort last_writer", "block_sort accumulate",
       "planned last_writer", "planned accumulate", "carry accumulate"});
});

const Test kBitwise("random_bitwise_requests_match", [] {
  compare_on_paths(random_bitwise, 200,
                   {"sort accumulate", "block_sort accumulate", "planned accumulate"});
});

const Test kEdges("heads_dots_and_gates_match_in_their_kernels_and_their_stages", [] {
  compare_on_paths(edges_for_gpu, 900,
                   {"", " stages", "sort messages", "planned messages", "planned messages/paired",
                    "direct dots"});
  // In several chunks.
  for_seeds(kEmulated ? 3 : 100,
            [](std::uint64_t seed) { compare_random_case(edges_for_gpu, seed, 200'000); });
});

const Test kMoved("a_job_reads_every_address_anew_when_it_runs", [] {
  for_seeds(600, [](std::uint64_t seed) {
    const auto generate = seed % 4 == 0   ? random_messages
                          : seed % 9 == 0 ? random_bitwise
                                          : random_case;
    Case expected = generate(seed, 300);
    Case actual = generate(seed, 300);
    const OnGpu gpu(actual);
    if (run_or_refusal(expected.request) || !run_planned_elsewhere(gpu.request)) return;
    gpu.download();
    expect(!difference(expected, actual), describe(actual));
  });
});

const Test kLarge("large_random_requests_match", [] {
  for_seeds(kEmulated ? 120 : 480, [](std::uint64_t seed) {
    compare_random_case(seed % 6 == 5 ? random_messages : random_case, 1'000'000 + seed,
                        kEmulated ? 10'000 : 100'000);
  });
});

// Random layouts are seldom aligned enough for wide lanes, and their runs seldom fill many stages.
// Calls `check(rows, options, seed)` for every type and op, `rounds` times.
void for_dense_rows(std::uint64_t rounds,
                    const std::function<void(Rows, Options, std::uint64_t)>& check) {
  constexpr std::uint64_t kTypes = 14;
  constexpr std::uint64_t kOps = kScatterOpCount;
  for_seeds(kTypes * kOps * rounds, [&](std::uint64_t seed) {
    std::mt19937_64 random(seed);
    // 13 has no factor in common with the others, so a few seeds already cover many of both.
    const std::uint64_t pair = seed * 13 % (kTypes * kOps);
    const auto dtype = static_cast<DType>(static_cast<std::uint64_t>(DType::int8) + pair / kOps);
    const auto op = static_cast<Op>(1 + pair % kOps);
    if (!op_dtypes(op).contains(dtype)) return;
    constexpr std::int64_t kWidths[] = {1, 3, 8, 8, 24, 40};
    const Rows rows{dtype, op, 40, kWidths[random() % 6], kEmulated ? 1500 : 9000, 80};
    const bool include_self = op == Op::sub || op == Op::div || random() % 3 != 0;
    const auto accumulator = random() % 2 == 0 && !kIntegers.contains(dtype)
                                 ? parse<Accumulator>(name_of(wider(dtype)))
                                 : Accumulator::element;
    check(rows, {.accumulator = accumulator, .include_self = include_self}, seed);
  });
}

Case with_rules(Case test, const Options& rules) {
  test.request.options.include_self = rules.include_self;
  test.request.options.accumulator = rules.accumulator;
  test.request.options.scratch_limit = rules.scratch_limit;
  return test;
}

const Test kRows("dense_rows_match_for_every_type_and_op", [] {
  for_dense_rows(kEmulated ? 3 : 12, [](Rows rows, Options rules, std::uint64_t seed) {
    compare([&] { return with_rules(rows.make(seed), rules); }, {}, seed % 3 == 2);
  });
});

const Test kMessageRows("dense_rows_of_messages_match_for_every_type_and_op", [] {
  for_dense_rows(kEmulated ? 2 : 12, [](Rows rows, Options rules, std::uint64_t seed) {
    rows.sources = 30;
    const bool planned = seed % 3 == 2;
    const std::string strategy =
        compare([&] { return with_rules(rows.make(seed), rules); }, {}, planned);
    expect(planned == (strategy == "planned"), strategy);
  });
});

const Test kCarried("dense_rows_carry_their_running_values_between_slabs", [] {
  for_dense_rows(kEmulated ? 1 : 6, [](Rows rows, Options rules, std::uint64_t seed) {
    if (rows.op == Op::set || rows.op == Op::sub || rows.op == Op::div) rows.op = Op::mean;
    if (rows.op != Op::mean) rules.include_self = false;
    rows.sources = seed % 3 == 0 ? 30 : 0;
    rules.scratch_limit = 16 * rows.updates;
    const std::string strategy =
        compare([&] { return with_rules(rows.make(seed), rules); }, {.least_scratch = 0});
    expect(strategy == "carry", strategy);
  });
});

const Test kBlocks("batches_that_fill_several_sorting_blocks_match", [] {
  for_seeds(4, [](std::uint64_t seed) {
    const std::int64_t length = seed == 0 ? cuda::kBlockSortSteps : 700 * seed;
    compare([&] {
      Case test = Rows{.rows = 7, .width = length, .updates = 7}.make(seed);
      const MutableView index = add_tensor(test, DType::int32, {7, length});
      std::mt19937_64 random(seed);
      std::generate_n(static_cast<std::int32_t*>(index.data), 7 * length,
                      [&] { return random() % 3 == 0 ? 5 : random() % (length + 9); });
      test.request.row = &find_operator("scatter_elements");
      test.request.indices = index;
      test.request.axis = 1;
      test.request.options.bounds = Bounds::drop;
      return test;
    });
  });
});

// The GPU converts these with instructions of its own.
const Test kHalves("every_16_bit_float_is_rounded_as_on_the_cpu", [] {
  for_seeds(kEmulated ? 4 : 64, [](std::uint64_t seed) {
    compare([&] {
      const DType dtype = seed % 2 == 0 ? DType::float16 : DType::bfloat16;
      Case test = Rows{dtype, seed / 2 % 2 == 0 ? Op::add : Op::mul, 1, 1 << 16, 1}.make();
      auto* x = static_cast<std::uint16_t*>(test.request.out.data);
      auto* updates = static_cast<std::uint16_t*>(const_cast<void*>(test.request.updates.data));
      std::mt19937_64 random(seed);
      for (unsigned bits = 0; bits < 1 << 16; ++bits) {
        x[bits] = static_cast<std::uint16_t>(bits);
        // Partners of a like size make ties and cancellations.
        updates[bits] =
            static_cast<std::uint16_t>(bits ^ (random() & (seed < 32 ? 0x8FFF : 0xFFFF)));
      }
      return test;
    });
  });
});

const Test kUnalignedHalves("unaligned_16_bit_floats_are_stored_whole", [] {
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    for (const Op op : {Op::add, Op::sub, Op::mul, Op::div, Op::min, Op::max, Op::mean}) {
      compare([&] {
        Case test = Rows{dtype, op}.make();
        std::vector<std::byte>& x = test.buffers.front();
        x.insert(x.begin(), std::byte{1});
        test.request.x.data = test.request.out.data = &x[1];
        return test;
      });
    }
  }
});

// Tiles of several batches, and slabs cut to fit the cache. The reference loop would take too long,
// so the CPU back end stands in for it.
const Test kMillions("calls_with_millions_of_updates_match", [] {
  for_seeds(2, [](std::uint64_t seed) {
    const auto make = [&] {
      if (seed == 0) return Rows{DType::uint8, Op::set, 1'500'000, 3, 2'000'000}.make();
      Case test = Rows{DType::float64, Op::add, 5000, 8, 600'000, 10}.make();
      Request& request = test.request;
      request.x.strides = request.out.strides =
          column_major_strides(request.x.shape, DType::float64);
      request.updates.strides = column_major_strides(request.updates.shape, DType::float64);
      return test;
    };
    Case expected = make();
    Case actual = make();
    const OnGpu gpu(actual);
    Call(gpu.request).run();
    gpu.download();
    Call(expected.request).run();
    expect(!difference(expected, actual));
  });
});

const Test kSubnormals("subnormals_are_kept", [] {
  Case test = Rows{.rows = 1, .width = 1, .updates = 2}.make();
  write_at(test.request.out.data, 0x1p-149F);
  std::fill_n(static_cast<float*>(const_cast<void*>(test.request.updates.data)), 2, 0x1p-148F);
  const OnGpu gpu(test);
  Call(gpu.request).run();
  gpu.download();
  expect(read_as<std::uint32_t>(test.request.out.data) == 5);
});

}  // namespace
}  // namespace strew::testing
