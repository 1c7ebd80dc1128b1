#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "core/backend.hpp"
#include "core/fail.hpp"
#include "segments/workspace.hpp"
#include "strew/call.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

// What a call needs when it makes its own `x`, or is made of several scatters and gathers.

namespace strew {

class Accelerator;

/// `value` rounded to a float or complex type, or cast to an integer one, in which it must fit.
/// Every other type has only 0.
Scalar scalar_of(DType dtype, double value);

/// The ends of a real type's finite range.
Scalar lowest_of(DType dtype);
Scalar highest_of(DType dtype);

/// A dense row-major tensor with unspecified contents, for the length of one call. It lies in the
/// thread's `Workspace`, if there is one.
class Buffer {
 public:
  Buffer(DType dtype, const Dims& shape, Device device, void* stream);
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  [[nodiscard]] const MutableView& view() const { return view_; }

 private:
  const BackendEntry& backend_;
  void* stream_;
  MutableView view_;
  Workspace::Piece lent_;
};

/// One element on a device, to be read as a tensor of any shape. It must outlive its views.
class Constant {
 public:
  Constant(const Scalar& value, Device device, void* stream);

  /// All of its strides are 0.
  [[nodiscard]] View view(const Dims& shape) const;

 private:
  Scalar value_;
  std::optional<Buffer> on_device_;
};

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

/// The largest id plus 1, or 0 if none is 0 or more. Errors carry `name`. On a GPU it waits.
std::int64_t count_segments(const View& ids, const Options& options, std::string_view name);

/// Only those options that cannot change a result.
Options execution_options(const Options& options);

/// Null if the tensors are on the CPU. Throws `Error` unless they are on one device.
const Accelerator* accelerator_for(std::initializer_list<View> tensors, const Options& options);

/// Throws `Error` unless `view` is well formed and on the device of the call's data.
void check_on(Device device, const View& view, std::string_view name);

/// Throws `Error` unless a result of this dtype and shape, made on `device`, can be written to
/// `out`.
void check_result(const View& out, DType dtype, const Dims& shape, Device device,
                  std::string_view name);

/// `named`, for a body whose inner calls already go by `name`.
template <class Body>
decltype(auto) named_once(std::string_view name, Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(concat(name, ": "))) throw;
    throw Error(error.kind(), concat(name, ": ", error.what()));
  } catch (const std::bad_alloc&) {
    throw Error(ErrorKind::memory, concat(name, ": out of memory"));
  }
}

}  // namespace strew
