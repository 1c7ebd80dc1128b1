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

strew_request reduction(const strew_tensor* out, const strew_tensor* data, const strew_tensor* ids,
                        strew_op op, const strew_options* options) {
  return {.name = "segment_reduce",
          .out = out,
          .indices = ids,
          .updates = data,
          .op = op,
          .options = options};
}

// `num_segments` must outlive the result.
strew_request within(const char* name, const strew_tensor* out, const strew_tensor* data,
                     const strew_tensor* ids, const strew_options* options,
                     const int64_t* num_segments = nullptr) {
  const bool is_given = num_segments != nullptr && unless_none(*num_segments);
  return {.name = name,
          .out = out,
          .x = data,
          .indices = ids,
          .options = options,
          .size = is_given ? num_segments : nullptr};
}

// One request for each result, which `executor` holds.
strew::Call reductions(const strew_segment_result* results, size_t count, const strew_tensor* data,
                       const strew_tensor* ids, const strew_options* options,
                       strew_executor& executor) {
  return strew::named("segment_reduce", [&] {
    if (count == 0) strew::fail_value("no op was given");
    strew_options own{.struct_size = sizeof own};
    if (options != nullptr) own = read_struct(options, "options");
    own.struct_size = sizeof own;
    if (own.fill_value != nullptr) {
      strew::fail_value("the options have a fill_value; give each result its own");
    }
    std::vector<strew::Request> requests;
    for (const strew_segment_result& result : std::span(&required(results, "results"), count)) {
      own.fill_value = result.fill_value;
      strew_request request = reduction(result.out, data, ids, result.op, &own);
      request.struct_size = sizeof request;
      requests.push_back(executor.requests.emplace_front(&request).get());
    }
    return strew::Call(requests);
  });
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
  return run(reduction(out, data, ids, op, options));
}

strew_status strew_segment_reduce_many(const strew_segment_result* results, size_t count,
                                       const strew_tensor* data, const strew_tensor* ids,
                                       const strew_options* options) {
  return guarded([&] {
    strew_executor held;
    reductions(results, count, data, ids, options, held).run();
  });
}

strew_status strew_segment_argmax(const strew_tensor* out, const strew_tensor* data,
                                  const strew_tensor* ids, const strew_options* options) {
  return run(within("segment_argmax", out, data, ids, options));
}

strew_status strew_segment_argmin(const strew_tensor* out, const strew_tensor* data,
                                  const strew_tensor* ids, const strew_options* options) {
  return run(within("segment_argmin", out, data, ids, options));
}

strew_status strew_segment_softmax(const strew_tensor* out, const strew_tensor* data,
                                   const strew_tensor* ids, int64_t num_segments,
                                   const strew_options* options) {
  return run(within("segment_softmax", out, data, ids, options, &num_segments));
}

strew_status strew_segment_log_softmax(const strew_tensor* out, const strew_tensor* data,
                                       const strew_tensor* ids, int64_t num_segments,
                                       const strew_options* options) {
  return run(within("segment_log_softmax", out, data, ids, options, &num_segments));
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
  return prepare(reduction(out, data, ids, op, options), workspace_size, executor);
}

strew_status strew_prepare_segment_reduce_many(const strew_segment_result* results, size_t count,
                                               const strew_tensor* data, const strew_tensor* ids,
                                               const strew_options* options, size_t* workspace_size,
                                               strew_executor** executor) {
  return prepare_call(workspace_size, executor, [&](strew_executor& made) {
    return reductions(results, count, data, ids, options, made);
  });
}

strew_status strew_prepare_segment_argmax(const strew_tensor* out, const strew_tensor* data,
                                          const strew_tensor* ids, const strew_options* options,
                                          size_t* workspace_size, strew_executor** executor) {
  return prepare(within("segment_argmax", out, data, ids, options), workspace_size, executor);
}

strew_status strew_prepare_segment_argmin(const strew_tensor* out, const strew_tensor* data,
                                          const strew_tensor* ids, const strew_options* options,
                                          size_t* workspace_size, strew_executor** executor) {
  return prepare(within("segment_argmin", out, data, ids, options), workspace_size, executor);
}

strew_status strew_prepare_segment_softmax(const strew_tensor* out, const strew_tensor* data,
                                           const strew_tensor* ids, int64_t num_segments,
                                           const strew_options* options, size_t* workspace_size,
                                           strew_executor** executor) {
  return prepare(within("segment_softmax", out, data, ids, options, &num_segments), workspace_size,
                 executor);
}

strew_status strew_prepare_segment_log_softmax(const strew_tensor* out, const strew_tensor* data,
                                               const strew_tensor* ids, int64_t num_segments,
                                               const strew_options* options, size_t* workspace_size,
                                               strew_executor** executor) {
  return prepare(within("segment_log_softmax", out, data, ids, options, &num_segments),
                 workspace_size, executor);
}

strew_status strew_prepare_coalesce(const strew_tensor* unique_ids, const strew_tensor* sums,
                                    const strew_tensor* data, const strew_unique_ids* found,
                                    const strew_options* options, size_t* workspace_size,
                                    strew_executor** executor) {
  return prepare_call(workspace_size, executor, [&](strew_executor& made) {
    return strew::prepare_coalesce(to_view(unique_ids, "unique_ids"), to_view(sums, "sums"),
                                   to_view(data, "data"), required(found, "found").ids,
                                   to_options(options, std::nullopt, made.threads));
  });
}
