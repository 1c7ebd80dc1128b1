#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "strew/detail/export.hpp"
#include "strew/explanation.hpp"
#include "strew/request.hpp"

namespace strew {

/// The shape that `request.out` must have. Ignores `request.out`, and reads no data, unless it has
/// to count the segments for a request without a `size`.
STREW_API Dims result_shape(const Request& request);

/// A checked and planned request. Every function of strew runs through one.
///
/// The constructor reads only shapes, types and addresses. The tensors' memory and plans must
/// outlive the `Call`; the request need not. It may run many times, from one thread at a time.
///
///     Call call({.row = &find_operator("scatter"), .out = x, .x = x, .indices = index,
///                .updates = updates, .op = Op::add});
///     call.run();
class STREW_API Call {
 public:
  explicit Call(const Request& request);
  /// Several requests as one: every input is read as it was before any of them, and if one is
  /// refused none has written. All must be on one device.
  explicit Call(std::span<const Request> requests);
  /// Internal.
  explicit Call(std::unique_ptr<Program> program);
  Call(Call&& other) noexcept;
  Call& operator=(Call&& other) noexcept;
  ~Call();

  [[nodiscard]] std::size_t workspace_size() const;
  /// Describes the first scatter or gather. Reads the indices, and throws where `run` would.
  [[nodiscard]] Explanation explain() const;

  /// Checks the index values and does the work. Throws `Error` and leaves the output as it was if
  /// an index is refused or memory runs out.
  void run();
  /// The same without allocating. `workspace` lives on the tensors' device, needs no alignment,
  /// and holds at least `workspace_size()` bytes. `stream` stands in for `Options::stream`.
  void run(std::span<std::byte> workspace, void* stream = nullptr);

 private:
  std::unique_ptr<Program> program_;
};

}  // namespace strew
