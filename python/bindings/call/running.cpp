#include "running.hpp"

#include "../arrays.hpp"
#include "../interpreter.hpp"
#include "../replay.hpp"
#include "../results.hpp"
#include "../torch/threads.hpp"
#include "base/huge_pages.hpp"
#include "base/layout.hpp"
#include "overrides.hpp"
#include "runtime/recent_programs.hpp"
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

[[noreturn]] void raise_explained(nb::handle answer) {
  PyErr_SetObject(explained_class, nb::make_tuple(answer).ptr());
  nb::raise_python_error();
}

bool is_observer(const nb::object& asking) {
  return asking.is_valid() && PyCallable_Check(asking.ptr()) != 0;
}

// Even a small call may wait for the stream, and so gives up the GIL.
void run_on_gpu(Program& program, nb::handle like) {
  static constinit Imported lend("strew._arrays", "lend_workspace");
  const std::size_t bytes = program.workspace_size();
  const nb::object loan = bytes == 0 ? nb::none() : call_python(lend.get(), like, nb::int_(bytes));
  if (loan.is_none()) {
    const ReleasedGil unlocked;
    return program.run();
  }
  auto* workspace = static_cast<std::byte*>(PyLong_AsVoidPtr(nb::object(loan[0]).ptr()));
  const ReleasedGil unlocked;
  program.run({workspace, bytes}, nullptr);
}

}  // namespace

bool is_explained() { return value_of(explaining_variable).is_valid(); }

bool is_inspected() { return is_observer(value_of(explaining_variable)); }

void execute(std::span<const Request> requests, nb::handle like) {
  const nb::object asking = value_of(explaining_variable);
  if (is_observer(asking)) {
    const bool has_passes = requests[0].omits_x || requests[0].row->expand != nullptr;
    Program::of(requests, Program::Purpose::inspect)->inspect([&](const Request& main) {
      raise_explained(observe(asking, main, requests.size(), has_passes));
    });
  }
  std::unique_ptr<Program> made;
  Program& program = recent_program(requests, made);
  if (asking.is_valid()) {
    raise_explained(fields_of([&] {
      const ReleasedGil unlocked;
      return program.explain();
    }()));
  }
  if (program.device().kind != Device::Kind::cpu) return run_on_gpu(program, like);
  if (program.work() < kWorkWorthReleasingGil) return program.run();
  const ReleasedGil unlocked;
  // NumPy asks this for its own arrays, but PyTorch does not.
  for (const Request& request : requests) {
    if (request.out_is_disposable)
      ask_for_huge_pages(request.out.data, static_cast<std::size_t>(byte_count(request.out)));
  }
  program.run();
}

void execute(const Request& request, MaskedKey& masked) {
  if (!is_explained()) {
    const View* largest = &request.x;
    for (const KeyPart& part : request.key) {
      if (element_count(part.index.shape) > element_count(largest->shape)) largest = &part.index;
    }
    return while_reading(*largest, [&] { masked.run(request); });
  }
  masked.write_coordinates();
  execute({&request, 1}, nb::none());
}

void while_reading(const View& index, FunctionRef<void()> body) {
  if (index.device.kind == Device::Kind::cpu &&
      element_count(index.shape) < kWorkWorthReleasingGil) {
    return body();
  }
  const ReleasedGil unlocked;
  body();
}

void set_execution(Options& options, nb::handle operands) {
  options.stream = PyLong_AsVoidPtr(nb::getattr(operands, "stream").ptr());
  options.executor = read_executor(nb::getattr(operands, "executor"));
  if (const nb::object word = operands.attr("status"); !word.is_none()) {
    options.index_status = static_cast<std::int32_t*>(output_view(word, "the status word").data);
  }
  apply_overrides(options);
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
