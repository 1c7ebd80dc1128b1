#include "strew/call.hpp"

#include <forward_list>
#include <set>
#include <string>

#include "c_api/executor.hpp"
#include "c_api/request.hpp"
#include "c_api/status.hpp"
#include "c_api/structs.hpp"
#include "strew/names.hpp"

// The generic calls, which reach every row of the operator table.

using namespace strew::c_api;

namespace {

struct CallExecutor final : strew_executor {
  explicit CallExecutor(std::span<const strew_request* const> given) : call(convert(given)) {}

  [[nodiscard]] std::size_t workspace_size() const override { return call.workspace_size(); }

  void run(std::span<std::byte> workspace, void* stream) override { call.run(workspace, stream); }

  strew_explanation explain() override {
    const strew::Explanation found = call.explain();
    const auto text = [this](std::string_view view) { return texts.emplace(view).first->c_str(); };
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

  std::vector<strew::Request> convert(std::span<const strew_request* const> given) {
    std::vector<strew::Request> converted;
    converted.reserve(given.size());
    for (const strew_request* request : given) {
      converted.push_back(requests.emplace_front(request).get());
    }
    return converted;
  }

  // They hold the lent threads that `call` runs on.
  std::forward_list<OwnedRequest> requests;
  strew::Call call;
  // What explanations point to.
  std::set<std::string> texts;
};

}  // namespace

strew_status strew_run(const strew_request* request) {
  return guarded([&] { strew::Call(OwnedRequest(request).get()).run(); });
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
  return prepare(workspace_size, executor, [&] {
    return std::make_unique<CallExecutor>(std::span(&required(requests, "requests"), count));
  });
}

strew_status strew_execute(void* workspace, size_t workspace_size, strew_executor* executor,
                           void* stream) {
  return guarded([&] {
    required(executor, "executor")
        .run({static_cast<std::byte*>(workspace), workspace_size}, stream);
  });
}

void strew_destroy_executor(strew_executor* executor) { delete executor; }

strew_status strew_explain(strew_executor* executor, strew_explanation* explanation) {
  return guarded(
      [&] { write_struct(required(executor, "executor").explain(), explanation, "explanation"); });
}
