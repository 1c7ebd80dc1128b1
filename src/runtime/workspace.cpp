#include "runtime/workspace.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/arena.hpp"
#include "base/fail.hpp"

namespace strew {
namespace {

thread_local Workspace* current = nullptr;

// Plans depend on which tensors overlap, so a rehearsal's need addresses: ones that no real tensor
// can have.
constexpr std::uintptr_t kNowhere = std::uintptr_t{1} << 62U;

}  // namespace

Workspace::Workspace(Device device)
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    : Workspace(device, {reinterpret_cast<std::byte*>(kNowhere), kNowhere / 2}) {
  rehearses_ = true;
}

Workspace::Workspace(Device device, std::span<std::byte> memory)
    : device_(device),
      memory_(Arena::align(memory.data())),
      capacity_(memory.size() -
                std::min(memory.size(), static_cast<std::size_t>(memory_ - memory.data()))),
      previous_(std::exchange(current, this)) {}

Workspace::~Workspace() { current = previous_; }

std::size_t Workspace::needed() const { return peak_ == 0 ? 0 : peak_ + Arena::kAlignment; }

bool Workspace::is_rehearsal() { return current != nullptr && current->rehearses_; }

Workspace::Piece::Piece(Device device, std::size_t bytes) {
  if (current == nullptr || current->device_ != device) return;
  Arena rounded;
  rounded.take<std::byte>(static_cast<std::int64_t>(bytes));
  if (rounded.used() > current->capacity_ - current->used_) return;
  owner_ = current;
  begin_ = owner_->used_;
  end_ = owner_->used_ += rounded.used();
  owner_->peak_ = std::max(owner_->peak_, end_);
  data_ = owner_->memory_ + begin_;
}

Workspace::Piece::~Piece() {
  if (owner_ != nullptr && owner_->used_ == end_) owner_->used_ = begin_;
}

void check_workspace(std::span<std::byte> workspace, std::size_t needed) {
  if (workspace.size() < needed) {
    fail_value("the workspace has ", workspace.size(), " bytes, but the call needs ", needed);
  }
  if (workspace.data() == nullptr && needed > 0) fail_value("the workspace is null");
}

}  // namespace strew
