#pragma once

#include <cstddef>
#include <forward_list>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "c_api/request.hpp"
#include "c_api/status.hpp"
#include "c_api/structs.hpp"
#include "strew/call.hpp"
#include "strew/strew.h"

/// What every `strew_prepare*` function makes.
struct strew_executor {
  // These hold the plans and the lent threads that `call` refers to.
  std::forward_list<strew::c_api::OwnedRequest> requests;
  strew::c_api::LentThreads threads;

  std::optional<strew::Call> call;
  /// Owns the strings that a `strew_explanation` points to.
  std::set<std::string> texts;
};

namespace strew::c_api {

/// The body of a `strew_prepare*` function. `make(executor)` returns the `Call`.
template <class Make>
strew_status prepare_call(std::size_t* workspace_size, strew_executor** executor, Make make) {
  if (workspace_size != nullptr) *workspace_size = 0;
  if (executor != nullptr) *executor = nullptr;
  return guarded([&] {
    std::size_t& size = required(workspace_size, "workspace_size");
    strew_executor*& result = required(executor, "executor");
    auto made = std::make_unique<strew_executor>();
    size = made->call.emplace(make(*made)).workspace_size();
    result = made.release();
  });
}

// `strew_run` and `strew_prepare`, for the named calls.

inline strew_status run(strew_request request) {
  request.struct_size = sizeof(request);
  return strew_run(&request);
}

inline strew_status prepare(strew_request request, std::size_t* workspace_size,
                            strew_executor** executor) {
  request.struct_size = sizeof(request);
  return strew_prepare(&request, workspace_size, executor);
}

}  // namespace strew::c_api
