#include "arrays.hpp"

#include <nanobind/ndarray.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <string>
#include <utility>

#include "backends/cuda/interop.hpp"
#include "base/fail.hpp"
#include "plan_object.hpp"
#include "results.hpp"

// The only file that uses NumPy's C API, which costs a fraction of DLPack or the buffer protocol.

namespace strew::python {
namespace {

// GPU memory that `owner` keeps alive.
struct DeviceArray {
  MutableView view;
  nb::object dtype;
  nb::object owner;
  bool writable = false;
};

PyArrayObject* as_array(nb::handle object) {
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

PyArray_Descr* as_descr(nb::handle dtype) { return reinterpret_cast<PyArray_Descr*>(dtype.ptr()); }

// For the NumPy functions that steal a reference.
PyArray_Descr* give(PyArray_Descr* descr) {
  Py_INCREF(descr);
  return descr;
}

nb::object checked(PyObject* object) {
  if (object == nullptr) nb::raise_python_error();
  return nb::steal(object);
}

PyArray_Descr* descr_of(nb::handle buffer) {
  if (PyArray_CheckExact(buffer.ptr())) return PyArray_DESCR(as_array(buffer));
  if (const PlanObject* planned = as_plan(buffer)) return as_descr(planned->dtype);
  return as_descr(nb::cast<const DeviceArray&>(buffer).dtype);
}

DType dtype_of_descr(PyArray_Descr* descr, std::string_view name) {
  using enum DType;
  const auto size = static_cast<std::size_t>(PyDataType_ELSIZE(descr));
  const auto sized = [size](DType of_one_byte) {
    return static_cast<DType>(static_cast<int>(of_one_byte) + std::countr_zero(size));
  };
  const int number = descr->type_num;
  if (PyTypeNum_ISSIGNED(number)) return sized(int8);
  if (PyTypeNum_ISUNSIGNED(number)) return sized(uint8);
  if (number == NPY_FLOAT) return float32;
  if (number == NPY_DOUBLE) return float64;
  if (number == NPY_HALF) return float16;
  if (number == NPY_BOOL) return boolean;
  if (number == NPY_CFLOAT) return complex64;
  if (number == NPY_CDOUBLE) return complex128;
  if (PyTypeNum_ISDATETIME(number)) return time64;
  // Known by name, because ml_dtypes takes far longer to import than strew does.
  if (number >= NPY_USERDEF) {
    std::string_view scalar_type = descr->typeobj->tp_name;
    // Its earlier releases leave the package out of the name.
    constexpr std::string_view kPackage = "ml_dtypes.";
    if (scalar_type.starts_with(kPackage)) scalar_type.remove_prefix(kPackage.size());
    if (scalar_type == "bfloat16") return bfloat16;
    if (scalar_type == "float8_e4m3fn") return float8_e4m3fn;
    if (scalar_type == "float8_e5m2") return float8_e5m2;
  }
  if (PyDataType_REFCHK(descr) || !std::has_single_bit(size) || size > 16) {
    fail_type(name, " has dtype ", nb::str(nb::handle(reinterpret_cast<PyObject*>(descr))).c_str(),
              ", but elements must have 1, 2, 4, 8 or 16 bytes and hold no references");
  }
  return sized(bytes1);
}

template <class Memory>
void read_any_view(nb::handle buffer, std::string_view name, BasicView<Memory>& view) {
  if (!PyArray_CheckExact(buffer.ptr())) {
    view = nb::cast<const DeviceArray&>(buffer).view;
    return;
  }
  PyArrayObject* array = as_array(buffer);
  const int rank = PyArray_NDIM(array);
  if (rank > kMaxRank) fail_value(name, " has ", rank, " axes, but may have at most ", kMaxRank);
  view.data = PyArray_DATA(array);
  view.dtype = dtype_of_descr(PyArray_DESCR(array), name);
  view.shape.clear();
  view.strides.clear();
  for (int axis = 0; axis < rank; ++axis) {
    view.shape.push_back(PyArray_DIM(array, axis));
    view.strides.push_back(PyArray_STRIDE(array, axis));
  }
}

bool is_writable(nb::handle buffer) {
  if (PyArray_CheckExact(buffer.ptr())) return PyArray_ISWRITEABLE(as_array(buffer));
  return as_plan(buffer) == nullptr && nb::cast<const DeviceArray&>(buffer).writable;
}

using NumPyDims = InlineVector<npy_intp, kMaxRank>;

// Null if NumPy refuses, as it does an integer that does not fit.
nb::object pack(nb::handle number, int type_number) {
  nb::object array = checked(PyArray_SimpleNew(0, nullptr, type_number));
  PyArrayObject* element = as_array(array);
  if (PyArray_Pack(PyArray_DESCR(element), PyArray_DATA(element), number.ptr()) == 0) return array;
  PyErr_Clear();
  return {};
}

std::string numpy_name(nb::dlpack::dtype dtype) {
  // In the order of DLPack's type codes.
  static constexpr std::string_view kNames[] = {"int",           "uint",
                                                "float",         "",
                                                "bfloat",        "complex",
                                                "bool",          "float8_e3m4",
                                                "float8_e4m3",   "float8_e4m3b11fnuz",
                                                "float8_e4m3fn", "float8_e4m3fnuz",
                                                "float8_e5m2",   "float8_e5m2fnuz",
                                                "float8_e8m0fnu"};
  if (dtype.code >= std::size(kNames) || kNames[dtype.code].empty() || dtype.lanes != 1 ||
      dtype.bits % 8 != 0) {
    fail_type("DLPack type ", int{dtype.code}, " with ", dtype.lanes, " lanes of ", int{dtype.bits},
              " bits is not supported");
  }
  const bool names_its_size = dtype.code >= static_cast<int>(nb::dlpack::dtype_code::Bool);
  return std::string(kNames[dtype.code]) + (names_its_size ? "" : std::to_string(dtype.bits));
}

nb::object numpy_dtype(const std::string& name) {
  if (name.starts_with("bfloat") || name.starts_with("float8_")) nb::module_::import_("ml_dtypes");
  PyArray_Descr* descr = nullptr;
  PyArray_DescrConverter(nb::str(name.c_str()).ptr(), &descr);
  return checked(reinterpret_cast<PyObject*>(descr));
}

nb::object import_dlpack(nb::handle capsule, nb::object dtype) {
  using Tensor = nb::ndarray<nb::ro>;
  nb::ndarray<> writable_tensor;
  const bool writable = nb::try_cast(capsule, writable_tensor, false);
  Tensor tensor(writable_tensor);
  if (!writable && !nb::try_cast(capsule, tensor, false)) fail_type("not a usable DLPack capsule");
  if (dtype.is_none()) dtype = numpy_dtype(numpy_name(tensor.dtype()));
  const auto size = static_cast<std::int64_t>(tensor.itemsize());
  if (!PyArray_DescrCheck(dtype.ptr()) || PyDataType_ELSIZE(as_descr(dtype)) != size) {
    fail_type("the dtype does not have the size of the tensor's elements");
  }

  MutableView view;
  view.data = const_cast<void*>(tensor.data());
  for (std::size_t axis = 0; axis < tensor.ndim(); ++axis) {
    view.shape.push_back(static_cast<std::int64_t>(tensor.shape(axis)));
    view.strides.push_back(tensor.stride(axis) * size);
  }
  const int device = tensor.device_type();
  nb::capsule owner(new Tensor(tensor),
                    [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  if (device == nb::device::cuda::value) {
    view.device = {Device::Kind::cuda, tensor.device_id()};
  } else if (device == nb::device::cuda_managed::value) {
    view.device = {Device::Kind::cuda, cuda::device_of_managed(view.data, tensor.device_id())};
  } else if (device != nb::device::cpu::value && device != nb::device::cuda_host::value) {
    fail_value("the tensor is on DLPack device type ", device, "; move it to the CPU or to CUDA");
  }
  return make_buffer(view, std::move(dtype), std::move(owner), writable);
}

}  // namespace

nb::object make_buffer(MutableView view, nb::object dtype, nb::object owner, bool writable) {
  view.dtype = dtype_of_descr(as_descr(dtype), "the tensor");
  if (view.device.kind == Device::Kind::cuda) {
    return nb::cast(DeviceArray{view, std::move(dtype), std::move(owner), writable});
  }
  NumPyDims shape(view.shape.begin(), view.shape.end());
  NumPyDims strides(view.strides.begin(), view.strides.end());
  // Given no address, NumPy would allocate.
  static std::byte nothing{};
  nb::object array = checked(PyArray_NewFromDescr(
      &PyArray_Type, give(as_descr(dtype)), shape.size(), shape.begin(), strides.begin(),
      view.shape.contains(0) ? &nothing : view.data, writable ? NPY_ARRAY_WRITEABLE : 0, nullptr));
  if (PyArray_DATA(as_array(array)) != view.data && !view.shape.contains(0)) {
    fail_type("the tensor has no memory of its own");
  }
  if (PyArray_SetBaseObject(as_array(array), owner.release().ptr()) < 0) nb::raise_python_error();
  return array;
}

bool is_host_buffer(nb::handle object) {
  if (!PyArray_CheckExact(object.ptr())) return false;
  PyArrayObject* array = as_array(object);
  // `np.load` gives bfloat16 and float8 as void. The Python side has the error message for that.
  const bool lost_its_type =
      PyArray_TYPE(array) == NPY_VOID && !PyArray_HASFIELDS(array) && PyArray_ITEMSIZE(array) <= 2;
  return PyArray_ISNOTSWAPPED(array) && !lost_its_type;
}

bool is_buffer(nb::handle object) {
  return is_host_buffer(object) || as_plan(object) != nullptr ||
         nb::isinstance<DeviceArray>(object);
}

bool is_mask(nb::handle buffer) { return descr_of(buffer)->type_num == NPY_BOOL; }

bool is_integral(nb::handle buffer) {
  return is_mask(buffer) || PyTypeNum_ISINTEGER(descr_of(buffer)->type_num);
}

bool is_complex(nb::handle dtype) { return PyTypeNum_ISCOMPLEX(as_descr(dtype)->type_num); }

bool have_same_dtype(nb::handle buffer, nb::handle other) {
  PyArray_Descr* first = descr_of(buffer);
  PyArray_Descr* second = descr_of(other);
  return first == second || nb::handle(reinterpret_cast<PyObject*>(first))
                                .equal(nb::handle(reinterpret_cast<PyObject*>(second)));
}

void read_view(nb::handle buffer, std::string_view name, View& view) {
  if (const PlanObject* planned = as_plan(buffer)) {
    view = planned->index;
  } else {
    read_any_view(buffer, name, view);
  }
}

void read_view(nb::handle buffer, std::string_view name, MutableView& view) {
  if (!is_writable(buffer)) fail_value(name, " is read-only; write to a copy");
  read_any_view(buffer, name, view);
}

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

nb::object new_positions(const Dims& shape) {
  NumPyDims extents(shape.begin(), shape.end());
  return checked(PyArray_SimpleNew(extents.size(), extents.begin(), NPY_INT64));
}

nb::object new_array(nb::handle like, const Dims& shape, bool keeps_order) {
  PyArrayObject* model = as_array(like);
  const int rank = PyArray_NDIM(model);
  const bool same_shape =
      rank == shape.size() && std::equal(shape.begin(), shape.end(), PyArray_DIMS(model));
  // A broadcast axis says nothing about order.
  const npy_intp* strides = PyArray_STRIDES(model);
  if (keeps_order && same_shape && std::find(strides, strides + rank, 0) == strides + rank) {
    return checked(PyArray_NewLikeArray(model, NPY_KEEPORDER, nullptr, 0));
  }
  NumPyDims extents(shape.begin(), shape.end());
  return checked(PyArray_NewFromDescr(&PyArray_Type, give(PyArray_DESCR(model)), extents.size(),
                                      extents.begin(), nullptr, nullptr,
                                      keeps_order && PyArray_ISFORTRAN(model) ? 1 : 0, nullptr));
}

nb::object plain_index(nb::handle number) {
  return PyLong_CheckExact(number.ptr()) ? pack(number, NPY_INT64) : nb::object();
}

nb::object plain_value(nb::handle number, nb::handle like) {
  const int type = PyArray_TYPE(as_array(like));
  const bool is_integer = PyLong_CheckExact(number.ptr());
  if (is_integer && PyTypeNum_ISINTEGER(type)) return pack(number, type);
  if (!PyTypeNum_ISFLOAT(type) || !(is_integer || PyFloat_CheckExact(number.ptr()))) return {};
  constexpr double kLargestFloat16 = 65504;
  double value = 0;
  const bool fits = nb::try_cast(number, value) && std::abs(value) <= kLargestFloat16;
  return fits ? pack(number, type) : nb::object();
}

nb::object plain_float(nb::handle number) {
  const bool fits = PyFloat_Check(number.ptr()) ? std::abs(PyFloat_AS_DOUBLE(number.ptr())) <=
                                                      std::numeric_limits<float>::max()
                                                : PyArray_IsScalar(number.ptr(), Float);
  return fits ? pack(number, NPY_FLOAT) : nb::object();
}

void bind_arrays(nb::module_& module) {
  if (_import_array() < 0) nb::raise_python_error();

  nb::class_<DeviceArray>(module, "DeviceArray")
      .def_ro("dtype", &DeviceArray::dtype)
      .def_prop_ro("shape", [](const DeviceArray& array) { return to_python(array.view.shape); })
      .def_prop_ro("ndim", [](const DeviceArray& array) { return array.view.rank(); })
      .def_prop_ro("device_id", [](const DeviceArray& array) { return array.view.device.id; });
  module.def("import_dlpack", import_dlpack, nb::arg("capsule"), nb::arg("dtype") = nb::none());
  module.def("is_versioned_dlpack", [](nb::handle capsule) {
    return PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") != 0;
  });
}

}  // namespace strew::python
