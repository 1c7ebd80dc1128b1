#pragma once

#include <memory>

#include "backends/cpu/kernels/messages/kernels.hpp"
#include "backends/cpu/messages/ends.hpp"
#include "backends/job.hpp"

// Problems on rows of floats that lie at the ends of edges: `gather_scatter` and `gather_dot`.

namespace strew::cpu::messages {

/// For a problem whose values have a row index. Null where the kernels do not serve, or would not
/// pay.
std::unique_ptr<Job> prepare(const Problem& problem, const Options& options);

std::unique_ptr<Job> prepare_fold(const Problem& problem, const Options& options);
std::unique_ptr<Job> prepare_singles(const Problem& problem, const Options& options);
std::unique_ptr<Job> prepare_dots(const Problem& problem, const Options& options);

/// What those jobs share.
class EdgeJob : public Job {
 public:
  [[nodiscard]] IndexErrorCounts scan_index_errors(void* stream) const final;
  void check(const Resources& resources) const final;

 protected:
  /// `rows_moved` counts those that are read or written.
  EdgeJob(const Problem& problem, const Options& options, std::int64_t rows_moved);

  void describe_as(Explanation& explanation, Strategy strategy, std::string_view kernel) const;
  [[nodiscard]] Ends ends() const { return {problem_, kernels_, counters_}; }
  /// A table whose rows are read in no order.
  [[nodiscard]] NodeRows rows_of(const View& table) const;
  [[nodiscard]] GateRows gate_rows() const;
  /// Calls `task(part, parts)` on each of as many parts as suit the threads at hand.
  void for_each_part(FunctionRef<void(std::int64_t, std::int64_t)> task) const;
  void count_elements() const;

  const Problem& problem_;
  const Isa isa_;
  const Kernels& kernels_;
  Counters* const counters_;
  const std::int64_t cache_bytes_;
  const std::int64_t shared_cache_bytes_;
  const std::int64_t width_;
  /// For checking and listing the edges.
  const Workers workers_;

 private:
  const Workers part_workers_;
};

EdgeWeights weights_of(const View& scale);

}  // namespace strew::cpu::messages
