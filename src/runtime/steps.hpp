#pragma once

#include <span>
#include <string_view>

#include "strew/call.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

// How a function that is made of several scatters and gathers runs them.

namespace strew {

/// Runs one of the scatters or gathers that do a call's real work.
void run_step(std::span<const Request> requests);
inline void run_step(const Request& request) { run_step({&request, 1}); }

/// While it lives, `run_step` on this thread hands its requests to `run` in place of running
/// them. That is how a call made of several steps is explained.
class StepRunner {
 public:
  using Function = void (*)(std::span<const Request> requests);

  explicit StepRunner(Function run);
  ~StepRunner();
  StepRunner(const StepRunner&) = delete;
  StepRunner& operator=(const StepRunner&) = delete;

 private:
  Function previous_;
};

/// Combines `updates`, broadcast, into `x` element by element: a scatter with one empty index.
void combine(const MutableView& out, const View& x, const View& updates, Op op,
             const Options& options, std::string_view name);

void copy(const MutableView& to, const View& from, const Options& options, std::string_view name);

/// Two copies as one call, so that a failure leaves neither made.
void copy_both(const MutableView& to, const View& from, const MutableView& other_to,
               const View& other_from, const Options& options, std::string_view name);

}  // namespace strew
