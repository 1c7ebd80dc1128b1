#pragma once

#include "../module.hpp"
#include "strew/options.hpp"
#include "strew/request.hpp"
#include "strew/view.hpp"

// Ordinary PyTorch tensors, read through their attributes at a fraction of what Python's
// conversions cost. Whatever is unusual is left to `strew.frameworks.torch._adapter`, which also
// words the errors.

namespace strew::python::torch_tensors {

/// Whether `x`, or the first of a tuple, is an ordinary tensor and PyTorch need not see the call.
bool go_direct(nb::handle x);

/// `argument` with buffers in the place of its tensors. Null if one of them is unusual.
nb::object buffers_of(nb::handle argument);

/// Sets the threads, or the stream and the status word, for a call on `x`.
void set_execution(Options& options, nb::handle x, nb::handle its_buffer);

/// The new tensors of one call, on the device of `like`.
class NewTensors {
 public:
  /// They are row-major, but for a scatter into `like`, whose result keeps its memory order.
  NewTensors(nb::handle like, nb::handle its_buffer, const Request& request);

  /// Makes an uninitialised tensor, of int64 or else of the dtype of `like`, in place of any
  /// earlier one of that kind. Returns its buffer.
  nb::object add(const Dims& shape, bool holds_positions);
  /// The tensors, after a given `out` unless that is None: the only one, or else a pair.
  [[nodiscard]] nb::object results(nb::handle out) const;

 private:
  nb::handle like_;
  nb::handle buffer_;
  bool keeps_order_;
  nb::object values_;
  nb::object positions_;
};

/// Tells autograd that a tensor, or each of a tuple, has changed.
void note_write(nb::handle out);

}  // namespace strew::python::torch_tensors
