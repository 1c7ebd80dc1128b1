#include "running.hpp"

#include <algorithm>

#include "base/layout.hpp"
#include "interpreter.hpp"
#include "module.hpp"
#include "overrides.hpp"
#include "replay.hpp"
#include "results.hpp"
#include "runtime/steps.hpp"
#include "strew/names.hpp"

namespace strew::python {
namespace {

// Below this a call takes microseconds, while winning the GIL back can take milliseconds.
constexpr std::int64_t kWorkWorthReleasingGil = 1 << 14;

// A context variable and an exception class, which live as long as the process.
PyObject* explaining_variable = nullptr;
PyObject* explained_class = nullptr;

nb::dict fields_of(const Explanation& explanation) {
  nb::dict fields;
  fields["name"] = to_python(explanation.name);
  fields["form"] = to_python(name_of(explanation.form));
  fields["op"] = to_python(name_of(explanation.op));
  fields["negative"] = to_python(name_of(explanation.negative));
  fields["bounds"] = to_python(name_of(explanation.bounds));
  fields["accumulator"] = to_python(explanation.accumulator);
  fields["x_elements"] = explanation.x_elements;
  fields["x_strides"] = to_python(explanation.x_strides);
  fields["steps"] = explanation.steps;
  fields["index_depth"] = explanation.index_depth;
  fields["window_elements"] = explanation.window_elements;
  fields["skipped"] = explanation.skipped;
  fields["out_of_range"] = explanation.out_of_range;
  fields["backend"] = to_python(explanation.backend);
  fields["strategy"] = to_python(explanation.strategy);
  fields["kernel"] = to_python(explanation.kernel);
  fields["isa"] = to_python(explanation.isa);
  fields["threads"] = explanation.threads;
  fields["row_elements"] = explanation.row_elements;
  fields["scratch_bytes"] = explanation.scratch_bytes;
  return fields;
}

void explain_step(std::span<const Request> requests) {
  stop_if_observed(requests, true);
  Call call(requests);
  run_or_explain(call, requests.front().x.device);
}

bool may_take_long(const View& view) {
  return view.device.kind != Device::Kind::cpu ||
         element_count(view.shape) >= kWorkWorthReleasingGil / 2;
}

}  // namespace

void stop_if_observed(std::span<const Request> requests, bool is_step) {
  const nb::object observer = value_of(explaining_variable);
  if (!observer.is_valid() || PyCallable_Check(observer.ptr()) == 0) return;
  PyErr_SetObject(explained_class, nb::make_tuple(observe(observer, requests, is_step)).ptr());
  nb::raise_python_error();
}

void run_or_explain(Call& call, Device device) {
  if (value_of(explaining_variable).is_valid()) {
    const Explanation explanation = [&] {
      const ReleasedGil unlocked;
      return call.explain();
    }();
    PyErr_SetObject(explained_class, fields_of(explanation).ptr());
    nb::raise_python_error();
  }
  // On a GPU even a small call may wait for the stream.
  if (device.kind == Device::Kind::cpu && call.work() < kWorkWorthReleasingGil) return call.run();
  const ReleasedGil unlocked;
  call.run();
}

void run_steps(std::initializer_list<View> tensors, FunctionRef<void()> body) {
  if (value_of(explaining_variable).is_valid()) {
    const StepRunner explainer(explain_step);
    return body();
  }
  if (std::ranges::none_of(tensors, may_take_long)) return body();
  const ReleasedGil unlocked;
  body();
}

void bind_running(nb::module_& module) {
  explaining_variable = PyContextVar_New("strew.explaining", nullptr);
  // Not an Exception, so that no handler between `explain` and the call mistakes it for a failure.
  explained_class = PyErr_NewException("strew._core.Explained", PyExc_BaseException, nullptr);
  if (PyErr_Occurred() != nullptr) nb::raise_python_error();
  module.attr("explaining") = nb::handle(explaining_variable);
  module.attr("Explained") = nb::handle(explained_class);
}

}  // namespace strew::python
