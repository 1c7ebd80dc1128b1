#pragma once

#include <cstddef>
#include <memory>

#include "spec/index_errors.hpp"
#include "spec/planned_index.hpp"
#include "spec/problem.hpp"
#include "strew/explanation.hpp"
#include "strew/options.hpp"

namespace strew {

/// The memory and the stream that a job borrows for one run.
struct Resources {
  /// `Job::scratch_bytes()` on the problem's device, aligned as an `Arena` needs.
  std::byte* scratch = nullptr;
  void* stream = nullptr;
};

/// One problem, as a back end has prepared it. It refers to the problem, whose shapes and strides
/// stay fixed but whose addresses it must read anew at each run. Any addresses will do, aligned or
/// not, at which no input overlaps the output.
class Job {
 public:
  virtual ~Job() = default;

  [[nodiscard]] virtual std::size_t scratch_bytes() const = 0;

  /// Fills in the back end's part: its name, strategy, threads and so on.
  virtual void describe(Explanation& explanation) const = 0;

  /// As the free function, wherever the indices live.
  [[nodiscard]] virtual IndexErrorCounts scan_index_errors(void* stream) const = 0;

  /// Throws if an index is refused, be it the row index of the updates. Writes only scratch.
  virtual void check(const Resources& resources) const = 0;

  /// Does the work, and allocates nothing, except on a GPU for elements that were aligned when it
  /// was planned and no longer are. Unless `checked` says that `check` has passed, it also throws
  /// for a refused index, leaving the output as it was if that is not disposable.
  virtual void run(const Resources& resources, bool checked) const = 0;

  /// The sorted steps for a `Plan` to keep, if the back end can use them. The job scatters single
  /// bytes, in order, into a dense tensor, and its indices have been checked.
  [[nodiscard]] virtual std::unique_ptr<const Grouping> group(
      const Resources& /*resources*/) const {
    return nullptr;
  }
};

}  // namespace strew
