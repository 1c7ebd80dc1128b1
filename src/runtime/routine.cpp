#include "strew/routine.hpp"

#include <utility>

#include "runtime/workspace.hpp"

namespace strew {

Routine::Routine(Device device, const Options& options, Body body)
    : device_(device), options_(options), body_(std::move(body)) {
  Workspace rehearsal(device_);  // NOLINT(misc-const-correctness): the steps count in it
  body_(options_);
  workspace_size_ = rehearsal.needed();
}

void Routine::run(std::span<std::byte> workspace, void* stream) {
  check_workspace(workspace, workspace_size_);
  Options options = options_;
  if (stream != nullptr) options.stream = stream;
  Workspace lent(device_, workspace);  // NOLINT(misc-const-correctness): the steps carve it
  body_(options);
}

}  // namespace strew
