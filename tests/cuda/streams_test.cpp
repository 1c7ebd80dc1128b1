#include <algorithm>
#include <future>

#include "base/portable.hpp"
#include "harness.hpp"
#include "on_gpu.hpp"
#include "strew/strew.hpp"

// Streams, graphs, workspaces, the status word and errors.

namespace strew::testing {
namespace {

// One for each strategy that scatters rows.
const Rows kMixtures[] = {
    {.hot_percent = 60},     {.updates = 5000, .hot_percent = 60},
    {.op = Op::set},         {.op = Op::set, .updates = 1},
    {.dtype = DType::int32}, {.updates = 5000, .hot_percent = 60, .sources = 30}};

void set_first_index(Case& test, std::int64_t value) {
  write_at(const_cast<void*>(test.request.indices.data), value);
}

void replay_on_new_inputs(const Rows& rows, bool has_workspace, bool has_status) {
  Case actual = rows.make(1);
  OnGpu gpu(actual);
  if (has_status) {
    gpu.use_status();
  } else {
    gpu.request.options.bounds = Bounds::drop;
  }
  Call call(gpu.request);
  const Memory workspace = gpu_memory(call.workspace_size() + 1);
  const Graph graph(gpu.stream, [&] {
    has_workspace ? call.run({workspace.get() + 1, call.workspace_size()}) : call.run();
  });
  for (const std::uint64_t seed : {2, 3}) {
    Case expected = rows.make(seed);
    auto buffer = actual.buffers.begin();
    for (const auto& input : expected.buffers) std::ranges::copy(input, buffer++->begin());
    gpu.upload();
    graph.launch();
    gpu.download();
    expect_reference_bits(expected, actual);
  }
}

const Test kGraphs("a_captured_call_replays_on_new_inputs", [] {
  for (const Rows& rows : kMixtures) {
    for (const bool has_workspace : {true, false}) {
      for (const bool has_status : {true, false}) {
        replay_on_new_inputs(rows, has_workspace, has_status);
      }
    }
  }
});

const Test kCaptureRefused("a_call_that_must_wait_refuses_to_be_captured", [] {
  Case test = Rows{}.make();
  const OnGpu gpu(test);
  const Error error =
      error_from([&] { const Graph graph(gpu.stream, [&] { Call(gpu.request).run(); }); });
  expect(error.kind() == ErrorKind::value && mentions(error, "status word"), error.what());
});

// The thread is new, so it pins its word of host memory during the capture, and frees it there too.
const Test kBesideCapture("a_call_on_another_thread_does_not_spoil_a_capture", [] {
  Case expected = Rows{}.make();
  Case actual = Rows{}.make();
  const OnGpu gpu(actual);
  const Stream captured;
  const Graph graph(
      captured, [&] { std::async(std::launch::async, [&] { Call(gpu.request).run(); }).get(); });
  gpu.download();
  expect_reference_bits(expected, actual);
});

const Test kOrder("calls_on_one_stream_follow_each_other", [] {
  for (const Rows& rows : kMixtures) {
    Case expected = rows.make();
    Case actual = rows.make();
    OnGpu gpu(actual);
    gpu.request.options.bounds = Bounds::clamp;
    gpu.request.options.stream = nullptr;
    Call call(gpu.request);
    const Memory workspace = gpu_memory(call.workspace_size());
    for (int round = 0; round < 5; ++round) {
      call.run({workspace.get(), call.workspace_size()}, gpu.stream.get());
      if (round > 0) Call(expected.request).run();
    }
    gpu.download();
    expect_reference_bits(expected, actual);
  }
});

const Test kStatus("the_status_word_stops_every_write_until_it_is_cleared", [] {
  for (const Rows& rows : kMixtures) {
    Case expected = rows.make();
    Case actual = rows.make();
    const auto first_index = read_as<std::int64_t>(actual.request.indices.data);
    set_first_index(actual, rows.rows);
    OnGpu gpu(actual);
    gpu.use_status();
    Call call(gpu.request);
    call.run();
    expect(gpu.status() == 1);

    gpu.download();
    set_first_index(actual, first_index);
    gpu.upload();
    call.run();
    gpu.download();
    expect(gpu.status() == 1 && !difference(expected, actual));

    gpu.set_status(0);
    call.run();
    gpu.download();
    expect(gpu.status() == 0);
    expect_reference_bits(expected, actual);
  }
});

// Many blocks, of which only one has the rows of the refused entry.
const Test kWholeCache("one_bad_position_stops_every_block_of_a_cache_update", [] {
  for (const std::int64_t batch : {7, 300, 1025}) {
    const auto make = [&](std::int64_t last_position) {
      std::mt19937_64 random(1);
      Case test;
      test.request = {.row = &find_operator("update_cache"), .op = Op::set, .axis = 1};
      const std::int64_t width = (kEmulated ? 1 << 14 : 1 << 20) / batch;
      test.request.x = test.request.out =
          add_values(test, DType::float32, {batch, 2, width}, random);
      test.request.updates = add_values(test, DType::float32, {batch, 1, width}, random);
      const MutableView positions = add_tensor(test, DType::int64, {batch});
      static_cast<std::int64_t*>(positions.data)[batch - 1] = last_position;
      test.request.indices = positions;
      return test;
    };
    for (const bool has_status : {false, true}) {
      for (const std::int64_t position : {1, 2, -1}) {
        Case expected = make(position);
        Case actual = make(position);
        OnGpu gpu(actual);
        if (has_status) gpu.use_status();
        const bool refused = position != 1;
        if (refused && !has_status) {
          expect(error_from([&] { Call(gpu.request).run(); }).kind() == ErrorKind::index);
        } else {
          Call(gpu.request).run();
        }
        gpu.download();
        if (has_status) expect(gpu.status() == (refused ? 1 : 0));
        if (!refused) Call(expected.request).run();
        expect(!difference(expected, actual), concat("position ", position, " in ", batch));
      }
    }
  }
});

// A step on another stream would not be captured, and would run once or never.
const Test kDialectStreams("a_dialect_keeps_all_of_its_steps_on_the_stream", [] {
  const auto steps = [](const Request& r) {
    const KeyPart key[] = {KeyPart::take(r.indices)};
    dialects::jax::at_update(r.out, r.x, key, r.updates, Op::div, {}, r.options);
    View block = r.updates;
    block.shape = {r.x.shape[0], 2};
    dialects::onnx::tensor_scatter(r.out, r.x, block, std::nullopt, 1, "linear", r.options);
  };
  Case expected = Rows{}.make();
  Case actual = Rows{}.make();
  OnGpu gpu(actual);
  gpu.use_status();
  const Graph graph(gpu.stream, [&] { steps(gpu.request); });
  for (int round = 0; round < 2; ++round) {
    graph.launch();
    steps(expected.request);
  }
  gpu.download();
  expect(gpu.status() == 0 && !difference(expected, actual));
});

const Test kSeveral("if_one_of_several_requests_is_refused_none_writes", [] {
  for (const bool has_status : {false, true}) {
    Case untouched = Rows{}.make();
    Case good = Rows{}.make();
    Case bad = Rows{}.make();
    set_first_index(bad, 50);
    OnGpu first(good);
    const OnGpu second(bad);
    if (has_status) first.use_status();
    Request requests[] = {first.request, second.request};
    requests[1].options = first.request.options;
    Call call(requests);
    if (has_status) {
      call.run();
      expect(first.status() == 1);
    } else {
      const Error error = error_from([&] { call.run(); });
      expect(error.kind() == ErrorKind::index && mentions(error, "[0] is 50"), error.what());
    }
    first.download();
    expect(!difference(untouched, good));
  }
});

const Test kExplain("explain_counts_what_the_cpu_counts", [] {
  Case test = Rows{}.make();
  set_first_index(test, -51);
  test.request.options.bounds = Bounds::drop;
  const OnGpu gpu(test);
  const Explanation explanation = Call(gpu.request).explain();
  expect(explanation.backend == "cuda" && explanation.row_elements == 8);
  expect(explanation.skipped == 1 && explanation.out_of_range == 1);
});

const Test kScratch("scratch_keeps_to_its_limit_and_ignores_the_size_of_the_target", [] {
  Case test = Rows{}.make();
  OnGpu gpu(test);
  Request& request = gpu.request;
  // Planning reads no memory, so the tensors may grow, if they are far enough apart.
  request.indices.data = static_cast<const std::byte*>(request.x.data) + (1LL << 40);
  request.updates.data = static_cast<const std::byte*>(request.x.data) + (2LL << 40);
  request.x.shape[0] = request.out.shape[0] = 1 << 30;
  for (const Op op : {Op::add, Op::set}) {
    request.op = op;
    expect(Call(request).workspace_size() < 1 << 14);
  }
  request.op = Op::add;
  request.indices.shape[0] = request.updates.shape[0] = 1 << 24;
  expect(Call(request).workspace_size() <= 17U << 24U);
  request.options.scratch_limit = 1 << 24;
  expect(Call(request).workspace_size() <= 1U << 24U);
  request.op = Op::mean;
  for (const std::int64_t updates : {1LL << 24, 1LL << 32}) {
    request.indices.shape[0] = request.updates.shape[0] = updates;
    for (const std::size_t limit : {1U << 20U, 1U << 24U, 1U << 30U}) {
      request.options.scratch_limit = limit;
      expect(Call(request).workspace_size() <= limit, concat(updates, " updates in ", limit));
    }
  }
});

const Test kMisuse("misuse_gets_an_error_that_names_the_cause", [] {
  Case test = Rows{}.make();
  const OnGpu gpu(test);
  const auto error_if = [&](const std::function<void(Request&)>& spoil) {
    Request request = gpu.request;
    spoil(request);
    return error_from([&] { Call(request).run(); });
  };
  expect(mentions(error_if([&](Request& r) { r.indices = test.request.indices; }), "move one"));
  expect(mentions(error_if([](Request& r) { r.options.backend = Backend::reference; }),
                  "only on the CPU"));
  const Error exact = error_if([](Request& r) { r.options.accumulator = Accumulator::exact; });
  expect(exact.kind() == ErrorKind::value &&
             mentions(
                 exact,
                 "scatter: the tensors are on cuda:0, but accumulator exact runs only on the CPU"),
         exact.what());
  const Error error = error_if([](Request& r) {
    r.x.device.id = r.out.device.id = r.indices.device.id = r.updates.device.id = 99;
  });
  expect(error.kind() == ErrorKind::device && mentions(error, "ordinal"), error.what());
  Call(gpu.request).run();  // no error lingers
  gpu.download();
});

}  // namespace
}  // namespace strew::testing
