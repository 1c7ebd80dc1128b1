#pragma once

#include <utility>

#include "strew/call.hpp"

// What the public functions of one stage come to. `request` holds the attributes.

namespace strew {

inline void run_on(const Operator& op_def, const MutableView& out, const View& x,
                   const View& indices, Request&& request) {
  request.row = &op_def;
  request.out = out;
  request.x = x;
  request.indices = indices;
  Call(request).run();
}

inline void run_on(const Operator& op_def, const MutableView& out, const View& x,
                   const View& indices, const View& updates, Request&& request) {
  request.updates = updates;
  run_on(op_def, out, x, indices, std::move(request));
}

}  // namespace strew
