#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "c_api/status.hpp"
#include "c_api/structs.hpp"
#include "strew/strew.h"

/// What every first phase makes.
struct strew_executor {
  strew_executor() = default;
  strew_executor(const strew_executor&) = delete;
  strew_executor& operator=(const strew_executor&) = delete;
  virtual ~strew_executor() = default;

  [[nodiscard]] virtual std::size_t workspace_size() const = 0;
  virtual void run(std::span<std::byte> workspace, void* stream) = 0;
  virtual strew_explanation explain() = 0;
};

namespace strew::c_api {

/// A first phase, whose executor `make` returns as a `unique_ptr`.
template <class Make>
strew_status prepare(std::size_t* workspace_size, strew_executor** executor, Make make) {
  if (workspace_size != nullptr) *workspace_size = 0;
  if (executor != nullptr) *executor = nullptr;
  return guarded([&] {
    std::size_t& size = required(workspace_size, "workspace_size");
    strew_executor*& made = required(executor, "executor");
    made = make().release();
    size = made->workspace_size();
  });
}

}  // namespace strew::c_api
