#include "runtime/steps.hpp"

#include <utility>

#include "base/execution_options.hpp"
#include "runtime/workspace.hpp"

namespace strew {
namespace {

thread_local StepRunner::Function step_runner = nullptr;

void run_call(std::span<const Request> requests) {
  Call call(requests);
  const Workspace::Piece scratch(requests[0].x.device, call.workspace_size());
  if (Workspace::is_rehearsal()) return;
  if (scratch.data() == nullptr) return call.run();
  call.run({scratch.data(), call.workspace_size()});
}

Operator elementwise_row(std::string_view name) {
  return {.name = name, .form = Form::nd, .accumulator = Accumulator::element};
}

Request elementwise(const Operator& row, const MutableView& out, const View& x, const View& updates,
                    Op op, const Options& options) {
  return {.row = &row,
          .out = out,
          .x = x,
          .indices = View(nullptr, DType::int64, {0}, {0}, x.device),
          .updates = updates,
          .op = op,
          .options = execution_options(options)};
}

}  // namespace

void run_step(std::span<const Request> requests) {
  if (step_runner == nullptr) return run_call(requests);
  const StepRunner::Function run = step_runner;
  const StepRunner paused(nullptr);  // for the steps of any call that `run` makes
  run(requests);
}

StepRunner::StepRunner(Function run) : previous_(std::exchange(step_runner, run)) {}

StepRunner::~StepRunner() { step_runner = previous_; }

void combine(const MutableView& out, const View& x, const View& updates, Op op,
             const Options& options, std::string_view name) {
  const Operator row = elementwise_row(name);
  const Request request = elementwise(row, out, x, updates, op, options);
  run_call({&request, 1});
}

void copy(const MutableView& to, const View& from, const Options& options, std::string_view name) {
  combine(to, to, from, Op::set, options, name);
}

void copy_both(const MutableView& to, const View& from, const MutableView& other_to,
               const View& other_from, const Options& options, std::string_view name) {
  const Operator row = elementwise_row(name);
  const Request requests[] = {elementwise(row, to, to, from, Op::set, options),
                              elementwise(row, other_to, other_to, other_from, Op::set, options)};
  run_call(requests);
}

}  // namespace strew
