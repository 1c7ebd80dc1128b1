#include "strew/runtime.hpp"

#include "arguments.hpp"
#include "arrays.hpp"
#include "backends/cuda/interop.hpp"
#include "interpreter.hpp"
#include "module.hpp"
#include "results.hpp"
#include "strew/detail/tuning.hpp"

namespace strew::python {
namespace {

Device gpu(int id) { return {Device::Kind::cuda, id}; }

void* stream_of(const nb::int_& number) { return PyLong_AsVoidPtr(number.ptr()); }

void upload(nb::handle buffer, nb::handle values, const nb::int_& stream) {
  const MutableView to = output_view(buffer, "an argument");
  const View from = input_view(values, "an argument");
  void* handle = stream_of(stream);
  const ReleasedGil unlocked;
  cuda::upload(to, from, handle);
}

void finish_stream(int device, const nb::int_& stream) {
  void* handle = stream_of(stream);
  const ReleasedGil unlocked;
  cuda::finish(gpu(device), handle);
}

void follow_stream(int device, const nb::int_& stream, const nb::int_& follower) {
  cuda::follow(gpu(device), stream_of(stream), stream_of(follower));
}

}  // namespace

void bind_runtime(nb::module_& module) {
  module.def("upload", upload);
  module.def("finish_stream", finish_stream);
  module.def("follow_stream", follow_stream);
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
