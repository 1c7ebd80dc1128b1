#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "cpu/function_ref.hpp"
#include "module.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

// For the functions that are more than one row of the table. `strew._steps` makes their buffers,
// and `Options` crosses as `_core.Settings`.

namespace strew::python {

View input_view(nb::handle buffer, std::string_view name);
MutableView output_view(nb::handle buffer, std::string_view name);
Scalar read_scalar(nb::handle buffer, std::string_view name);
std::optional<std::int64_t> read_count(nb::handle number, std::string_view name);

/// Runs `body`, without the GIL if one of `tensors` is large. Inside `strew.explain`, its first
/// scatter or gather raises `Explained` instead.
void run_steps(std::initializer_list<View> tensors, cpu::FunctionRef<void()> body);

}  // namespace strew::python
