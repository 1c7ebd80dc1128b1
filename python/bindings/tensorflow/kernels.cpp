#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "../module.hpp"
#include "api.hpp"
#include "base/fail.hpp"
#include "strew/call.hpp"

// CPU kernels for TensorFlow's own `TensorScatter*` operations. They run on TensorFlow's threads,
// and never touch Python.

namespace strew::python {
namespace tensorflow {
namespace {

// Written once, before any kernel is registered.
Api api;

struct Operation {
  const char* name;
  std::string_view operator_name;
};

constexpr std::array<Operation, 5> kOperations{{
    {"TensorScatterUpdate", "tensorflow.tensor_scatter_nd_update"},
    {"TensorScatterAdd", "tensorflow.tensor_scatter_nd_add"},
    {"TensorScatterSub", "tensorflow.tensor_scatter_nd_sub"},
    {"TensorScatterMin", "tensorflow.tensor_scatter_nd_min"},
    {"TensorScatterMax", "tensorflow.tensor_scatter_nd_max"},
}};

std::array<std::atomic<std::int64_t>, kOperations.size()> executions;

enum Input : int { kTensor, kIndices, kUpdates };

using OwnedStatus = std::unique_ptr<Status, void (*)(Status*)>;
using OwnedTensor = std::unique_ptr<Tensor, void (*)(Tensor*)>;
// TensorFlow has tensors of a higher rank than `Dims` holds.
using Shape = std::vector<std::int64_t>;

OwnedStatus new_status() { return {api.new_status(), api.delete_status}; }

// Thrown when a function of TensorFlow's has failed, and so has already set the status.
struct HostFailure {};

void check(const Status* status) {
  if (api.code(status) != kOk) throw HostFailure();
}

// No exception may cross into TensorFlow. Returns false, with the reason in `status`, after one.
template <class Body>
bool succeeds(Status* status, const Body& body) noexcept {
  try {
    body();
    return true;
  } catch (const HostFailure&) {  // the status is set
  } catch (const Error& error) {
    const bool memory = error.kind() == ErrorKind::memory;
    api.set_status(status, memory ? kResourceExhausted : kInvalidArgument, error.what());
  } catch (const std::bad_alloc&) {
    api.set_status(status, kResourceExhausted, "strew ran out of memory");
  } catch (const std::exception& error) {
    api.set_status(status, kInternal, error.what());
  }
  return false;
}

OwnedTensor input(Context* context, Input position, Status* status) {
  Tensor* tensor = nullptr;
  api.input(context, position, &tensor, status);
  check(status);
  return {tensor, api.delete_tensor};
}

Shape shape_of(const OwnedTensor& tensor) {
  Shape shape(api.rank(tensor.get()));
  for (int axis = 0; axis < std::ssize(shape); ++axis) shape[axis] = api.extent(tensor.get(), axis);
  return shape;
}

MutableView view_of(const OwnedTensor& tensor, const Shape& shape) {
  const TypeCode* type = std::ranges::find(kTypeCodes, api.type(tensor.get()), &TypeCode::code);
  return {api.data(tensor.get()), type->dtype, Dims(shape.data(), shape.data() + shape.size())};
}

// Merges the axes that no tuple names into one, and those that list the tuples into another.
void lower_ranks(Shape& x, Shape& indices, Shape& updates) {
  const std::int64_t depth = indices.empty() ? 0 : indices.back();
  if (indices.size() < 2 || depth > std::ssize(x) || depth >= kMaxRank) {
    fail_value("indices must list tuples that name the first axes of the tensor");
  }
  Shape expected(indices.begin(), indices.end() - 1);
  expected.insert(expected.end(), x.begin() + depth, x.end());
  if (updates != expected) {
    fail_value("updates must have the shape indices.shape[:-1] + tensor.shape[indices.shape[-1]:]");
  }
  const auto product = [](auto first, auto last) {
    return static_cast<std::int64_t>(
        std::accumulate(first, last, std::uint64_t{1}, std::multiplies()));
  };
  const std::int64_t steps = product(indices.begin(), indices.end() - 1);
  const std::int64_t window = product(x.begin() + depth, x.end());
  x.resize(depth);
  x.push_back(window);
  indices = {steps, depth};
  updates = {steps, window};
}

// One node of a graph. TensorFlow may run it on several threads at once.
class Kernel {
 public:
  Kernel(std::size_t operation, Construction* node, Status* status)
      : op_def_(find_operator(kOperations[operation].operator_name)),
        executions_(executions[operation]) {
    // Older releases lack the attribute.
    constexpr const char* kName = "bad_indices_policy";
    if (!api.has_attribute(node, kName, status)) return;
    std::int32_t items = 0;
    std::int32_t bytes = 0;
    api.attribute_size(node, kName, &items, &bytes, status);
    check(status);
    policy_.resize(bytes);
    if (bytes > 0) api.attribute_text(node, kName, policy_.data(), policy_.size(), status);
    check(status);
  }

  void compute(Context* context, Status* status) const {
    executions_.fetch_add(1, std::memory_order_relaxed);
    // TensorFlow forwards only an input to which no one holds a handle, so this one is dropped.
    Shape shape = shape_of(input(context, kTensor, status));
    const int candidate = kTensor;
    int forwarded = -1;
    const OwnedTensor out(
        api.forward_or_allocate(context, &candidate, 1, 0, shape.data(),
                                static_cast<int>(shape.size()), &forwarded, status),
        api.delete_tensor);
    check(status);

    const OwnedTensor x = input(context, kTensor, status);
    const OwnedTensor indices = input(context, kIndices, status);
    const OwnedTensor updates = input(context, kUpdates, status);
    Shape indices_shape = shape_of(indices);
    Shape updates_shape = shape_of(updates);
    if (std::max({shape.size(), indices_shape.size(), updates_shape.size()}) > kMaxRank) {
      named(op_def_.name, [&] { lower_ranks(shape, indices_shape, updates_shape); });
    }
    Call({.row = &op_def_,
          .out = view_of(out, shape),
          .x = view_of(x, shape),
          .indices = view_of(indices, indices_shape),
          .updates = view_of(updates, updates_shape),
          .mode = policy_,
          .out_is_disposable = true})
        .run();
  }

 private:
  const Operator& op_def_;
  std::atomic<std::int64_t>& executions_;
  std::string policy_;
};

// TensorFlow passes a constructor no state, so each operation needs its own instantiation.
template <std::size_t Index>
void* create(Construction* node) noexcept {
  const OwnedStatus status = new_status();
  std::unique_ptr<Kernel> kernel;
  const auto make = [&] { kernel = std::make_unique<Kernel>(Index, node, status.get()); };
  if (!succeeds(status.get(), make)) api.fail_construction(node, status.get());
  return kernel.release();
}

void compute(void* kernel, Context* context) noexcept {
  const OwnedStatus status = new_status();
  const auto run = [&] { static_cast<const Kernel*>(kernel)->compute(context, status.get()); };
  if (!succeeds(status.get(), run)) api.fail(context, status.get());
}

void destroy(void* kernel) noexcept { delete static_cast<Kernel*>(kernel); }

void register_operation(const Operation& operation, void* (*construct)(Construction*)) {
  const Operator& op_def = find_operator(operation.operator_name);
  const OwnedStatus status = new_status();
  const auto check_status = [&] {
    if (api.code(status.get()) == kOk) return;
    throw std::runtime_error(concat("TensorFlow refused a kernel for ", operation.name, ": ",
                                    api.message(status.get())));
  };
  for (const TypeCode& element : kTypeCodes) {
    if (!op_def.element_types.contains(element.dtype)) continue;
    for (const TypeCode& index : kTypeCodes) {
      if (!op_def.index_types.contains(index.dtype)) continue;
      Builder* builder = api.new_builder(operation.name, "CPU", construct, compute, destroy);
      api.constrain_type(builder, "T", element.code, status.get());
      check_status();
      api.constrain_type(builder, "Tindices", index.code, status.get());
      check_status();
      // At the stock kernel's priority, TensorFlow would refuse to choose between the two.
      api.set_priority(builder, 1);
      api.register_kernel(concat("Strew", operation.name).c_str(), builder, status.get());
      check_status();
    }
  }
}

// Must succeed at most once. `find(name)` gives the address of one of TensorFlow's C functions.
void register_kernels(nb::handle find) {
  api = load_api([&](const char* name) { return nb::cast<std::uintptr_t>(find(name)); });
  []<std::size_t... Index>(std::index_sequence<Index...>) {
    (register_operation(kOperations[Index], create<Index>), ...);
  }(std::make_index_sequence<kOperations.size()>());
}

nb::dict count_executions() {
  nb::dict counts;
  for (std::size_t i = 0; i < kOperations.size(); ++i) {
    counts[kOperations[i].name] = executions[i].load(std::memory_order_relaxed);
  }
  return counts;
}

}  // namespace
}  // namespace tensorflow

void bind_tensorflow_kernels(nb::module_& module) {
  module.def("tensorflow_register_kernels", tensorflow::register_kernels);
  module.def("tensorflow_executions", tensorflow::count_executions);
}

}  // namespace strew::python
