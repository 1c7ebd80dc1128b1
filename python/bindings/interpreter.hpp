#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <chrono>
#include <thread>

// Entering the interpreter from C++ while other threads run.
//
// Before 3.14, Python ends a daemon thread that asks for the GIL during exit by unwinding its
// stack, which would free objects without the GIL and abort in the first destructor or catch-all.
// Such a thread sleeps here instead until the process ends, as it does in later Pythons.

namespace strew::python {

namespace nb = nanobind;

[[noreturn]] inline void sleep_until_exit() noexcept {
  for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
}

/// Lets other threads run Python for a scope.
class ReleasedGil {
 public:
  ReleasedGil() : state_(PyEval_SaveThread()) {}
  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      sleep_until_exit();
    }
  }

  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

 private:
  PyThreadState* state_;
};

/// Runs `call`, which may give up the GIL, and returns a new reference or else null with an error.
template <class Call>
nb::object enter_python(const Call& call) {
  PyObject* result = nullptr;
  try {
    result = call();
  } catch (...) {
    sleep_until_exit();
  }
  if (result == nullptr) nb::raise_python_error();
  return nb::steal(result);
}

/// Calls a function that is written in Python.
template <class... Objects>
nb::object call_python(nb::handle function, const Objects&... objects) {
  const std::array<PyObject*, sizeof...(Objects)> arguments{objects.ptr()...};
  return enter_python([&] {
    return PyObject_Vectorcall(function.ptr(), arguments.data(), arguments.size(), nullptr);
  });
}

/// A module's attribute, imported on first use and never freed. An import in a local static's
/// initialiser could deadlock, by yielding the GIL to a thread that waits for the static.
class Imported {
 public:
  constexpr Imported(const char* module, const char* name) : module_(module), name_(name) {}

  nb::handle get() {
    if (object_ == nullptr) {
      object_ = nb::getattr(nb::module_::import_(module_), name_).release().ptr();
    }
    return object_;
  }

 private:
  const char* module_;
  const char* name_;
  PyObject* object_ = nullptr;
};

}  // namespace strew::python
