#include "strew/segments.hpp"

#include "base/fail.hpp"
#include "c_api/executor.hpp"
#include "c_api/options.hpp"
#include "c_api/plan.hpp"
#include "c_api/status.hpp"
#include "c_api/structs.hpp"
#include "c_api/tensor.hpp"

using namespace strew::c_api;

struct strew_unique_ids {
  strew::UniqueIds ids;
};

namespace {

// Only a reduction, the function that takes an op, converts `data` to the type of `out`.
template <class... Extra>
strew::DType fill_type(const strew::View& out, const strew::View& data) {
  return (std::is_same_v<Extra, strew::Op> || ...) ? out.dtype : data.dtype;
}

// Calls `function(out, data, ids, extra..., options)`.
template <class Function, class... Extra>
strew_status run(Function function, const strew_tensor* out, const strew_tensor* data,
                 const strew_tensor* ids, const strew_options* options, Extra... extra) {
  return guarded([&] {
    const strew::View values = to_view(data, "data");
    const strew::MutableView result = to_view(out, "out");
    LentThreads threads;
    function(result, values, to_index(ids, "ids"), extra...,
             to_options(options, fill_type<Extra...>(result, values), threads));
  });
}

struct RoutineExecutor final : strew_executor {
  template <class Make>
  explicit RoutineExecutor(Make make) : routine(make(threads, plan)) {}

  [[nodiscard]] std::size_t workspace_size() const override { return routine.workspace_size(); }

  void run(std::span<std::byte> workspace, void* stream) override {
    routine.run(workspace, stream);
  }

  strew_explanation explain() override {
    strew::fail_value(
        "the executor is a segment function's, and only a request's can be explained");
  }

  // `routine` refers to both.
  LentThreads threads;
  std::optional<strew::Plan> plan;
  strew::Routine routine;
};

// `run`, for a function that returns a routine.
template <class Function, class... Extra>
strew_status prepare_routine(Function function, const strew_tensor* out, const strew_tensor* data,
                             const strew_tensor* ids, const strew_options* options,
                             size_t* workspace_size, strew_executor** executor, Extra... extra) {
  const auto make = [&](LentThreads& threads, std::optional<strew::Plan>& kept) {
    const strew::View values = to_view(data, "data");
    if (const strew::Plan* plan = plan_in(ids, "ids")) kept = *plan;
    const strew::MutableView result = to_view(out, "out");
    return function(result, values, to_index(ids, "ids"), extra...,
                    to_options(options, fill_type<Extra...>(result, values), threads));
  };
  return prepare(workspace_size, executor, [&] { return std::make_unique<RoutineExecutor>(make); });
}

}  // namespace

strew_status strew_segment_shape(const strew_tensor* data, const strew_tensor* ids,
                                 int64_t num_segments, const strew_options* options,
                                 strew_shape* shape) {
  return guarded([&] {
    const auto count = unless_none(num_segments);
    const strew::View values = to_view(data, "data", Addresses::ignored);
    const strew::View groups = to_index(ids, "ids", count ? Addresses::ignored : Addresses::needed);
    LentThreads threads;
    required(shape, "shape") =
        to_shape(segment_shape(values, groups, count, to_options(options, std::nullopt, threads)));
  });
}

strew_status strew_segment_reduce(const strew_tensor* out, const strew_tensor* data,
                                  const strew_tensor* ids, strew_op op,
                                  const strew_options* options) {
  return run(strew::segment_reduce, out, data, ids, options, to_op(op));
}

strew_status strew_segment_argmax(const strew_tensor* out, const strew_tensor* data,
                                  const strew_tensor* ids, const strew_options* options) {
  return run(strew::segment_argmax, out, data, ids, options);
}

strew_status strew_segment_argmin(const strew_tensor* out, const strew_tensor* data,
                                  const strew_tensor* ids, const strew_options* options) {
  return run(strew::segment_argmin, out, data, ids, options);
}

strew_status strew_segment_softmax(const strew_tensor* out, const strew_tensor* data,
                                   const strew_tensor* ids, int64_t num_segments,
                                   const strew_options* options) {
  return run(strew::segment_softmax, out, data, ids, options, unless_none(num_segments));
}

strew_status strew_segment_log_softmax(const strew_tensor* out, const strew_tensor* data,
                                       const strew_tensor* ids, int64_t num_segments,
                                       const strew_options* options) {
  return run(strew::segment_log_softmax, out, data, ids, options, unless_none(num_segments));
}

strew_status strew_find_unique_ids(const strew_tensor* ids, int64_t num_segments,
                                   const strew_options* options, int64_t* count,
                                   strew_unique_ids** found) {
  if (count != nullptr) *count = 0;
  if (found != nullptr) *found = nullptr;
  return guarded([&] {
    std::int64_t& size = required(count, "count");
    strew_unique_ids*& made = required(found, "found");
    LentThreads threads;
    made = new strew_unique_ids{strew::UniqueIds(to_index(ids, "ids"), unless_none(num_segments),
                                                 to_options(options, std::nullopt, threads))};
    size = made->ids.size();
  });
}

strew_status strew_coalesce(const strew_tensor* unique_ids, const strew_tensor* sums,
                            const strew_tensor* data, const strew_unique_ids* found,
                            const strew_options* options) {
  return guarded([&] {
    LentThreads threads;
    strew::coalesce(to_view(unique_ids, "unique_ids"), to_view(sums, "sums"), to_view(data, "data"),
                    required(found, "found").ids, to_options(options, std::nullopt, threads));
  });
}

void strew_destroy_unique_ids(strew_unique_ids* found) { delete found; }

strew_status strew_prepare_segment_reduce(const strew_tensor* out, const strew_tensor* data,
                                          const strew_tensor* ids, strew_op op,
                                          const strew_options* options, size_t* workspace_size,
                                          strew_executor** executor) {
  return prepare_routine(strew::prepare_segment_reduce, out, data, ids, options, workspace_size,
                         executor, to_op(op));
}

strew_status strew_prepare_segment_argmax(const strew_tensor* out, const strew_tensor* data,
                                          const strew_tensor* ids, const strew_options* options,
                                          size_t* workspace_size, strew_executor** executor) {
  return prepare_routine(strew::prepare_segment_argmax, out, data, ids, options, workspace_size,
                         executor);
}

strew_status strew_prepare_segment_argmin(const strew_tensor* out, const strew_tensor* data,
                                          const strew_tensor* ids, const strew_options* options,
                                          size_t* workspace_size, strew_executor** executor) {
  return prepare_routine(strew::prepare_segment_argmin, out, data, ids, options, workspace_size,
                         executor);
}

strew_status strew_prepare_segment_softmax(const strew_tensor* out, const strew_tensor* data,
                                           const strew_tensor* ids, int64_t num_segments,
                                           const strew_options* options, size_t* workspace_size,
                                           strew_executor** executor) {
  return prepare_routine(strew::prepare_segment_softmax, out, data, ids, options, workspace_size,
                         executor, unless_none(num_segments));
}

strew_status strew_prepare_segment_log_softmax(const strew_tensor* out, const strew_tensor* data,
                                               const strew_tensor* ids, int64_t num_segments,
                                               const strew_options* options, size_t* workspace_size,
                                               strew_executor** executor) {
  return prepare_routine(strew::prepare_segment_log_softmax, out, data, ids, options,
                         workspace_size, executor, unless_none(num_segments));
}

strew_status strew_prepare_coalesce(const strew_tensor* unique_ids, const strew_tensor* sums,
                                    const strew_tensor* data, const strew_unique_ids* found,
                                    const strew_options* options, size_t* workspace_size,
                                    strew_executor** executor) {
  const auto make = [&](LentThreads& threads, std::optional<strew::Plan>& /*kept*/) {
    return strew::prepare_coalesce(to_view(unique_ids, "unique_ids"), to_view(sums, "sums"),
                                   to_view(data, "data"), required(found, "found").ids,
                                   to_options(options, std::nullopt, threads));
  };
  return prepare(workspace_size, executor, [&] { return std::make_unique<RoutineExecutor>(make); });
}
