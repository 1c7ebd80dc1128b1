#pragma once

#include "strew/options.hpp"
#include "strew/strew.h"

namespace strew::c_api {

/// The caller's parallel-for, as the library's `Executor`.
class LentThreads final : public Executor {
 public:
  LentThreads() = default;
  LentThreads(strew_parallel_for loop, void* pool) : loop_(loop), pool_(pool) {}

  [[nodiscard]] int concurrency() const override;
  void parallel_for(int count, Task task, void* context) noexcept override {
    loop_(pool_, count, task, context);
  }

 private:
  strew_parallel_for loop_ = nullptr;
  void* pool_ = nullptr;
};

/// The tuning of every call that is given options. It is not exported: the fuzzer links these
/// objects, and sets it so that its small calls take the paths of large ones.
inline constinit Tuning tuning_for_tests;

/// `element` is the type of `fill_value`, if the call has a use for one. The result may point to
/// `threads`.
Options to_options(const strew_options* options, std::optional<DType> element,
                   LentThreads& threads);

/// The library refuses a number that is no op.
inline Op to_op(strew_op op) { return static_cast<Op>(op); }

}  // namespace strew::c_api
