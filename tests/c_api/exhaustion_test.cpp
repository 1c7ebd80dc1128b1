#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <map>
#include <string>
#include <thread>

#include "allocator.hpp"
#include "strew/strew.hpp"
#include "support.hpp"
#include "support/process.hpp"

// What calls do when memory or threads run out. CTest gives each test a fresh process, so nothing
// has been set up when it begins.

namespace strew::c_test {
namespace {

using test_process::holds_in_child;
using test_process::thread_count;

// Refuses this thread's allocation number `first`, and if `lasting` all that follow. The library's
// own threads make none.
class Shortage {
 public:
  Shortage(long first, bool lasting) : first_(first), lasting_(lasting) {}

  [[nodiscard]] bool was_met() const { return count_ > first_; }

 private:
  long first_;
  bool lasting_;
  long count_ = 0;
  std::thread::id thread_ = std::this_thread::get_id();
  AllocationWatch watch_{[this](std::size_t) {
    if (std::this_thread::get_id() != thread_) return true;
    const long number = count_++;
    return lasting_ ? number < first_ : number != first_;
  }};
};

// The C++ interface's failures as C's statuses. With no memory for a message there is no `Error`.
strew_status status_of(const std::function<void()>& call) {
  try {
    call();
    return STREW_OK;
  } catch (const Error& error) {
    return error.kind() == ErrorKind::memory ? STREW_ERROR_MEMORY : STREW_ERROR_INTERNAL;
  } catch (const std::bad_alloc&) {
    return STREW_ERROR_MEMORY;
  }
}

class Exhaustion : public testing::Test {
 protected:
  // Fails each of the call's allocations in turn, alone and for good. Each time it must either
  // report that and write nothing, or do without and write what it does when nothing fails.
  void sweep(std::string_view name, const std::function<strew_status()>& call) {
    const State before = state();
    std::vector<State> results;
    int refusals = 0;
    for (const bool lasting : {false, true}) {
      for (long first = 0, met = 1; met != 0; ++first) {
        strew_status status = STREW_OK;
        {
          const Shortage shortage(first, lasting);
          status = call();
          met = shortage.was_met() ? 1 : 0;
        }
        if (status == STREW_OK) {
          results.push_back(state());
        } else {
          ++refusals;
          ASSERT_TRUE(met != 0 && status == STREW_ERROR_MEMORY) << name << ": status " << status;
          ASSERT_EQ(state(), before) << name << " wrote before allocation " << first;
        }
        std::ranges::copy(before.first, out.values.begin());
        std::ranges::copy(before.second, positions.values.begin());
      }
    }
    EXPECT_GT(refusals, 0) << name;
    EXPECT_NE(results.back(), before) << name;
    for (const State& result : results) EXPECT_EQ(result, results.back()) << name;
  }

  void sweep_cpp(std::string_view name, const std::function<void()>& call) {
    sweep(name, [&] { return status_of(call); });
  }

  Floats out{{3}, {1, 2, 3}};
  Indices positions{{3}, {-7, -7, -7}};
  const Floats data{{3}, {0.5, 8, 4}};
  const Indices ids{{3}, {1, 2, 0}};

 private:
  using State = std::pair<std::vector<float>, Shape>;
  [[nodiscard]] State state() const { return {out.values, positions.values}; }
};

TEST_F(Exhaustion, AnyAllocationOfACFunctionMayFail) {
  const Floats rows({3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9});
  const Indices zeros({3}, {0, 0, 0});
  const Shape one_row{1, 3};
  const strew_tensor row = strew_make_tensor(out.values.data(), out.c.dtype, 2, one_row.data());
  for (const strew_backend backend : {0, int{STREW_BACKEND_REFERENCE}}) {
    const strew_options plain{.struct_size = sizeof plain, .backend = backend};
    sweep("dots", [&] { return strew_gather_dot(out, rows, ids, rows, zeros, &plain); });
    for (const strew_accumulator accumulator : {0, int{STREW_ACCUMULATOR_EXACT}}) {
      const strew_options given{
          .struct_size = sizeof given, .accumulator = accumulator, .backend = backend};
      const strew_options* options = &given;
      sweep("scatter", [&] { return strew_scatter(out, out, ids, out, STREW_OP_ADD, 0, options); });
      sweep("gather", [&] { return strew_gather(out, out, ids, 0, options); });
      sweep("messages",
            [&] { return strew_gather_scatter(out, out, ids, ids, STREW_OP_ADD, data, options); });
      sweep("heads", [&] {
        return strew_gather_scatter(&row, rows, ids, zeros, STREW_OP_ADD, rows, options);
      });
      sweep("mean", [&] { return strew_segment_reduce(out, data, ids, STREW_OP_MEAN, options); });
      sweep("argmax", [&] { return strew_segment_argmax(positions, data, ids, options); });
      sweep("softmax", [&] { return strew_segment_softmax(out, out, ids, STREW_NONE, options); });
      sweep("a plan", [&] {
        strew_plan* plan = nullptr;
        strew_status status = strew_create_plan(ids, 3, options, &plan);
        if (status == STREW_OK)
          status = strew_scatter(out, data, strew_plan_index(plan), data, STREW_OP_ADD, 0, options);
        strew_destroy_plan(plan);
        return status;
      });
      sweep("coalesce", [&] {
        std::int64_t count = 0;
        strew_unique_ids* found = nullptr;
        strew_status status = strew_find_unique_ids(ids, STREW_NONE, options, &count, &found);
        if (status == STREW_OK) status = strew_coalesce(positions, out, data, found, options);
        strew_destroy_unique_ids(found);
        return status;
      });
      sweep("two phases", [&] {
        Prepared call;
        char workspace[8192];
        const strew_status status = strew_prepare_segment_log_softmax(out, data, ids, 3, options,
                                                                      &call.size, &call.executor);
        return status != STREW_OK ? status
                                  : strew_execute(workspace, sizeof workspace, call.executor, {});
      });
    }
  }
}

TEST_F(Exhaustion, AnyAllocationOfAStatisticMayFail) {
  for (const strew_backend backend : {0, int{STREW_BACKEND_REFERENCE}}) {
    const strew_options given{.struct_size = sizeof given, .backend = backend};
    const strew_options* options = &given;
    sweep("several ops", [&] {
      const strew_segment_result results[] = {{positions, STREW_OP_COUNT, nullptr},
                                              {out, STREW_OP_STD, nullptr}};
      return strew_segment_reduce_many(results, 2, data, ids, options);
    });
    const Indices offsets({4}, {0, 2, 2, 3});
    sweep("offsets", [&] {
      strew_plan* plan = nullptr;
      strew_status status = strew_create_plan_from_offsets(offsets, options, &plan);
      if (status == STREW_OK)
        status = strew_segment_reduce(out, data, strew_plan_index(plan), STREW_OP_VAR, options);
      strew_destroy_plan(plan);
      return status;
    });
  }
}

TEST_F(Exhaustion, AnyAllocationOfAPairOfPlansMayFail) {
  sweep("edges", [&] {
    strew_plan* sources = nullptr;
    strew_plan* targets = nullptr;
    strew_status status = strew_create_edge_plans(ids, ids, 3, 3, nullptr, &sources, &targets);
    EXPECT_EQ(sources != nullptr, status == STREW_OK);
    EXPECT_EQ(targets != nullptr, status == STREW_OK);
    if (status == STREW_OK) {
      status = strew_gather_scatter(out, data, strew_plan_index(sources), strew_plan_index(targets),
                                    STREW_OP_ADD, nullptr, nullptr);
    }
    strew_destroy_plan(sources);
    strew_destroy_plan(targets);
    return status;
  });
}

TEST_F(Exhaustion, AnyAllocationOfADialectsStepsMayFail) {
  using namespace dialects;
  const MutableView x = out.values;
  const MutableView arg = positions.values;
  const View values = data.values;
  const View index = ids.values;
  const Shape pointers{0, 2, 2, 3};
  const KeyPart key[] = {KeyPart::take(index)};
  for (const Backend backend : {Backend::unset, Backend::reference}) {
    const Options options{.backend = backend};
    sweep_cpp("divide", [&] { jax::at_update(x, x, key, values, Op::div, {}, options); });
    sweep_cpp("buckets", [&] { jax::segment(x, values, index, Op::add, 2, {}, options); });
    sweep_cpp("put", [&] { numpy::put(x, index, View(data.values.data(), {2}), {}, options); });
    sweep_cpp("index_add", [&] { torch::index_add(x, x, 0, index, values, Scalar(2), options); });
    sweep_cpp("sqrt_n", [&] { tensorflow::unsorted_segment_sqrt_n(x, values, index, options); });
    sweep_cpp("scatter_max",
              [&] { torch_scatter::scatter({x, false, arg}, values, index, 0, "max", options); });
    sweep_cpp("segment_csr", [&] {
      torch_scatter::segment_csr({x, false, arg}, values, pointers, "min", options);
    });
    sweep_cpp("gather_csr",
              [&] { torch_scatter::gather_csr({x, true}, values, pointers, options); });
    sweep_cpp("two operands", [&] {
      const stablehlo::Operand operands[] = {{x, x, values, Op::add}, {arg, arg, index, Op::add}};
      stablehlo::scatter(operands, index, {{}, {0}, {0}, 1}, Bounds::crop, options);
    });
  }
}

// Just large enough for three threads.
struct ThreadedScatter : LargeScatter {
  ThreadedScatter() : LargeScatter(64, 1024, 1024) { options.threads = 3; }

  [[nodiscard]] strew_status run() const {
    const strew_request given = request();
    return strew_run(&given);
  }
  [[nodiscard]] bool is_right() const { return run() == STREW_OK && out.values == expected; }
};

TEST_F(Exhaustion, AnyAllocationOfTheFirstThreadedCallMayFail) {
  const ThreadedScatter scatter;
  const auto survives = [&](long first, bool lasting) {
    const long threads = thread_count();
    strew_status status = STREW_OK;
    {
      const Shortage shortage(first, lasting);
      status = scatter.run();
    }
    const bool kept = status == STREW_ERROR_MEMORY && scatter.out.values == scatter.x.values;
    const bool done = status == STREW_OK && scatter.out.values == scatter.expected;
    return (kept || done) && scatter.is_right() && thread_count() == threads + 2;
  };
  const auto is_past_the_last = [&](long first) {
    const Shortage shortage(first, false);
    return scatter.run() == STREW_OK && !shortage.was_met();
  };
  for (long first = 0; !holds_in_child([&] { return is_past_the_last(first); }); ++first) {
    ASSERT_TRUE(holds_in_child([&] { return survives(first, false); })) << first;
    ASSERT_TRUE(holds_in_child([&] { return survives(first, true); })) << first;
  }
}

TEST_F(Exhaustion, ACallWorksAloneWhileTheSystemRefusesThreads) {
  ThreadedScatter scatter;
  const long before = thread_count();
  pthread_attr_t usual;
  pthread_attr_t impossible;
  ASSERT_EQ(pthread_getattr_default_np(&usual), 0);
  ASSERT_EQ(pthread_attr_init(&impossible), 0);
  ASSERT_EQ(pthread_attr_setstacksize(&impossible, std::size_t{1} << 60U), 0);
  ASSERT_EQ(pthread_setattr_default_np(&impossible), 0);
  EXPECT_TRUE(scatter.is_right());
  EXPECT_EQ(thread_count(), before);

  ASSERT_EQ(pthread_setattr_default_np(&usual), 0);
  std::ranges::fill(scatter.out.values, 0);
  EXPECT_TRUE(scatter.is_right());
  EXPECT_EQ(thread_count(), before + 2);
}

// The allocator holds the other thread still, often in the midst of setting something up.
TEST_F(Exhaustion, AThreadMayForkAtAnyAllocationOfAnothersFirstCalls) {
  ThreadedScatter scatter;
#ifdef STREW_UNDER_ASAN
  scatter.options.threads = 1;  // its own fork handler waits for a thread's start to finish
#endif
  const auto calls_work = [&] {
    return strew_operator_name(0) != nullptr && scatter.is_right() &&
           strew_gather_scatter(out, data, ids, ids, STREW_OP_ADD, nullptr, nullptr) == STREW_OK;
  };
  enum Turn { caller, forker, nobody };
  std::atomic<Turn> turn = caller;
  static thread_local bool is_caller = false;
  const AllocationWatch watch([&](std::size_t) {
    if (!is_caller) return true;
    turn = forker;
    while (turn == forker) std::this_thread::yield();
    return true;
  });
  const std::jthread other([&] {
    is_caller = true;
    const bool worked = calls_work();
    is_caller = false;
    turn = nobody;
    EXPECT_TRUE(worked);
  });
  int forks = 0;
  while (turn != nobody) {
    std::this_thread::yield();
    if (turn != forker) continue;
    ++forks;
    EXPECT_TRUE(HasFailure() || holds_in_child(calls_work)) << forks;
    turn = caller;
  }
  EXPECT_GT(forks, 10);
}

// All that the calls allocate must fit a megabyte, so none can do work in proportion to a size.
class MemoryCap : public Exhaustion {
 protected:
  testing::AssertionResult is_refused(strew_status expected, std::string_view words,
                                      const std::function<strew_status()>& call) {
    strew_status status = STREW_OK;
    {
      std::size_t left = 1U << 20U;
      const AllocationWatch cap([&](std::size_t bytes) {
        if (bytes > left) return false;
        left -= bytes;
        return true;
      });
      status = call();
    }
    EXPECT_TRUE(holds(out, {1, 2, 3}));
    EXPECT_TRUE(holds(positions, {-7, -7, -7}));
    return refused(status, expected, words);
  }

  // One element, repeated to any shape.
  const strew_tensor* repeated(const strew_tensor* element, Shape shape) {
    static constexpr std::int64_t kZeros[STREW_MAX_RANK + 1] = {};
    auto& [extents, tensor] = *made_.insert_or_assign(std::move(shape), *element).first;
    tensor.ndim = static_cast<std::int32_t>(extents.size());
    tensor.shape = extents.data();
    tensor.strides = kZeros;
    return &tensor;
  }

  static constexpr std::int64_t kHuge = std::int64_t{1} << 40;

 private:
  std::map<Shape, strew_tensor> made_;
};

TEST_F(MemoryCap, SizesThatOverflowAreRefused) {
  for (const Shape& shape : {Shape{kHuge, kHuge}, {INT64_MAX}, {0, 1LL << 32, 1LL << 32}}) {
    const strew_tensor* index = repeated(ids, shape);
    strew_plan* plan = nullptr;
    EXPECT_TRUE(is_refused(STREW_ERROR_VALUE, "too many elements", [&] {
      return strew_scatter(out, out, index, data, STREW_OP_ADD, 0, nullptr);
    }));
    EXPECT_TRUE(is_refused(STREW_ERROR_VALUE, "too many elements",
                           [&] { return strew_create_plan(index, 3, nullptr, &plan); }));
    EXPECT_TRUE(is_refused(STREW_ERROR_VALUE, "too many elements", [&] {
      return strew_segment_argmax(positions, repeated(data, shape), ids, nullptr);
    }));
  }
  // Each fits, but the result does not.
  const strew_request gather{.struct_size = sizeof gather,
                             .name = "gather",
                             .x = repeated(data, {3, kHuge}),
                             .indices = repeated(ids, {kHuge})};
  strew_shape shape;
  EXPECT_TRUE(is_refused(STREW_ERROR_VALUE, "too many elements",
                         [&] { return strew_result_shape(&gather, &shape); }));
}

TEST_F(MemoryCap, ARankOverTheLimitIsRefusedInAnArgumentOrAResult) {
  const auto gather = [&](int x_rank, int index_rank) {
    return strew_gather(out, repeated(data, Shape(x_rank, 2)), repeated(ids, Shape(index_rank, 1)),
                        0, nullptr);
  };
  EXPECT_TRUE(is_refused(STREW_ERROR_VALUE, "x has ndim 17", [&] { return gather(17, 1); }));
  EXPECT_TRUE(is_refused(STREW_ERROR_VALUE, "at most 16 axes", [&] { return gather(9, 9); }));
  const std::vector<strew_key_part> key(1000, {.kind = STREW_KEY_NEW_AXIS});
  EXPECT_TRUE(is_refused(STREW_ERROR_VALUE, "at most 16 axes",
                         [&] { return strew_gather_at(out, data, key.data(), 1000, nullptr); }));
}

TEST_F(MemoryCap, AHugeNumberOfSegmentsIsRefusedWhetherGivenOrImplied) {
  const auto softmax = [&](std::int64_t largest_id, std::int64_t num_segments) {
    const Indices far({3}, {0, largest_id, 1});
    return strew_segment_softmax(out, data, far, num_segments, nullptr);
  };
  const std::string_view table = "for float64 of shape [1099511627776]";
  EXPECT_TRUE(is_refused(STREW_ERROR_MEMORY, table, [&] { return softmax(2, kHuge); }));
  EXPECT_TRUE(
      is_refused(STREW_ERROR_MEMORY, table, [&] { return softmax(kHuge - 1, STREW_NONE); }));
  EXPECT_TRUE(
      is_refused(STREW_ERROR_VALUE, "too many elements", [&] { return softmax(2, INT64_MAX); }));
  EXPECT_TRUE(is_refused(STREW_ERROR_VALUE, "the largest id is 9223372036854775807",
                         [&] { return softmax(INT64_MAX, STREW_NONE); }));
}

TEST_F(MemoryCap, AHugeBroadcastIndexIsNotPlannedOrSorted) {
  const strew_tensor* index = repeated(ids, {kHuge});
  strew_plan* plan = nullptr;
  strew_unique_ids* found = nullptr;
  std::int64_t count = 0;
  EXPECT_TRUE(is_refused(STREW_ERROR_MEMORY, "plan: could not allocate",
                         [&] { return strew_create_plan(index, 3, nullptr, &plan); }));
  EXPECT_TRUE(is_refused(STREW_ERROR_MEMORY, "coalesce: could not allocate",
                         [&] { return strew_find_unique_ids(index, 3, nullptr, &count, &found); }));
}

}  // namespace
}  // namespace strew::c_test
