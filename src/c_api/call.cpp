#include "strew/call.hpp"

#include "c_api/executor.hpp"
#include "runtime/shapes.hpp"
#include "strew/names.hpp"

// The generic calls, which reach every operator.

using namespace strew::c_api;

namespace {

strew_explanation explain(strew_executor& executor) {
  const strew::Explanation found = executor.call.value().explain();
  const auto text = [&](std::string_view view) {
    return executor.texts.emplace(view).first->c_str();
  };
  strew_explanation result{.name = text(found.name),
                           .form = text(name_of(found.form)),
                           .op = text(name_of(found.op)),
                           .negative = text(name_of(found.negative)),
                           .bounds = text(name_of(found.bounds)),
                           .accumulator = text(found.accumulator),
                           .x_elements = found.x_elements,
                           .steps = found.steps,
                           .index_depth = found.index_depth,
                           .window_elements = found.window_elements,
                           .skipped = found.skipped,
                           .out_of_range = found.out_of_range,
                           .backend = text(found.backend),
                           .strategy = text(found.strategy),
                           .kernel = text(found.kernel),
                           .isa = text(found.isa),
                           .threads = found.threads,
                           .row_elements = found.row_elements,
                           .scratch_bytes = found.scratch_bytes};
  std::ranges::copy(found.x_strides, result.x_strides);
  return result;
}

}  // namespace

strew_status strew_run(const strew_request* request) {
  return guarded([&] { strew::run_once(OwnedRequest(request).get()); });
}

strew_status strew_result_shape(const strew_request* request, strew_shape* shape) {
  return guarded([&] {
    const OwnedRequest owned(request, Addresses::ignored);
    required(shape, "shape") = to_shape(result_shape(owned.get()));
  });
}

strew_status strew_prepare(const strew_request* request, size_t* workspace_size,
                           strew_executor** executor) {
  return strew_prepare_all(&request, 1, workspace_size, executor);
}

strew_status strew_prepare_all(const strew_request* const* requests, size_t count,
                               size_t* workspace_size, strew_executor** executor) {
  return prepare_call(workspace_size, executor, [&](strew_executor& made) {
    std::vector<strew::Request> converted;
    converted.reserve(count);
    for (const strew_request* request : std::span(&required(requests, "requests"), count)) {
      converted.push_back(made.requests.emplace_front(request).get());
    }
    return strew::Call(converted);
  });
}

strew_status strew_execute(void* workspace, size_t workspace_size, strew_executor* executor,
                           void* stream) {
  return guarded([&] {
    required(executor, "executor")
        .call.value()
        .run({static_cast<std::byte*>(workspace), workspace_size}, stream);
  });
}

void strew_destroy_executor(strew_executor* executor) { delete executor; }

strew_status strew_explain(strew_executor* executor, strew_explanation* explanation) {
  return guarded(
      [&] { write_struct(explain(required(executor, "executor")), explanation, "explanation"); });
}
