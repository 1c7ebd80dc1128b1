#pragma once

#include <cstdint>
#include <vector>

#include "backends/backend.hpp"
#include "backends/cuda/kernels/launchers.hpp"

namespace strew::cuda {

/// One run of a job, as a strategy sees it. Kernels *report* a refused index by setting a word, and
/// nothing may be written after that. Either the host waits to read the word, or it is the caller's
/// status word, which each writing kernel reads first.
class RunContext {
 public:
  /// `status` may be null. `checked` says that the indices have passed already.
  RunContext(const Problem& problem, std::int32_t* status, const Resources& resources,
             bool checked);

  [[nodiscard]] std::byte* scratch() const { return scratch_; }
  [[nodiscard]] cudaStream_t stream() const { return queue_.stream; }

  /// Where a kernel that reads every index reports; null if there is nothing left to find.
  [[nodiscard]] std::int32_t* refusal() const { return refusal_; }

  /// Whether the output may be written by the very kernel that reports.
  [[nodiscard]] bool may_write_unchecked() const;

  /// Launches a kernel that only reports, if that is needed, and then calls `take_verdict`.
  void check_indices();

  /// Call it once a kernel that reports has been launched. Without a status word, waits for it and
  /// throws if an index was refused.
  void take_verdict();

  /// Where to launch what writes the output. The first call copies `x` there if that is needed.
  Queue begin_writing();

 private:
  const Problem& problem_;
  std::byte* scratch_;
  Queue queue_;
  std::int32_t* refusal_ = nullptr;
  bool copied_ = false;
};

void check_status_word(const std::int32_t* status);

/// Where a kernel reports a refusal: `status`, or else a cleared word that the host may read once
/// it has waited for `stream`.
std::int32_t* refusal_word(std::int32_t* status, cudaStream_t stream);

/// One element, as `Movement::fill` wants it.
Bytes16 repeated(const std::byte* element, DType dtype);

/// `out` must not be empty.
void fill_tensor(const MutableView& out, const Scalar& value, Queue queue);

/// Returns the same elements in `copy`, on the host.
View copy_to_host(const View& view, std::vector<std::byte>& copy, cudaStream_t stream);

/// `scan_index_errors` on a host copy of the indices. It waits for `stream`.
IndexErrorCounts scan_index_errors_on_host(const Problem& problem, cudaStream_t stream);

}  // namespace strew::cuda
