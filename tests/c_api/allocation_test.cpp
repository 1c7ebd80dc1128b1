#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "strew/dialects/torch_scatter.hpp"
#include "support.hpp"

// Replaces the C allocator, which `operator new` and a new thread both end in, and counts the calls
// of every thread. CTest gives each test a fresh process, so no pool is running when it begins.

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED
#endif
#endif

#if !defined(__GLIBC__) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || \
    defined(SANITIZED)

TEST(CAllocation, IsCounted) { GTEST_SKIP() << "needs glibc's malloc, without a sanitizer"; }

#else

namespace {

std::atomic<long> allocations{0};
// The allocation with this number fails.
std::atomic<long> failing{-1};

bool count_and_allow() { return allocations++ != failing; }

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
extern "C" {

void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_realloc(void* memory, std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

#pragma GCC visibility push(default)
void* malloc(std::size_t size) noexcept {
  return count_and_allow() ? __libc_malloc(size) : nullptr;
}
void* calloc(std::size_t count, std::size_t size) noexcept {
  return count_and_allow() ? __libc_calloc(count, size) : nullptr;
}
void* realloc(void* memory, std::size_t size) noexcept {
  return count_and_allow() ? __libc_realloc(memory, size) : nullptr;
}
void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return count_and_allow() ? __libc_memalign(alignment, size) : nullptr;
}
int posix_memalign(void** memory, std::size_t alignment, std::size_t size) noexcept {
  *memory = aligned_alloc(alignment, size);
  return *memory == nullptr ? ENOMEM : 0;
}
#pragma GCC visibility pop
}
// NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)

namespace strew::c_test {
namespace {

template <class Body>
long allocations_of(Body body) {
  const long before = allocations;
  body();
  return allocations - before;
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

long thread_count() {
  return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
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

TEST(CAllocation, AnyOneMayFailAndNothingIsLost) {
  Floats x({3}, {1, 2, 3});
  const Indices index({3}, {1, 2, 0});
  const auto rotate = [&] { return strew_scatter(x, x, index, x, STREW_OP_ADD, 0, nullptr); };
  ASSERT_TRUE(ok(rotate()));
  const long count = allocations_of(rotate);
  ASSERT_GT(count, 0);
  for (long which = 0; which < count; ++which) {
    const std::vector<float> before = x.values;
    failing = allocations + which;
    const strew_status status = rotate();
    failing = -1;
    EXPECT_TRUE(refused(status, STREW_ERROR_MEMORY, "scatter: ")) << which;
    EXPECT_TRUE(holds(x, before));
  }
}

TEST(CAllocation, AFailureWritesNeitherTheExtremesNorTheirPositions) {
  const std::vector<float> src{1, 5, 2};
  const std::vector<std::int64_t> index{1, 0, 1};
  std::vector<float> values;
  std::vector<std::int64_t> positions;
  const auto find = [&] {
    values.assign(2, 9);
    positions.assign(2, 9);
    dialects::torch_scatter::scatter({.values = values, .arg = positions}, src, index, 0, "max");
  };
  find();
  ASSERT_EQ(positions, (std::vector<std::int64_t>{1, 2}));
  const long count = allocations_of(find);
  ASSERT_GT(count, 0);
  for (long which = 0; which < count; ++which) {
    find();  // A failure may have cost the library the memory that it keeps.
    failing = allocations + which;
    EXPECT_THROW(find(), Error) << which;
    failing = -1;
    EXPECT_EQ(values, (std::vector<float>{9, 9})) << which;
    EXPECT_EQ(positions, (std::vector<std::int64_t>{9, 9})) << which;
  }
}

}  // namespace
}  // namespace strew::c_test

#endif
