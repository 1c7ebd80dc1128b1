#include "strew/runtime.hpp"

#include "arguments.hpp"
#include "module.hpp"
#include "results.hpp"
#include "strew/detail/tuning.hpp"

namespace strew::python {

void bind_runtime(nb::module_& module) {
  module.def("version", [] { return to_python(version()); });
  module.def("get_num_threads", get_num_threads);
  module.def("set_num_threads", [](nb::handle threads) { set_num_threads(read_threads(threads)); });
  module.def("active_isa", [] { return to_python(name_of(active_isa())); });
  module.def("available_isas", [] {
    nb::list names;
    for (const Isa isa : available_isas()) names.append(to_python(name_of(isa)));
    return names;
  });
  module.def("cuda_devices", [] {
    nb::list names;
    for (const std::string& name : cuda_devices()) names.append(to_python(name));
    return names;
  });
  module.def("backends", [] {
    nb::list names;
    for (const std::string_view name : backends()) names.append(to_python(name));
    return names;
  });
}

}  // namespace strew::python
