#include "strew/routine.hpp"

#include <utility>

#include "core/fail.hpp"
#include "segments/workspace.hpp"

namespace strew {

Routine::Routine(Device device, const Options& options, Body body)
    : device_(device), options_(options), body_(std::move(body)) {
  Workspace rehearsal(device_);  // NOLINT(misc-const-correctness): the steps count in it
  body_(options_);
  workspace_size_ = rehearsal.needed();
}

void Routine::run(std::span<std::byte> workspace, void* stream) {
  if (workspace.size() < workspace_size_) {
    fail_value("the workspace has ", workspace.size(), " bytes, but the call needs ",
               workspace_size_);
  }
  if (workspace.data() == nullptr && workspace_size_ > 0) fail_value("the workspace is null");
  Options options = options_;
  if (stream != nullptr) options.stream = stream;
  Workspace lent(device_, workspace);  // NOLINT(misc-const-correctness): the steps carve it
  body_(options);
}

}  // namespace strew
