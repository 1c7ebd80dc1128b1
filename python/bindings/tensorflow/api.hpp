#pragma once

#include <cstddef>
#include <cstdint>

#include "strew/dtype.hpp"

// The few functions of TensorFlow's C interface that a kernel needs. They are looked up in the
// TensorFlow that is running, so one build of strew serves every release.

namespace strew::python::tensorflow {

struct Builder;
struct Construction;
struct Context;
struct Status;
struct Tensor;

/// The status codes in use here.
enum Code : int { kOk = 0, kInvalidArgument = 3, kResourceExhausted = 8, kInternal = 13 };

/// TensorFlow's number for a type. Saved models hold these, so they never change.
struct TypeCode {
  DType dtype;
  int code;
};

inline constexpr TypeCode kTypeCodes[] = {
    {DType::float32, 1},  {DType::float64, 2},   {DType::int32, 3},     {DType::uint8, 4},
    {DType::int16, 5},    {DType::int8, 6},      {DType::complex64, 8}, {DType::int64, 9},
    {DType::boolean, 10}, {DType::bfloat16, 14}, {DType::uint16, 17},   {DType::complex128, 18},
    {DType::float16, 19}, {DType::uint32, 22},   {DType::uint64, 23}};

struct Api {
  Status* (*new_status)();
  void (*delete_status)(Status*);
  void (*set_status)(Status*, Code, const char* message);
  Code (*code)(const Status*);
  const char* (*message)(const Status*);

  int (*type)(const Tensor*);
  int (*rank)(const Tensor*);
  std::int64_t (*extent)(const Tensor*, int axis);
  void* (*data)(const Tensor*);
  void (*delete_tensor)(Tensor*);

  Builder* (*new_builder)(const char* op, const char* device, void* (*create)(Construction*),
                          void (*compute)(void*, Context*), void (*destroy)(void*));
  void (*constrain_type)(Builder*, const char* attribute, int type, Status*);
  void (*set_priority)(Builder*, std::int32_t);
  /// Takes over the builder.
  void (*register_kernel)(const char* name, Builder*, Status*);

  bool (*has_attribute)(Construction*, const char* name, Status*);
  void (*attribute_size)(Construction*, const char* name, std::int32_t* items, std::int32_t* bytes,
                         Status*);
  void (*attribute_text)(Construction*, const char* name, char* text, std::size_t bytes, Status*);
  void (*fail_construction)(Construction*, Status*);

  void (*input)(Context*, int position, Tensor** tensor, Status*);
  /// Sets `forwarded` to the input whose memory the output took over, or to -1.
  Tensor* (*forward_or_allocate)(Context*, const int* candidates, int count, int output,
                                 const std::int64_t* shape, int rank, int* forwarded, Status*);
  void (*fail)(Context*, Status*);
};

/// `find(name)` gives a function's address.
template <class Find>
Api load_api(const Find& find) {
  Api api{};
  const auto load = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(find(name));
  };
  load(api.new_status, "TF_NewStatus");
  load(api.delete_status, "TF_DeleteStatus");
  load(api.set_status, "TF_SetStatus");
  load(api.code, "TF_GetCode");
  load(api.message, "TF_Message");
  load(api.type, "TF_TensorType");
  load(api.rank, "TF_NumDims");
  load(api.extent, "TF_Dim");
  load(api.data, "TF_TensorData");
  load(api.delete_tensor, "TF_DeleteTensor");
  load(api.new_builder, "TF_NewKernelBuilder");
  load(api.constrain_type, "TF_KernelBuilder_TypeConstraint");
  load(api.set_priority, "TF_KernelBuilder_Priority");
  load(api.register_kernel, "TF_RegisterKernelBuilder");
  load(api.has_attribute, "TF_OpKernelConstruction_HasAttr");
  load(api.attribute_size, "TF_OpKernelConstruction_GetAttrSize");
  load(api.attribute_text, "TF_OpKernelConstruction_GetAttrString");
  load(api.fail_construction, "TF_OpKernelConstruction_Failure");
  load(api.input, "TF_GetInput");
  load(api.forward_or_allocate, "TF_ForwardInputOrAllocateOutput");
  load(api.fail, "TF_OpKernelContext_Failure");
  return api;
}

}  // namespace strew::python::tensorflow
