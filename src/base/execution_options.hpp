#pragma once

#include "strew/options.hpp"
#include "strew/runtime.hpp"

namespace strew {

/// Only those options that cannot change a result.
inline Options execution_options(const Options& options) {
  return {.threads = options.threads,
          .backend = options.backend,
          .executor = options.executor,
          .scratch_limit = options.scratch_limit,
          .stream = options.stream,
          .index_status = options.index_status,
          .tuning = options.tuning};
}

/// The most threads that a call may use: its own limit, else its executor's, else the default.
inline int allowed_threads(const Options& options) {
  if (options.threads != 0) return options.threads;
  return options.executor != nullptr ? options.executor->concurrency() : get_num_threads();
}

}  // namespace strew
