#pragma once

#include <cstddef>
#include <span>

#include "strew/view.hpp"

namespace strew {

/// While it lives, this thread's `Buffer`s and steps on its device take their memory from it, as
/// from a stack. One without memory is a rehearsal: it only counts, and no step runs.
class Workspace {
 public:
  explicit Workspace(Device device);
  /// `memory` needs no alignment.
  Workspace(Device device, std::span<std::byte> memory);
  ~Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  /// The bytes that would serve all that has been taken so far.
  [[nodiscard]] std::size_t needed() const;

  /// Whether tensors must be neither read nor written.
  static bool is_rehearsal();

  /// Memory of the thread's workspace, for as long as this lives.
  class Piece {
   public:
    Piece(Device device, std::size_t bytes);
    ~Piece();
    Piece(const Piece&) = delete;
    Piece& operator=(const Piece&) = delete;

    /// Null if there is no workspace or no room. A CPU step can outgrow its rehearsal, if the
    /// default number of threads has risen since.
    [[nodiscard]] std::byte* data() const { return data_; }

   private:
    Workspace* owner_ = nullptr;
    std::byte* data_ = nullptr;
    std::size_t begin_ = 0;
    std::size_t end_ = 0;
  };

 private:
  Device device_;
  std::byte* memory_;
  std::size_t capacity_;
  Workspace* previous_;
  bool rehearses_ = false;
  std::size_t used_ = 0;
  std::size_t peak_ = 0;
};

/// Throws `Error` unless the caller's `workspace` holds `needed` bytes.
void check_workspace(std::span<std::byte> workspace, std::size_t needed);

}  // namespace strew
