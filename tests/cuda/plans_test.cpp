#include <optional>

#include "harness.hpp"
#include "on_gpu.hpp"

// Plans on a GPU. equality_test.cpp has their bits on random requests.

namespace strew::testing {
namespace {

const Rows kPlanned[] = {{},
                         {.updates = 5000, .hot_percent = 60},
                         {.op = Op::set},
                         {.op = Op::set, .updates = 1},
                         {.dtype = DType::int32},
                         {.updates = 5000, .sources = 30}};

const Test kCaptured("a_plan_is_checked_when_it_is_made_so_its_calls_can_be_captured", [] {
  for (const Rows& rows : kPlanned) {
    Case expected = rows.make();
    Case actual = rows.make();
    OnGpu gpu(actual);
    const Options options = gpu.request.options;
    expect(error_from([&] { Plan(gpu.request.indices, 0, options); }).kind() == ErrorKind::index);
    const Plan plan(gpu.request.indices, rows.rows, options);
    gpu.request.indices = plan;
    std::optional<Plan> sources;
    if (rows.sources > 0) {
      gpu.request.source_index = sources.emplace(gpu.request.source_index, rows.sources, options);
    }
    const Graph graph(gpu.stream, [&] { Call(gpu.request).run(); });
    graph.launch();
    gpu.download();
    expect_reference_bits(expected, actual);
  }
});

const Test kNoScratch("a_plan_without_long_runs_needs_no_scratch", [] {
  Case test = Rows{.rows = 500, .updates = 5000}.make();
  OnGpu gpu(test);
  const Plan plan(gpu.request.indices, 500, gpu.request.options);
  gpu.request.indices = plan;
  const Explanation explanation = Call(gpu.request).explain();
  expect(explanation.strategy == "planned" && explanation.scratch_bytes == 0);
});

const Test kDropped("a_plan_may_be_dropped_while_its_work_is_queued", [] {
  constexpr int kCalls = kEmulated ? 2 : 100;
  for (const Rows& rows : kPlanned) {
    Case expected = rows.make();
    Case actual = rows.make();
    OnGpu gpu(actual);
    const View index = gpu.request.indices;
    const Stream planning;
    Options options = gpu.request.options;
    options.stream = planning.get();
    gpu.request.options.bounds = options.bounds = Bounds::clamp;
    expected.request.options.bounds = Bounds::clamp;
    {
      const Plan plan(index, rows.rows, options);
      gpu.request.indices = plan;
      for (int call = 0; call < kCalls; ++call) Call(gpu.request).run();
    }
    // This may take the first one's memory, and holds other things.
    options.negative = Negative::drop;
    const Plan other(index, 2, options);
    succeed(cudaStreamSynchronize(nullptr));
    gpu.download();
    for (int call = 1; call < kCalls; ++call) Call(expected.request).run();
    expect_reference_bits(expected, actual);
  }
});

const Test kManyStreams("a_plan_serves_many_short_lived_streams", [] {
  Case expected = Rows{}.make();
  Case actual = Rows{}.make();
  OnGpu gpu(actual);
  const Plan plan(gpu.request.indices, 50, gpu.request.options);
  gpu.request.indices = plan;
  for (int call = 0; call < 40; ++call) {
    const Stream stream;
    gpu.request.options.stream = stream.get();
    Call(gpu.request).run();
    succeed(cudaStreamSynchronize(stream.get()));
    if (call > 0) Call(expected.request).run();
  }
  gpu.download();
  expect_reference_bits(expected, actual);
});

const Test kBesideCapture("a_plan_may_be_dropped_during_a_capture_but_not_made", [] {
  Case expected = Rows{}.make();
  Case actual = Rows{}.make();
  OnGpu gpu(actual);
  gpu.request.options.bounds = Bounds::drop;
  const auto make_plan = [&] { return Plan(gpu.request.indices, 50, gpu.request.options); };
  std::optional<Plan> plan = make_plan();
  const Graph graph(gpu.stream, [&] {
    plan.reset();
    expect(mentions(error_from(make_plan), "make it beforehand"));
    Call(gpu.request).run();
  });
  graph.launch();
  gpu.download();
  expect_reference_bits(expected, actual);
});

}  // namespace
}  // namespace strew::testing
