#include <algorithm>

#include "emulator.hpp"
#include "harness.hpp"
#include "on_gpu.hpp"

// What the host asks of the GPU, which only the emulator can see.

namespace strew::testing {
namespace {

// The launches are captured and never run, so the tensors may be large and have no memory.
emulator::Log log_of(Request request) {
  const Stream stream;
  request.options.stream = stream.get();
  Call call(request);
  const Memory workspace = gpu_memory(call.workspace_size());
  emulator::log() = {};
  const Graph graph(stream, [&] { call.run({workspace.get(), call.workspace_size()}); });
  return emulator::log();
}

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
  for (Request& request : requests) request.axis = request.row->form == Form::cache ? 1 : 0;
  // No policy covers a cache's batch entries.
  requests[5].options.status = &status_word;
  return requests;
}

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
          request.options.status = bounds == Bounds::error ? &status_word : nullptr;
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

}  // namespace
}  // namespace strew::testing
