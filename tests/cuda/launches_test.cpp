#include <algorithm>

#include "emulator.hpp"
#include "harness.hpp"
#include "on_gpu.hpp"
#include "strew/strew.hpp"

// What the host asks of the GPU, which only the emulator can see.

namespace strew::testing {
namespace {

// The launches are captured and never run, so the tensors may be large and have no memory.
template <class Prepared>
emulator::Log log_of_run(Prepared&& call) {
  const Stream stream;
  const Memory workspace = gpu_memory(call.workspace_size());
  emulator::log() = {};
  const Graph graph(stream,
                    [&] { call.run({workspace.get(), call.workspace_size()}, stream.get()); });
  return emulator::log();
}

emulator::Log log_of(const Request& request) { return log_of_run(Call(request)); }

MutableView tensor(std::uintptr_t number, DType dtype, const Dims& shape) {
  return {reinterpret_cast<void*>(number << 40U), dtype, shape, row_major_strides(shape, dtype),
          kGpu};
}

Request request_of(std::string_view name, Op op, const Dims& x, const Dims& index,
                   const Dims& values) {
  Request request{.row = &find_operator(name), .op = op, .options = {.bounds = Bounds::drop}};
  request.x = request.out = tensor(1, DType::float32, x);
  request.indices = tensor(2, DType::int64, index);
  request.updates = tensor(3, DType::float32, values);
  if (request.row->direction == Direction::gather) request.out = tensor(3, DType::float32, values);
  return request;
}

// The emulator ends the program if only some of a block's threads reach a barrier.
const Test kLateRefusal("a_block_stays_together_when_another_stream_sets_the_status_word", [] {
  for (const Rows& rows : {Rows{.op = Op::set}, Rows{.updates = 2000, .hot_percent = 60}}) {
    Case test = rows.make();
    OnGpu gpu(test);
    gpu.use_status();
    std::int32_t* word = gpu.request.options.index_status;
    int blocks = 0;
    emulator::between_threads = [&] {
      ++blocks;
      *word = 1;
    };
    emulator::between_blocks = [&] { *word = 0; };
    Call(gpu.request).run();
    gpu.download();
    emulator::between_threads = emulator::between_blocks = nullptr;
    expect(blocks > 1);
  }
});

std::int32_t status_word = 0;

// Every form, with work in proportion to `n`.
std::vector<Request> requests_of_size(std::int64_t n, Op op, KeyPart& key) {
  std::vector<Request> requests = {
      request_of("scatter", op, {n}, {n}, {n}),
      request_of("scatter", op, {n, 16}, {n}, {n, 16}),
      request_of("scatter_nd", op, {n, 4, 3}, {n, 2}, {n, 3}),
      request_of("scatter_elements", op, {n, 4}, {n, 4}, {n, 4}),
      request_of("update_cache", Op::set, {4, n, 8}, {4}, {4, n / 2, 8}),
      request_of("update_cache", Op::set, {4, n, 8}, {4, 2}, {4, n / 2, 8}),
      request_of("gather", op, {n, 4}, {n}, {n, 4}),
  };
  // Windows that overlap in part: many short ones, and two long ones.
  for (const auto& [count, length] : {std::pair<std::int64_t, std::int64_t>{n, 5}, {2, n}}) {
    requests.push_back(request_of("scatter_windows", op, {2 * n}, {count, 1}, {count, length}));
    ScatterDims& dims = requests.back().dims;
    dims.update_window_dims = {1};
    dims.scatter_dims_to_operand_dims = {0};
    dims.index_vector_dim = 1;
  }
  requests.push_back(request_of("at", op, {n, 4}, {n}, {n, 4}));
  key = KeyPart::take(requests.back().indices);
  requests.back().key = {&key, 1};
  requests.push_back(request_of("gather_scatter", op, {n, 16}, {n}, {n, 16}));
  requests.back().source_index = tensor(4, DType::int64, {n});
  requests.back().weights = tensor(5, DType::float32, {n});
  for (Request& request : requests) request.axis = request.row->form == Form::cache ? 1 : 0;
  // No policy covers a cache's batch entries.
  requests[5].options.index_status = &status_word;
  return requests;
}

// Each function that has a `Routine`, but for `coalesce`, which needs real ids.
std::vector<Routine> routines_of_size(std::int64_t n, const Options& options) {
  const MutableView table = tensor(1, DType::float32, {n / 2, 4});
  const MutableView positions = tensor(1, DType::int64, {n / 2, 4});
  const MutableView spread = tensor(1, DType::float32, {n, 4});
  const View ids = tensor(2, DType::int64, {n});
  const View data = tensor(3, DType::float32, {n, 4});
  // PyTorch has no policy but to refuse.
  const Options checked{.stream = options.stream, .index_status = &status_word};
  Routine routines[] = {
      prepare_segment_reduce(table, data, ids, Op::add, options),
      prepare_segment_reduce(table, data, ids, Op::mean, options),
      prepare_segment_argmax(positions, data, ids, options),
      prepare_segment_argmin(positions, data, ids, options),
      prepare_segment_softmax(spread, data, ids, n / 2, options),
      prepare_segment_log_softmax(spread, data, ids, n / 2, options),
      dialects::torch::prepare_scatter(table, table, 0, tensor(2, DType::int64, {n, 4}),
                                       Scalar(2.0), "add", checked)};
  return {std::move_iterator(std::begin(routines)), std::move_iterator(std::end(routines))};
}

// Launch by launch. The first `constants` that have one block may stay so: each fills one element.
void expect_growth(const emulator::Log& small, const emulator::Log& large, int constants,
                   const std::string& what) {
  expect(small.grids.size() == large.grids.size() && std::ssize(small.grids) > constants,
         concat(what, " has ", small.grids.size(), " and ", large.grids.size(), " launches"));
  for (std::size_t i = 0; i < small.grids.size(); ++i) {
    if (large.grids[i] == 1 && constants-- > 0) continue;
    expect(large.grids[i] >= 4 * small.grids[i],
           concat(what, ", launch ", i, ": ", small.grids[i], " to ", large.grids[i]));
  }
}

// Every id twice, in real memory.
class PairedIds {
 public:
  explicit PairedIds(std::int64_t n) : memory_(gpu_memory(n * sizeof(std::int64_t))), n_(n) {
    std::vector<std::int64_t> ids(n);
    for (std::int64_t i = 0; i < n; ++i) ids[i] = i % (n / 2);
    Stream().upload(memory_.get(), ids.data(), n * sizeof(std::int64_t));
  }

  [[nodiscard]] View view() const { return {memory_.get(), DType::int64, {n_}, {8}, kGpu}; }

 private:
  Memory memory_;
  std::int64_t n_;
};

const Test kSegmentGrowth("every_grid_grows_with_the_work_in_the_segment_functions", [] {
  std::vector<Routine> small = routines_of_size(1 << 13, {.bounds = Bounds::drop});
  std::vector<Routine> large = routines_of_size(1 << 16, {.bounds = Bounds::drop});
  const int constants[] = {1, 1, 0, 0, 1, 2, 1};
  for (std::size_t i = 0; i < small.size(); ++i) {
    expect_growth(log_of_run(small[i]), log_of_run(large[i]), constants[i], concat("routine ", i));
  }
});

const Test kKeptGrowth("plans_and_distinct_ids_give_growing_grids_and_need_no_allocation", [] {
  const auto logs_of_size = [](std::int64_t n) {
    const PairedIds ids(n);
    const Plan plan(ids.view(), n / 2, {.bounds = Bounds::drop});
    std::vector<emulator::Log> logs;
    for (const std::string_view name : {"scatter", "gather_scatter"}) {
      Request request = request_of(name, Op::add, {n / 2, 16}, {n}, {n, 16});
      request.indices = plan;
      request.source_index = ids.view();
      expect(Call(request).explain().strategy == "planned");
      logs.push_back(log_of(request));
    }
    const UniqueIds distinct(ids.view());
    logs.push_back(log_of_run(prepare_coalesce(tensor(1, DType::int64, {n / 2}),
                                               tensor(2, DType::float32, {n / 2, 16}),
                                               tensor(3, DType::float32, {n, 16}), distinct)));
    return logs;
  };
  const std::vector<emulator::Log> small = logs_of_size(1 << 13);
  const std::vector<emulator::Log> large = logs_of_size(1 << 16);
  for (std::size_t i = 0; i < small.size(); ++i) {
    expect_growth(small[i], large[i], 0, concat("call ", i));
    expect(large[i].waits == 0 && large[i].allocations == 0);
  }
});

const Test kSingleLaunch("planned_statistics_messages_and_dots_have_one_kernel_each", [] {
  constexpr std::int64_t kEdges = 1 << 10;
  constexpr std::int64_t kNodes = kEdges / 2;
  const PairedIds ids(kEdges);
  const EdgePlans plans = Plan::for_edges(ids.view(), ids.view(), kNodes, kNodes);
  const MutableView out = tensor(1, DType::float32, {kNodes, 16});
  const View rows = tensor(2, DType::float32, {kNodes, 16});
  const Request messages{.row = &find_operator("gather_scatter"),
                         .out = out,
                         .indices = plans.targets,
                         .updates = rows,
                         .op = Op::add,
                         .source_index = plans.sources,
                         .weights = tensor(3, DType::float32, {kEdges}),
                         .omits_x = true};
  Request dots = messages;
  dots.row = &find_operator("gather_dot");
  dots.out = tensor(3, DType::float32, {kEdges});
  dots.weights = rows;
  // A thread for every four columns of a target, and four for each product, after a constant.
  expect(log_of(messages).grids == std::vector<unsigned>{kNodes * 4 / 256});
  expect(log_of(dots).grids == std::vector<unsigned>{1, kEdges * 4 / 256});
  const View data = tensor(2, DType::float32, {kEdges, 16});
  expect(log_of_run(prepare_segment_reduce(out, data, plans.targets, Op::var)).grids.size() == 1);
});

const Test kQuietRoutines("a_prepared_segment_function_neither_waits_nor_allocates", [] {
  for (const Bounds bounds : {Bounds::error, Bounds::drop, Bounds::clamp, Bounds::periodic}) {
    emulator::log() = {};
    std::vector<Routine> routines = routines_of_size(
        1 << 13,
        {.bounds = bounds, .index_status = bounds == Bounds::error ? &status_word : nullptr});
    const emulator::Log preparing = emulator::log();
    expect(preparing.grids.empty() && preparing.waits == 0 && preparing.allocations == 0);
    for (Routine& routine : routines) {
      const emulator::Log log = log_of_run(routine);
      expect(!log.grids.empty() && log.waits == 0 && log.allocations == 0);
    }
  }
});

const Test kGrowth("every_grid_grows_with_the_work_in_every_form", [] {
  for (const Op op : {Op::add, Op::set}) {
    KeyPart keys[2];
    const std::vector<Request> small = requests_of_size(1 << 13, op, keys[0]);
    const std::vector<Request> large = requests_of_size(1 << 16, op, keys[1]);
    for (std::size_t i = 0; i < small.size(); ++i) {
      const std::vector<unsigned> before = log_of(small[i]).grids;
      const std::vector<unsigned> after = log_of(large[i]).grids;
      expect(!before.empty() && std::ranges::min(after) >= 4 * std::ranges::min(before) &&
                 std::ranges::max(after) >= 4 * std::ranges::max(before),
             concat("request ", i, " with ", op));
    }
  }
});

const Test kQuiet("a_call_that_cannot_raise_neither_waits_nor_allocates", [] {
  KeyPart key;
  for (const Op op : {Op::add, Op::set}) {
    for (Request request : requests_of_size(1 << 13, op, key)) {
      for (const Bounds bounds : {Bounds::error, Bounds::drop, Bounds::clamp, Bounds::periodic}) {
        request.options.bounds = bounds;
        if (request.indices.rank() != 2 || request.row->form != Form::cache) {
          request.options.index_status = bounds == Bounds::error ? &status_word : nullptr;
        }
        const emulator::Log log = log_of(request);
        expect(log.waits == 0 && log.allocations == 0, std::string(request.row->name));
      }
    }
  }
});

const Test kFewLaunches("small_calls_take_few_launches", [] {
  Request decode = request_of("update_cache", Op::set, {8, 32, 1024, 128}, {8}, {8, 32, 1, 128});
  decode.axis = -2;
  expect(log_of(decode).grids.size() == 1 && Call(decode).workspace_size() == 0);
  expect(log_of(request_of("scatter", Op::add, {1 << 30}, {100}, {100})).grids ==
         std::vector<unsigned>{1, 1});
});

const Test kCheckedDecode("a_checked_cache_update_is_one_launch", [] {
  for (const std::int64_t batch : {1, 8, 1024}) {
    Request decode =
        request_of("update_cache", Op::set, {batch, 32, 1024, 128}, {batch}, {batch, 32, 1, 128});
    decode.axis = -2;
    decode.options = {.index_status = &status_word};
    expect(log_of(decode).grids.size() == 1);
  }
  // Without a status word the call waits, so it must really run.
  Case test;
  test.request = {.row = &find_operator("update_cache"), .op = Op::set, .axis = 1};
  test.request.x = test.request.out = add_tensor(test, DType::float32, {8, 5, 4});
  test.request.indices = add_tensor(test, DType::int64, {8});
  test.request.updates = add_tensor(test, DType::float32, {8, 1, 4});
  const OnGpu gpu(test);
  emulator::log() = {};
  Call(gpu.request).run();
  expect(emulator::log().grids.size() == 1 && emulator::log().waits == 1);
});

}  // namespace
}  // namespace strew::testing
