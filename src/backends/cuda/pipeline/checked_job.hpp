#pragma once

#include <cstdint>

#include "backends/cuda/pipeline/run_context.hpp"
#include "backends/cuda/strategies/limits.hpp"
#include "backends/job.hpp"

namespace strew::cuda {

/// What the jobs on a GPU share: how their indices are checked, and their plans kept alive.
class CheckedJob : public Job {
 public:
  CheckedJob(const Problem& problem, const Options& options);

  [[nodiscard]] IndexErrorCounts scan_index_errors(void* stream) const override;
  void check(const Resources& resources) const override;
  void run(const Resources& resources, bool checked) const final;

 protected:
  /// Queues the work, on the current device. Of the indices, only the components are left for
  /// `context` to check.
  virtual void enqueue(RunContext& context) const = 0;

  [[nodiscard]] int device() const { return problem_.x.device.id; }

  const Problem& problem_;
  std::int32_t* status_;
  Limits limits_;

 private:
  void check_rows_and_offsets(const Resources& resources) const;
};

}  // namespace strew::cuda
