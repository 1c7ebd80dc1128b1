#include "overrides.hpp"

#include "../arguments.hpp"

namespace strew::python {
namespace {

struct Overrides {
  Options options;
  Counters counters;
};

// A context variable, which lives as long as the process.
PyObject* overrides_variable = nullptr;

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

nb::object value_of(PyObject* variable) {
  PyObject* value = nullptr;
  if (PyContextVar_Get(variable, nullptr, &value) < 0) nb::raise_python_error();
  return nb::steal(value);
}

void apply_overrides(Options& options) {
  const nb::object value = value_of(overrides_variable);
  if (!value.is_valid()) return;
  const Options& given = nb::cast<const Overrides&>(value).options;
  if (options.threads == 0) options.threads = given.threads;
  if (options.backend == Backend::unset) options.backend = given.backend;
  options.scratch_limit = given.scratch_limit;
  options.tuning = given.tuning;
}

void bind_overrides(nb::module_& module) {
  overrides_variable = PyContextVar_New("strew.overrides", nullptr);
  if (PyErr_Occurred() != nullptr) nb::raise_python_error();
  module.attr("overrides") = nb::handle(overrides_variable);

  using nb::arg;
  nb::class_<Overrides>(module, "Overrides")
      .def("__init__", construct, arg("threads").none(), arg("backend").none(), arg("isa").none(),
           arg("strategy").none(), arg("eager_threads"), arg("cache_bytes"),
           arg("scratch_limit").none(), arg("count"))
      .def_prop_ro("steps_resolved", count_of<&Counters::steps_resolved>)
      .def_prop_ro("steps_partitioned", count_of<&Counters::steps_partitioned>)
      .def_prop_ro("elements", count_of<&Counters::elements>)
      .def_prop_ro("vector_elements", count_of<&Counters::vector_elements>);
}

}  // namespace strew::python
