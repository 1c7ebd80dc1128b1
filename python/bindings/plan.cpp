#include <nanobind/ndarray.h>

#include "arguments.hpp"
#include "arrays.hpp"
#include "backends/planned_steps.hpp"
#include "base/fail.hpp"
#include "call/running.hpp"
#include "interpreter.hpp"
#include "plan_object.hpp"
#include "results.hpp"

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

PlanObject make_plan(nb::handle index, nb::handle size, nb::handle negative, nb::handle bounds,
                     nb::handle threads, nb::handle operands) {
  const Options options = read_options(negative, bounds, threads, operands);
  const View view = input_view(index, "the index");
  const bool tuples = PyTuple_Check(size.ptr());
  const Dims extents = tuples ? read_extents(size, "size") : Dims{read_integer(size, "size")};
  for (const std::int64_t extent : extents) {
    if (extent < 0) fail_value("size is ", nb::repr(size).c_str(), ", but cannot be negative");
  }
  const auto build = [&] {
    const ReleasedGil unlocked;
    return tuples ? Plan::for_nd(view, extents, options) : Plan(view, extents[0], options);
  };
  return {build(), index.attr("dtype"),
          tuples ? nb::object(to_python(extents)) : nb::object(nb::int_(extents[0]))};
}

PlanObject make_plan_from_offsets(nb::handle offsets, nb::handle negative, nb::handle bounds,
                                  nb::handle threads, nb::handle operands) {
  const Options options = read_options(negative, bounds, threads, operands);
  const View view = input_view(offsets, "offsets");
  const auto build = [&] {
    const ReleasedGil unlocked;
    return Plan::from_offsets(view, options);
  };
  return {build(), new_positions({0}).attr("dtype"), nb::int_(view.shape[0] - 1)};
}

nb::object device_of(const PlanObject& self) { return to_python(concat(self.plan.index().device)); }

nb::str describe(nb::handle self) {
  return nb::str(
             "<strew.Plan of {0.dtype}{0.shape} into size {0.size}, negative={0.negative!r}, "
             "bounds={0.bounds!r}, on {0.device}>")
      .format(self);
}

// Keeps a plan's memory alive for a framework that reads it on `stream`.
struct Loan {
  Plan plan;
  void* stream;
};

void end_loan(void* share) noexcept {
  const std::unique_ptr<Loan> loan(static_cast<Loan*>(share));
  try {
    note_plan_use(loan->plan.index(), loan->stream);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the device has failed, and the next call says so
  }
}

nb::object export_index(const PlanObject& self, std::uintptr_t stream) {
  const View& index = self.plan.index();
  const InlineVector<std::size_t, kMaxRank> shape(index.shape.begin(), index.shape.end());
  const auto code =
      kUnsigned.contains(index.dtype) ? nb::dlpack::dtype_code::UInt : nb::dlpack::dtype_code::Int;
  const nb::dlpack::dtype dtype{static_cast<std::uint8_t>(code),
                                static_cast<std::uint8_t>(8 * size_of(index.dtype)), 1};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): frameworks hand out their streams as integers
  const nb::capsule owner(new Loan{self.plan, reinterpret_cast<void*>(stream)}, end_loan);
  return nb::cast(nb::ndarray<>(const_cast<void*>(index.data), shape.size(), shape.begin(), owner,
                                nullptr, dtype, static_cast<int>(index.device.kind),
                                index.device.id));
}

// A getter in C, which is the one kind of computed attribute that torch.compile reads as it is.
PyObject* parts_for_dynamo(PyObject* self, void* /*closure*/) {
  const nb::object module = nb::steal(PyImport_ImportModule("strew.frameworks.torch._dynamo"));
  return module.is_valid() ? PyObject_CallMethod(module.ptr(), "parts_of", "O", self) : nullptr;
}

void refuse_pickling(nb::handle /*self*/, nb::handle /*protocol*/) {
  fail_type("a plan is no storage format and cannot be pickled; keep the index, and plan it again");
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

void bind_plan(nb::module_& module) {
  using Self = const PlanObject&;
  static PyGetSetDef getters[] = {{"_for_dynamo", parts_for_dynamo, nullptr, nullptr, nullptr}, {}};
  static const PyType_Slot slots[] = {{Py_tp_getset, getters}, {}};
  nb::class_<PlanObject> type(module, "Plan", kDescription, nb::is_final(), nb::type_slots(slots),
                              nb::is_weak_referenceable());
  type.def("__init__", refuse_construction)
      .def_ro("size", &PlanObject::size, "The extent of the indexed axis, or a tuple of them.")
      .def_ro("dtype", &PlanObject::dtype, "The NumPy dtype of the index.")
      .def_prop_ro(
          "shape", [](Self self) { return to_python(self.plan.index().shape); },
          "The shape of the index.")
      .def_prop_ro(
          "ndim", [](Self self) { return self.plan.index().rank(); }, "The rank of the index.")
      .def_prop_ro(
          "negative", [](Self self) { return to_python(name_of(self.plan.negative())); },
          "The rule for negative indices, or None if each call follows its own.")
      .def_prop_ro(
          "bounds", [](Self self) { return to_python(name_of(self.plan.bounds())); },
          "The rule for indices out of range.")
      .def_prop_ro("device", device_of, "Where the plan lives, such as 'cpu' or 'cuda:0'.")
      .def_prop_ro(
          "_address",
          [](Self self) { return reinterpret_cast<std::uintptr_t>(self.plan.index().data); })
      .def("_export", export_index)
      .def("__repr__", describe)
      .def("__copy__", [](nb::object self) { return self; })
      .def("__deepcopy__", [](nb::object self, nb::handle /*memo*/) { return self; })
      .def("__reduce_ex__", refuse_pickling)
      .def("__array__", refuse_conversion);
  type.attr("__module__") = "strew";
  plan_type = reinterpret_cast<PyTypeObject*>(type.ptr());

  define(module, "make_plan", make_plan);
  define(module, "make_plan_from_offsets", make_plan_from_offsets);
}

}  // namespace strew::python
