#include "steps.hpp"

#include <algorithm>

#include "arguments.hpp"
#include "arrays.hpp"
#include "core/layout.hpp"
#include "interpreter.hpp"
#include "overrides.hpp"
#include "segments/support.hpp"

namespace strew::python {
namespace {

bool is_explaining() {
  static constinit Imported variable("strew._core", "explaining");
  return static_cast<bool>(nb::bool_(variable.get().attr("get")(false)));
}

void explain_step(std::span<const Request> requests) {
  stop_if_observed(requests, true);
  Call call(requests);
  run_or_explain(call, requests.front().x.device);
}

bool may_take_long(const View& view) {
  return view.device.kind != Device::Kind::cpu || element_count(view.shape) >= 1 << 13;
}

}  // namespace

View input_view(nb::handle buffer, std::string_view name) {
  View view;
  read_view(buffer, name, view);
  return view;
}

MutableView output_view(nb::handle buffer, std::string_view name) {
  MutableView view;
  read_view(buffer, name, view);
  return view;
}

Scalar read_scalar(nb::handle buffer, std::string_view name) {
  const View view = input_view(buffer, name);
  if (view.rank() != 0 || !is_host_buffer(buffer)) fail_value(name, " must be a scalar");
  return {view.dtype, view.data};
}

std::optional<std::int64_t> read_count(nb::handle number, std::string_view name) {
  if (number.is_none()) return std::nullopt;
  return read_integer(number, name);
}

void run_steps(std::initializer_list<View> tensors, cpu::FunctionRef<void()> body) {
  if (is_explaining()) {
    const StepRunner explainer(explain_step);
    return body();
  }
  if (std::ranges::none_of(tensors, may_take_long)) return body();
  const ReleasedGil unlocked;
  body();
}

}  // namespace strew::python
