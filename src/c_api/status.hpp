#pragma once

#include "strew/strew.h"

namespace strew::c_api {

/// Keeps the message of the exception being handled for `strew_last_error`, and returns its status.
strew_status record_current_exception() noexcept;

/// Every C function's body runs through this, so that no exception crosses.
template <class Body>
strew_status guarded(Body&& body) noexcept {
  try {
    body();
    return STREW_OK;
  } catch (...) {
    return record_current_exception();
  }
}

}  // namespace strew::c_api
