#include <nanobind/ndarray.h>

#include "arguments.hpp"
#include "arrays.hpp"
#include "backends/planned_steps.hpp"
#include "backends/registry.hpp"
#include "base/fail.hpp"
#include "base/layout.hpp"
#include "call/running.hpp"
#include "interpreter.hpp"
#include "plan_object.hpp"
#include "results.hpp"
#include "spec/planned_index.hpp"

namespace strew::python {
namespace {

constexpr const char* kDescription = R"(An index whose work is done once. `strew.plan` makes one.

It stands wherever an index does, cannot change, and may be shared between threads.)";

Options read_options(nb::handle negative, nb::handle bounds, nb::handle threads,
                     nb::handle operands) {
  Options options{.negative = read_enum<Negative>(negative, "negative"),
                  .bounds = read_enum<Bounds>(bounds, "bounds"),
                  .threads = read_threads(threads)};
  set_execution(options, operands);
  return options;
}

void check_size(const Dims& extents, nb::handle size) {
  for (const std::int64_t extent : extents) {
    if (extent < 0) fail_value("size is ", nb::repr(size).c_str(), ", but cannot be negative");
  }
}

template <class Build>
auto without_gil(const Build& build) {
  const ReleasedGil unlocked;
  return build();
}

PlanObject wrap(const Plan& plan, bool tuples = false) {
  static constinit Imported numpy_dtype("numpy", "dtype");
  return {.plan = plan,
          .index = plan.index(),
          .dtype = numpy_dtype.get()(to_python(name_of(plan.index().dtype))),
          .size = tuples ? nb::object(to_python(plan.size())) : nb::int_(plan.size()[0]),
          .negative = to_python(name_of(plan.negative())),
          .bounds = to_python(name_of(plan.bounds()))};
}

PlanObject plan_view(const View& index, nb::handle size, const Options& options) {
  const bool tuples = PyTuple_Check(size.ptr());
  const Dims extents = tuples ? read_extents(size, "size") : Dims{read_integer(size, "size")};
  check_size(extents, size);
  const auto build = [&] {
    return tuples ? Plan::for_nd(index, extents, options) : Plan(index, extents[0], options);
  };
  return wrap(without_gil(build), tuples);
}

PlanObject make_plan(nb::handle index, nb::handle size, nb::handle negative, nb::handle bounds,
                     nb::handle threads, nb::handle operands) {
  const Options options = read_options(negative, bounds, threads, operands);
  return plan_view(input_view(index, "the index"), size, options);
}

PlanObject make_plan_from_offsets(nb::handle offsets, nb::handle negative, nb::handle bounds,
                                  nb::handle threads, nb::handle operands) {
  const Options options = read_options(negative, bounds, threads, operands);
  const View view = input_view(offsets, "offsets");
  return wrap(without_gil([&] { return Plan::from_offsets(view, options); }));
}

// None unless `self` is the sources of a pair.
nb::object targets_of(const nb::object& self) {
  const auto& sources = nb::cast<const PlanObject&>(self);
  const std::optional<Plan> partner = sources.plan ? sources.plan->partner() : std::nullopt;
  if (!partner || !sources.sources.is_none()) return nb::none();
  PlanObject targets = wrap(*partner);
  targets.sources = self;
  return nb::cast(std::move(targets));
}

Dims read_edge_sizes(nb::handle size) {
  const bool has_each = nb::isinstance<nb::tuple>(size) || nb::isinstance<nb::list>(size);
  const Dims extents =
      has_each ? read_extents(size, "size") : Dims::filled(2, read_integer(size, "size"));
  if (extents.size() != 2) {
    fail_value("size is ", nb::repr(size).c_str(),
               ", but must be the number of nodes, or a pair: that of sources and that of targets");
  }
  check_size(extents, size);
  return extents;
}

nb::tuple make_edge_plans(nb::handle source_index, nb::handle target_index, nb::handle size,
                          nb::handle negative, nb::handle bounds, nb::handle threads,
                          nb::handle operands) {
  const Options options = read_options(negative, bounds, threads, operands);
  const View from = input_view(source_index, "source_index");
  const View to = input_view(target_index, "target_index");
  const Dims extents = read_edge_sizes(size);
  const auto build = [&] { return Plan::for_edges(from, to, extents[0], extents[1], options); };
  const nb::object sources = nb::cast(wrap(without_gil(build).sources));
  return nb::make_tuple(sources, targets_of(sources));
}

PlanObject make_traced_plan(nb::handle index, nb::handle size, nb::handle negative,
                            nb::handle bounds) {
  return {.size = nb::borrow(size),
          .negative = nb::borrow(negative),
          .bounds = nb::borrow(bounds),
          .held = nb::make_tuple(index)};
}

nb::object dtype_of(const PlanObject& self) {
  return self.plan ? self.dtype : nb::getattr(self.held[0], "dtype");
}

nb::tuple shape_of(const PlanObject& self) {
  return self.plan ? to_python(self.index.shape) : nb::tuple(nb::getattr(self.held[0], "shape"));
}

nb::object device_of(const PlanObject& self) {
  return self.plan ? to_python(concat(self.index.device)) : nb::none();
}

// What inference takes for a traced plan: one of no steps, whose view repeats a 0 in the right
// shape.
PlanObject outline_of(const PlanObject& self) {
  static constinit Imported numpy_empty("numpy", "empty");
  static constexpr std::int64_t kZero = 0;
  const bool tuples = PyTuple_Check(self.size.ptr());
  const nb::object none =
      numpy_empty.get()(nb::make_tuple(0, tuples ? nb::len(self.size) : 1), dtype_of(self));
  PlanObject outline = plan_view(input_view(none, "the index"), self.size,
                                 {.negative = read_enum<Negative>(self.negative, "negative"),
                                  .bounds = read_enum<Bounds>(self.bounds, "bounds")});
  outline.index.data = &kZero;
  outline.index.shape = read_extents(shape_of(self), "the shape of the index");
  outline.index.strides = Dims::filled(outline.index.rank(), 0);
  return outline;
}

nb::str describe(nb::handle self) {
  if (as_plan(self) == nullptr) {
    return nb::str(
               "<strew.Plan of {0._held[0]!r} into size {0.size}, negative={0.negative!r}, "
               "bounds={0.bounds!r}>")
        .format(self);
  }
  return nb::str(
             "<strew.Plan of {0.dtype}{0.shape} into size {0.size}, negative={0.negative!r}, "
             "bounds={0.bounds!r}, on {0.device}>")
      .format(self);
}

// Keeps a plan alive for a framework that reads its index on `stream`.
struct Loan {
  nb::object plan;
  void* stream;
};

void end_loan(void* share) noexcept {
  const std::unique_ptr<Loan> loan(static_cast<Loan*>(share));
  try {
    note_plan_use(as_plan(loan->plan)->index, loan->stream);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the device has failed, and the next call says so
  }
}

nb::object export_index(const nb::object& self, std::uintptr_t stream) {
  const View& index = plan_of(nb::cast<const PlanObject&>(self)).index();
  const InlineVector<std::size_t, kMaxRank> shape(index.shape.begin(), index.shape.end());
  const auto code =
      kUnsigned.contains(index.dtype) ? nb::dlpack::dtype_code::UInt : nb::dlpack::dtype_code::Int;
  const nb::dlpack::dtype dtype{static_cast<std::uint8_t>(code),
                                static_cast<std::uint8_t>(8 * size_of(index.dtype)), 1};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): frameworks hand out their streams as integers
  const nb::capsule owner(new Loan{self, reinterpret_cast<void*>(stream)}, end_loan);
  return nb::cast(nb::ndarray<>(const_cast<void*>(index.data), shape.size(), shape.begin(), owner,
                                nullptr, dtype, static_cast<int>(index.device.kind),
                                index.device.id));
}

nb::bytes download_index(const PlanObject& self) {
  const View& index = plan_of(self).index();
  std::vector<std::byte> copy;
  const View host = without_gil(
      [&] { return select_backend(index.device, Backend::unset).download(index, copy, nullptr); });
  return nb::bytes(host.data, static_cast<std::size_t>(byte_count(host)));
}

// A getter in C, which is the one kind of computed attribute that torch.compile reads as it is.
PyObject* parts_for_dynamo(PyObject* self, void* /*closure*/) {
  static constinit Imported parts_of("strew.frameworks.torch._plans", "parts_of");
  try {
    return call_python(parts_of.get(), nb::handle(self)).release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
    return nullptr;
  }
}

nb::object reduce(nb::handle self, nb::handle /*protocol*/) {
  static constinit Imported reduce_plan("strew._api.stored_plan", "reduce_plan");
  return call_python(reduce_plan.get(), self);
}

void set_state(PlanObject* place, nb::handle state) {
  static constinit Imported restore_plan("strew._api.stored_plan", "restore_plan");
  new (place) PlanObject(nb::cast<const PlanObject&>(call_python(restore_plan.get(), state)));
}

// An array would have lost the plan's policies.
void refuse_conversion(nb::handle /*self*/, const nb::args& /*args*/,
                       const nb::kwargs& /*kwargs*/) {
  fail_type("a plan cannot be used as an array here; pass the index that it was made from");
}

void refuse_construction(nb::handle /*self*/, const nb::args& /*args*/,
                         const nb::kwargs& /*kwargs*/) {
  fail_type("make a Plan with strew.plan(index, size)");
}

}  // namespace

const Plan& plan_of(const PlanObject& object) {
  if (!object.plan) fail_type("the plan is traced, but here its index must be known");
  return *object.plan;
}

void bind_plan(nb::module_& module) {
  using Self = const PlanObject&;
  static PyGetSetDef getters[] = {{"_for_dynamo", parts_for_dynamo, nullptr, nullptr, nullptr}, {}};
  static const PyType_Slot slots[] = {{Py_tp_getset, getters}, {}};
  nb::class_<PlanObject> type(module, "Plan", kDescription, nb::is_final(), nb::type_slots(slots),
                              nb::is_weak_referenceable());
  type.def("__init__", refuse_construction)
      .def_ro("size", &PlanObject::size, "The extent of the indexed axis, or a tuple of them.")
      .def_prop_ro("dtype", dtype_of, "The NumPy dtype of the index.")
      .def_prop_ro("shape", shape_of, "The shape of the index.")
      .def_prop_ro(
          "ndim", [](Self self) { return shape_of(self).size(); }, "The rank of the index.")
      .def_ro("negative", &PlanObject::negative,
              "The rule for negative indices, or None if each call follows its own.")
      .def_ro("bounds", &PlanObject::bounds, "The rule for indices out of range.")
      .def_prop_ro("device", device_of,
                   "Where the plan lives, such as 'cpu' or 'cuda:0'. None if JAX holds its index.")
      .def_ro("_held", &PlanObject::held)
      .def_ro("_sources", &PlanObject::sources)
      .def_prop_ro("_address",
                   [](Self self) { return reinterpret_cast<std::uintptr_t>(self.index.data); })
      .def_prop_ro("_is_from_offsets",
                   [](Self self) { return plan_of(self).index().plan->is_from_offsets; })
      .def("_targets", targets_of)
      .def("_alias", [](Self self) { return self; })
      .def("_outline", outline_of)
      .def("_download", download_index)
      .def("_export", export_index)
      .def("__repr__", describe)
      .def("__copy__", [](nb::object self) { return self; })
      .def("__deepcopy__", [](nb::object self, nb::handle /*memo*/) { return self; })
      .def("__reduce_ex__", reduce)
      .def("__setstate__", set_state, nb::arg().none())
      .def("__array__", refuse_conversion);
  type.attr("__module__") = "strew";
  plan_type = reinterpret_cast<PyTypeObject*>(type.ptr());

  define(module, "make_plan", make_plan);
  define(module, "make_plan_from_offsets", make_plan_from_offsets);
  define(module, "make_edge_plans", make_edge_plans);
  define(module, "make_traced_plan", make_traced_plan);
}

}  // namespace strew::python
