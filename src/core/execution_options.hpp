#pragma once

#include "strew/options.hpp"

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

}  // namespace strew
