#include <exception>
#include <new>
#include <string_view>

#include "../module.hpp"
#include "base/fail.hpp"
#include "description.hpp"
#include "host.hpp"
#include "plans.hpp"
#include "runtime/recent_programs.hpp"
#include "strew/call.hpp"

// The custom call behind JAX's primitive. Its arguments are `x`, the indices and the values, and
// its attributes the operation's `text` and the number of `indices`. If any index is that of a
// plan, `plans` says which.

namespace strew::python::xla {
namespace {

DType dtype_of(XLA_FFI_DataType type) {
  using enum DType;
  static constexpr std::pair<XLA_FFI_DataType, DType> kTypes[] = {
      {XLA_FFI_DataType_F32, float32},        {XLA_FFI_DataType_S32, int32},
      {XLA_FFI_DataType_F64, float64},        {XLA_FFI_DataType_S64, int64},
      {XLA_FFI_DataType_BF16, bfloat16},      {XLA_FFI_DataType_F16, float16},
      {XLA_FFI_DataType_PRED, boolean},       {XLA_FFI_DataType_S8, int8},
      {XLA_FFI_DataType_S16, int16},          {XLA_FFI_DataType_U8, uint8},
      {XLA_FFI_DataType_U16, uint16},         {XLA_FFI_DataType_U32, uint32},
      {XLA_FFI_DataType_U64, uint64},         {XLA_FFI_DataType_C64, complex64},
      {XLA_FFI_DataType_C128, complex128},    {XLA_FFI_DataType_F8E4M3FN, float8_e4m3fn},
      {XLA_FFI_DataType_F8E5M2, float8_e5m2}, {XLA_FFI_DataType_F8E3M4, bytes1},
      {XLA_FFI_DataType_F8E4M3, bytes1},      {XLA_FFI_DataType_F8E4M3B11FNUZ, bytes1},
      {XLA_FFI_DataType_F8E4M3FNUZ, bytes1},  {XLA_FFI_DataType_F8E5M2FNUZ, bytes1},
      {XLA_FFI_DataType_F8E8M0FNU, bytes1}};
  for (const auto& [theirs, ours] : kTypes) {
    if (theirs == type) return ours;
  }
  fail_type("XLA's element type ", static_cast<int>(type),
            " is not supported; XLA packs those of less than a byte, so cast to a wider one");
}

MutableView view_of(void* argument, Device device) {
  const auto& buffer = *static_cast<const XLA_FFI_Buffer*>(argument);
  const DType dtype = dtype_of(buffer.dtype);
  const Dims shape(buffer.dims, buffer.dims + buffer.rank);
  return {buffer.data, dtype, shape, row_major_strides(shape, dtype), device};
}

template <class Value>
const Value* find_attribute(const XLA_FFI_Attrs& attributes, std::string_view name,
                            XLA_FFI_AttrType type) {
  for (std::int64_t i = 0; i < attributes.size; ++i) {
    const XLA_FFI_ByteSpan& own = *attributes.names[i];
    if (std::string_view(own.ptr, own.len) == name && attributes.types[i] == type) {
      return static_cast<const Value*>(attributes.attrs[i]);
    }
  }
  return nullptr;
}

template <class Value>
const Value& attribute(const XLA_FFI_Attrs& attributes, std::string_view name,
                       XLA_FFI_AttrType type) {
  const auto* value = find_attribute<Value>(attributes, name, type);
  if (value == nullptr) fail_value("strew's custom call lacks its attribute \"", name, "\"");
  return *value;
}

void read_tensors(const XLA_FFI_CallFrame& frame, Device device, ops::Tensors& tensors) {
  const auto& count = attribute<XLA_FFI_Scalar>(frame.attrs, "indices", XLA_FFI_AttrType_SCALAR);
  if (count.dtype != XLA_FFI_DataType_S32 || frame.args.size < 1 || frame.rets.size < 1 ||
      frame.rets.size > 2) {
    fail_value("strew's custom call takes x, indices and values, and gives one or two results");
  }
  const std::int32_t indices = *static_cast<const std::int32_t*>(count.value);
  tensors.x = view_of(frame.args.args[0], device);
  for (std::int64_t i = 1; i < frame.args.size; ++i) {
    const View view = view_of(frame.args.args[i], device);
    i <= indices ? tensors.indices.push_back(view) : tensors.values.push_back(view);
  }
}

// JAX may have its 64-bit types turned off, so positions travel as pairs of 32-bit words.
void join_halves(MutableView& positions) {
  if (positions.dtype != DType::int32 || positions.rank() == 0 || positions.shape.back() != 2) {
    fail_value("the positions of strew's custom call must be pairs of int32");
  }
  positions.dtype = DType::int64;
  positions.shape.pop_back();
  positions.strides.pop_back();
}

void execute(const XLA_FFI_CallFrame& frame, Device::Kind kind) {
  const auto& text = attribute<XLA_FFI_ByteSpan>(frame.attrs, "text", XLA_FFI_AttrType_STRING);
  const ops::Operation& operation = operation_of({text.ptr, text.len});
  const bool on_cpu = kind == Device::Kind::cpu;
  const Device device = on_cpu ? Device{} : gpu_of(frame);

  ops::Tensors tensors;
  read_tensors(frame, device, tensors);
  InlineVector<MutableView, 2> outs;
  for (std::int64_t i = 0; i < frame.rets.size; ++i)
    outs.push_back(view_of(frame.rets.rets[i], device));
  if (operation.request.row->outputs != Outputs::values) join_halves(outs.back());

  Threads threads(frame);
  const auto run_request = [&](Request& request) {
    if (on_cpu) {
      request.options.executor = &threads;
      std::unique_ptr<Program> made;
      return recent_program({&request, 1}, made).run();
    }
    request.options.stream = stream_of(frame);
    Call call(request);
    const Scratch scratch(frame, call.workspace_size());
    call.run(scratch.memory());
  };
  const auto run = [&](const ops::Tensors& given) {
    ops::run(operation, given, {outs.begin(), outs.end()}, run_request);
  };
  const auto* keys =
      find_attribute<XLA_FFI_ByteSpan>(frame.attrs, "plans", XLA_FFI_AttrType_STRING);
  if (keys != nullptr && on_cpu && run_with_plans({keys->ptr, keys->len}, tensors, run)) return;
  run(tensors);
}

XLA_FFI_Error* report(const XLA_FFI_CallFrame& frame, XLA_FFI_Error_Code code,
                      const char* message) {
  XLA_FFI_Error_Create_Args error{sizeof(error), nullptr, message, code};
  return frame.api->XLA_FFI_Error_Create(&error);
}

XLA_FFI_Error_Code code_of(ErrorKind kind) {
  if (kind == ErrorKind::index) return XLA_FFI_Error_Code_OUT_OF_RANGE;
  if (kind == ErrorKind::memory) return XLA_FFI_Error_Code_RESOURCE_EXHAUSTED;
  return kind == ErrorKind::device ? XLA_FFI_Error_Code_INTERNAL
                                   : XLA_FFI_Error_Code_INVALID_ARGUMENT;
}

// Answers XLA's metadata query, if `frame` is one. The handler claims no trait: a call may wait for
// the GPU to check an index, so XLA must not record it in a command buffer.
bool describes_itself(const XLA_FFI_CallFrame& frame) {
  for (auto* link = frame.extension_start; link != nullptr; link = link->next) {
    if (link->type != XLA_FFI_Extension_Metadata) continue;
    XLA_FFI_Metadata& metadata = *reinterpret_cast<XLA_FFI_Metadata_Extension*>(link)->metadata;
    metadata.api_version = {XLA_FFI_Api_Version_STRUCT_SIZE, nullptr, XLA_FFI_API_MAJOR,
                            XLA_FFI_API_MINOR};
    metadata.traits = 0;
    metadata.state_type_id = {};
    return true;
  }
  return false;
}

template <Device::Kind Kind>
XLA_FFI_Error* handle(XLA_FFI_CallFrame* frame) noexcept {
  if (describes_itself(*frame)) return nullptr;
  try {
    execute(*frame, Kind);
    return nullptr;
  } catch (const Error& error) {
    return report(*frame, code_of(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return report(*frame, XLA_FFI_Error_Code_RESOURCE_EXHAUSTED, "strew: out of memory");
  } catch (const std::exception& error) {
    return report(*frame, XLA_FFI_Error_Code_INTERNAL, error.what());
  }
}

nb::capsule capsule_of(XLA_FFI_Handler* handler) {
  return nb::capsule(reinterpret_cast<const void*>(handler));
}

}  // namespace
}  // namespace strew::python::xla

void strew::python::bind_xla(nb::module_& module) {
  module.attr("XLA_FFI_VERSION") = nb::make_tuple(XLA_FFI_API_MAJOR, XLA_FFI_API_MINOR);
  module.def("xla_handlers", [] {
    nb::dict handlers;
    handlers["cpu"] = xla::capsule_of(xla::handle<Device::Kind::cpu>);
    handlers["CUDA"] = xla::capsule_of(xla::handle<Device::Kind::cuda>);
    return handlers;
  });
  module.def("xla_tasks_scheduled", xla::Threads::scheduled);
  xla::bind_plans(module);
}
