#include "overrides.hpp"

#include "arguments.hpp"
#include "interpreter.hpp"
#include "module.hpp"
#include "replay.hpp"

namespace strew::python {
namespace {

// Below this a call takes microseconds, while winning the GIL back can take milliseconds.
constexpr std::int64_t kWorkWorthReleasingGil = 1 << 14;

struct Overrides {
  Options options;
  Counters counters;
};

// Two context variables and an exception class, which live as long as the process.
PyObject* overrides_variable = nullptr;
PyObject* explaining_variable = nullptr;
PyObject* explained_class = nullptr;

// Null if the variable is not set.
nb::object value_of(PyObject* variable) {
  PyObject* value = nullptr;
  if (PyContextVar_Get(variable, nullptr, &value) < 0) nb::raise_python_error();
  return nb::steal(value);
}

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

void construct(Overrides* place, nb::handle threads, nb::handle backend, nb::handle isa,
               nb::handle strategy, bool eager_threads, std::int64_t cache_bytes,
               nb::handle scratch_limit, bool count) {
  Options options{.threads = read_threads(threads),
                  .backend = read_enum<Backend>(backend, "backend"),
                  .tuning = {.isa = read_enum<Isa>(isa, "isa"),
                             .strategy = read_enum<Strategy>(strategy, "strategy"),
                             .eager_threads = eager_threads,
                             .cache_bytes = cache_bytes}};
  if (!scratch_limit.is_none()) options.scratch_limit = nb::cast<std::size_t>(scratch_limit);
  new (place) Overrides{options, {}};
  if (count) place->options.tuning.counters = &place->counters;
}

template <std::atomic<std::int64_t> Counters::* Counter>
std::int64_t count_of(const Overrides& overrides) {
  return overrides.counters.*Counter;
}

}  // namespace

void apply_overrides(Options& options) {
  const nb::object value = value_of(overrides_variable);
  if (!value.is_valid()) return;
  const Options& given = nb::cast<const Overrides&>(value).options;
  if (options.threads == 0) options.threads = given.threads;
  if (options.backend == Backend::unset) options.backend = given.backend;
  options.scratch_limit = given.scratch_limit;
  options.tuning = given.tuning;
}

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

void bind_overrides(nb::module_& module) {
  overrides_variable = PyContextVar_New("strew.overrides", nullptr);
  explaining_variable = PyContextVar_New("strew.explaining", nullptr);
  // Not an Exception, so that no handler between `explain` and the call mistakes it for a failure.
  explained_class = PyErr_NewException("strew._core.Explained", PyExc_BaseException, nullptr);
  if (PyErr_Occurred() != nullptr) nb::raise_python_error();
  module.attr("overrides") = nb::handle(overrides_variable);
  module.attr("explaining") = nb::handle(explaining_variable);
  module.attr("Explained") = nb::handle(explained_class);

  using nb::arg;
  nb::class_<Overrides>(module, "Overrides")
      .def("__init__", construct, arg("threads").none(), arg("backend").none(), arg("isa").none(),
           arg("strategy").none(), arg("eager_threads"), arg("cache_bytes"),
           arg("scratch_limit").none(), arg("count"))
      .def_prop_ro("steps_resolved", count_of<&Counters::steps_resolved>)
      .def_prop_ro("steps_dealt", count_of<&Counters::steps_dealt>)
      .def_prop_ro("elements", count_of<&Counters::elements>)
      .def_prop_ro("vector_elements", count_of<&Counters::vector_elements>);
}

}  // namespace strew::python
