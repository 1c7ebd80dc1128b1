#include "c_api/status.hpp"

#include <cstdio>
#include <new>

#include "strew/error.hpp"

namespace strew::c_api {
namespace {

// Of fixed size, so that reporting a lack of memory needs none.
thread_local char last_error[2048];

strew_status record(strew_status status, const char* message) noexcept {
  std::snprintf(last_error, sizeof last_error, "%s", message);
  return status;
}

strew_status status_of(ErrorKind kind) noexcept {
  switch (kind) {
    case ErrorKind::index:
      return STREW_ERROR_INDEX;
    case ErrorKind::type:
      return STREW_ERROR_TYPE;
    case ErrorKind::value:
      return STREW_ERROR_VALUE;
    case ErrorKind::memory:
      return STREW_ERROR_MEMORY;
    case ErrorKind::device:
      return STREW_ERROR_DEVICE;
  }
  return STREW_ERROR_INTERNAL;
}

}  // namespace

strew_status record_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return record(status_of(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return record(STREW_ERROR_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return record(STREW_ERROR_INTERNAL, error.what());
  } catch (...) {
    return record(STREW_ERROR_INTERNAL, "an exception of unknown type");
  }
}

}  // namespace strew::c_api

const char* strew_last_error() { return strew::c_api::last_error; }
