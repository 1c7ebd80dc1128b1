#include <atomic>
#include <thread>

#include "allocator.hpp"
#include "support.hpp"
#include "support/process.hpp"

// Counts the allocations of every thread. CTest gives each test a fresh process, so no pool is
// running when it begins.

namespace strew::c_test {
namespace {

using test_process::thread_count;

template <class Body>
long allocations_of(Body body) {
  std::atomic<long> count = 0;
  const AllocationWatch watch([&](std::size_t) { return ++count > 0; });
  body();
  return count;
}

void expect_no_allocation(const Prepared& call) {
  std::vector<char> workspace(call.size);
  for (int run = 0; run < 2; ++run) {
    strew_status status = STREW_ERROR_INTERNAL;
    const auto execute = [&] {
      status = strew_execute(workspace.data(), call.size, call.executor, nullptr);
    };
    EXPECT_EQ(allocations_of(execute), 0) << "run " << run;
    EXPECT_TRUE(ok(status));
  }
}

TEST(CAllocation, TheCounterSeesTheLibraryAndOtherThreads) {
  const LargeScatter scatter(4, 4, 4);
  const strew_request request = scatter.request();
  std::atomic<bool> go = false;
  std::thread other([&] {
    go.wait(false);
    strew_executor* executor = nullptr;
    std::size_t size = 0;
    strew_prepare(&request, &size, &executor);
    strew_destroy_executor(executor);
  });
  const auto let_it_run = [&] {
    go = true;
    go.notify_one();
    other.join();
  };
  EXPECT_GT(allocations_of(let_it_run), 0);
}

TEST(CAllocation, NoneOnTheFirstThreadedRun) {
  LargeScatter scatter(2000, 128, 40'000);
  scatter.options.threads = 4;
  const Prepared call(scatter.request());
  expect_no_allocation(call);
  EXPECT_TRUE(scatter.out.values == scatter.expected);
  EXPECT_GT(call.explain().threads, 1);
  EXPECT_GT(thread_count(), 1);
}

TEST(CAllocation, NoneWhateverTheOpAndTheScratch) {
  for (const std::int64_t width : {1, 64}) {
    LargeScatter scatter(1'000'000 / width, width, 500'000 / width);
    for (const strew_options& options :
         {strew_options{.threads = 1}, strew_options{.threads = 3},
          strew_options{.accumulator = STREW_ACCUMULATOR_FLOAT64, .exclude_self = 1, .threads = 3},
          strew_options{.accumulator = STREW_ACCUMULATOR_EXACT, .threads = 3},
          strew_options{.threads = 3, .scratch_limit = 1 << 20}}) {
      for (const strew_op op : {STREW_OP_SET, STREW_OP_ADD, STREW_OP_MAX, STREW_OP_MEAN}) {
        SCOPED_TRACE(testing::Message() << "width " << width << ", op " << op);
        scatter.options = options;
        scatter.options.struct_size = sizeof options;
        strew_request request = scatter.request();
        request.op = op;
        expect_no_allocation(Prepared(request));
      }
    }
  }
}

TEST(CAllocation, NoneInAGatherThatOverwritesItsInput) {
  LargeScatter scatter(20'000, 128, 20'000);
  scatter.options.threads = 3;
  strew_request request = scatter.request();
  request.name = "gather";
  request.out = scatter.x;
  const Prepared call(request);
  EXPECT_GT(call.size, 0U);
  expect_no_allocation(call);
}

TEST(CAllocation, NoneInMessagePassingWithOrWithoutAPlan) {
  LargeScatter scatter(2000, 64, 20'000);
  scatter.options.threads = 3;
  const Floats weights = unwritten({20'000});
  strew_request request = scatter.request();
  request.name = "gather_scatter";
  request.source_index = scatter.index;
  request.weights = weights;
  expect_no_allocation(Prepared(request));
  strew_plan* plan = nullptr;
  ASSERT_TRUE(ok(strew_create_plan(scatter.index, 2000, nullptr, &plan)));
  request.indices = strew_plan_index(plan);
  expect_no_allocation(Prepared(request));
  strew_destroy_plan(plan);
}

TEST(CAllocation, NoneInDotsOrWithWeightsForEachFeature) {
  LargeScatter scatter(2000, 64, 20'000);
  scatter.options.threads = 3;
  const Floats scores = unwritten({20'000});
  strew_request request = scatter.request();
  request.name = "gather_scatter";
  request.source_index = scatter.index;
  request.weights = scatter.updates;
  expect_no_allocation(Prepared(request));
  request.name = "gather_dot";
  request.weights = scatter.x;
  request.out = scores;
  expect_no_allocation(Prepared(request));
}

TEST(CAllocation, NoneInAFunctionOfSeveralPasses) {
  LargeScatter scatter(2000, 64, 20'000);
  scatter.options.threads = 3;
  const Floats shares = unwritten({20'000, 64});
  const std::int64_t segments = 2000;
  strew_request request = scatter.request();
  request.name = "segment_softmax";
  request.out = shares;
  request.x = request.updates;
  request.size = &segments;
  expect_no_allocation(Prepared(request));
}

TEST(CAllocation, NoneInTheAscendOperators) {
  ASSERT_TRUE(ok(strew_set_num_threads(4)));
  const Floats cache = unwritten({8, 4096, 128});
  const Indices starts({8}, {0, 7, 2048, 1, 1, 90, 3, 5});
  const Floats updates = unwritten({8, 2048, 128});
  Prepared scatter;
  ASSERT_TRUE(ok(
      strew_ascend_prepare_scatter(cache, starts, updates, -2, &scatter.size, &scatter.executor)));
  expect_no_allocation(scatter);

  const LargeScatter rows(2000, 128, 40'000);
  const Indices tuples({40'000, 1}, rows.index.values);
  Prepared sub;
  ASSERT_TRUE(ok(strew_ascend_prepare_tensor_scatter_sub(rows.x, tuples, rows.updates, rows.out,
                                                         &sub.size, &sub.executor)));
  expect_no_allocation(sub);
}

TEST(CAllocation, ALentLoopStartsNoThread) {
  LargeScatter scatter(2000, 128, 40'000);
  scatter.options.threads = 4;
  scatter.options.parallel_for = [](void*, std::int32_t count, strew_task task, void* context) {
    for (std::int32_t i = 0; i < count; ++i) task(context, i);
  };
  const long before = thread_count();
  expect_no_allocation(Prepared(scatter.request()));
  EXPECT_EQ(thread_count(), before);
}

}  // namespace
}  // namespace strew::c_test
