#pragma once

#include <nanobind/nanobind.h>

// The parts of `strew._core`, one per source file.

namespace strew::python {

namespace nb = nanobind;

void bind_arrays(nb::module_& module);
void bind_blockwise(nb::module_& module);
void bind_deal(nb::module_& module);
void bind_overrides(nb::module_& module);
void bind_plan(nb::module_& module);
void bind_replay(nb::module_& module);
void bind_running(nb::module_& module);
void bind_runtime(nb::module_& module);
void bind_shortcut(nb::module_& module);
void bind_table(nb::module_& module);
void bind_tensorflow_kernels(nb::module_& module);
void bind_torch_tensors(nb::module_& module);
void bind_torch_threads(nb::module_& module);
void bind_unique(nb::module_& module);
void bind_recorded(nb::module_& module);
void bind_xla(nb::module_& module);

}  // namespace strew::python
