#include "c_api/tensor.hpp"

#include <algorithm>

#include "backends/cuda/interop.hpp"
#include "base/fail.hpp"
#include "c_api/structs.hpp"

namespace strew::c_api {
namespace {

static_assert(STREW_MAX_RANK == kMaxRank);

struct Encoding {
  int code;
  DType dtype;
};

// DLPack's 8-bit floats have these codes and those between.
constexpr int kFirstFloat8Code = 7;
constexpr int kLastFloat8Code = 14;

constexpr Encoding kEncodings[] = {
    {STREW_CODE_FLOAT, DType::float32},
    {STREW_CODE_FLOAT, DType::float64},
    {STREW_CODE_FLOAT, DType::float16},
    {STREW_CODE_BFLOAT, DType::bfloat16},
    {STREW_CODE_INT, DType::int64},
    {STREW_CODE_INT, DType::int32},
    {STREW_CODE_INT, DType::int16},
    {STREW_CODE_INT, DType::int8},
    {STREW_CODE_UINT, DType::uint64},
    {STREW_CODE_UINT, DType::uint32},
    {STREW_CODE_UINT, DType::uint16},
    {STREW_CODE_UINT, DType::uint8},
    {STREW_CODE_BOOL, DType::boolean},
    {STREW_CODE_COMPLEX, DType::complex64},
    {STREW_CODE_COMPLEX, DType::complex128},
    {STREW_CODE_FLOAT8_E4M3FN, DType::float8_e4m3fn},
    {STREW_CODE_FLOAT8_E5M2, DType::float8_e5m2},
    {STREW_CODE_TIME, DType::time64},
    {STREW_CODE_OPAQUE, DType::bytes1},
    {STREW_CODE_OPAQUE, DType::bytes2},
    {STREW_CODE_OPAQUE, DType::bytes4},
    {STREW_CODE_OPAQUE, DType::bytes8},
    {STREW_CODE_OPAQUE, DType::bytes16},
};

DType to_dtype(strew_dtype dtype, std::string_view name) {
  const int code = dtype.code;
  const int bits = dtype.bits;
  if (dtype.lanes != 1) {
    fail_type(name, " has a dtype of ", dtype.lanes,
              " lanes, but must have 1; give the lanes an axis of their own");
  }
  for (const Encoding& encoding : kEncodings) {
    if (encoding.code == code && 8 * size_of(encoding.dtype) == bits) return encoding.dtype;
  }
  if (code >= kFirstFloat8Code && code <= kLastFloat8Code && bits == 8) return DType::bytes1;
  fail_type(name, " has the unknown dtype of code ", code, " and ", bits,
            " bits; to set or gather a type of your own, use STREW_CODE_OPAQUE with 8, 16, 32, 64"
            " or 128 bits");
}

Device to_device(strew_device device, const void* data, std::string_view name) {
  if (device.type == STREW_DEVICE_CPU || device.type == STREW_DEVICE_CUDA_HOST) return {};
  if (device.type == kPlanDevice) fail_value(name, " is a plan, but must be an ordinary tensor");
  if (device.type != STREW_DEVICE_CUDA && device.type != STREW_DEVICE_CUDA_MANAGED) {
    fail_value(name, " is on a device of type ", device.type,
               ", but must be on STREW_DEVICE_CPU or STREW_DEVICE_CUDA");
  }
  if (device.id < 0) fail_value(name, " has the negative device id ", device.id);
  const bool is_managed = device.type == STREW_DEVICE_CUDA_MANAGED;
  return {Device::Kind::cuda, is_managed ? cuda::device_of_managed(data, device.id) : device.id};
}

void check_rank(std::int32_t ndim, std::string_view name) {
  if (ndim < 0 || ndim > kMaxRank) {
    fail_value(name, " has ndim ", ndim, " (valid: 0 to ", kMaxRank, ")");
  }
}

Dims byte_strides(const std::int64_t* strides, const MutableView& view, std::string_view name) {
  if (strides == nullptr) return row_major_strides(view.shape, view.dtype);
  Dims result = Dims::filled(view.rank(), 0);
  for (int axis = 0; axis < view.rank(); ++axis) {
    // DLPack lets an axis that is never stepped along have any stride.
    if (view.shape[axis] <= 1) continue;
    if (__builtin_mul_overflow(strides[axis], size_of(view.dtype), &result[axis])) {
      fail_value(name, " has stride ", strides[axis], " on axis ", axis, ", which overflows");
    }
  }
  return result;
}

}  // namespace

MutableView to_view(const strew_tensor* tensor, std::string_view name, Addresses addresses) {
  // Copied as bytes, since the object may really be a DLTensor.
  strew_tensor given;
  std::memcpy(&given, &required(tensor, name), sizeof given);
  check_rank(given.ndim, name);
  if (given.ndim > 0 && given.shape == nullptr) {
    fail_value(name, " has ndim ", given.ndim, " but a null shape");
  }
  MutableView view;
  view.dtype = to_dtype(given.dtype, name);
  view.device = to_device(given.device, given.data, name);
  view.shape = Dims(given.shape, given.shape + given.ndim);
  view.strides = byte_strides(given.strides, view, name);
  if (addresses == Addresses::ignored) {
    static std::byte never_read;
    view.data = &never_read;
  } else if (given.data != nullptr) {
    view.data = static_cast<std::byte*>(given.data) + given.byte_offset;
  }
  return view;
}

strew_dtype to_c_dtype(DType dtype) {
  const int code = std::ranges::find(kEncodings, dtype, &Encoding::dtype)->code;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

Dims to_dims(const strew_list& list, std::string_view name) {
  if (list.size > kMaxRank) {
    fail_value(name, " has ", list.size, " entries, but may have at most ", kMaxRank);
  }
  if (list.size > 0 && list.items == nullptr) {
    fail_value(name, " has size ", list.size, " but null items");
  }
  return {list.items, list.items + list.size};
}

Dims to_dims(const strew_shape* shape, std::string_view name) {
  check_rank(required(shape, name).ndim, name);
  return {shape->extents, shape->extents + shape->ndim};
}

strew_shape to_shape(const Dims& dims) {
  strew_shape shape{.ndim = dims.size(), .extents = {}};
  std::ranges::copy(dims, shape.extents);
  return shape;
}

}  // namespace strew::c_api
