#include "operation.hpp"

#include <algorithm>
#include <optional>

#include "along.hpp"
#include "base/fail.hpp"
#include "base/layout.hpp"
#include "lowering/batching.hpp"
#include "lowering/lower.hpp"
#include "ops/segments/segments.hpp"
#include "strew/dialects/torch_scatter.hpp"
#include "strew/segments.hpp"

namespace strew::python {
namespace {

namespace torch_scatter = dialects::torch_scatter;

// The address of tensors that are neither read nor written.
std::byte unused[16];

Options options_of(const Description& description, DType dtype) {
  Options options = description.request.options;
  if (description.fill) options.fill_value = Scalar(dtype, description.fill->data());
  return options;
}

void expect_counts(const Tensors& tensors, std::size_t indices, std::size_t values) {
  if (tensors.indices.size() != indices || tensors.values.size() != values) {
    fail_value("the operation takes ", indices, " indices and ", values, " arrays of values, not ",
               tensors.indices.size(), " and ", tensors.values.size());
  }
}

// The functions that are more than one row of the table.

bool is_torch_scatter_softmax(std::string_view name) {
  return name == "torch_scatter.scatter_softmax" || name == "torch_scatter.scatter_log_softmax";
}

void run_function(const Description& description, const MutableView& out, const View& data,
                  const View& ids, int dim, std::optional<std::int64_t> size,
                  const Options& options) {
  const std::string_view name = description.name;
  if (name == "segment_argmax") return segment_argmax(out, data, ids, options);
  if (name == "segment_argmin") return segment_argmin(out, data, ids, options);
  if (name == "segment_softmax") return segment_softmax(out, data, ids, size, options);
  if (name == "segment_log_softmax") return segment_log_softmax(out, data, ids, size, options);
  if (name == "torch_scatter.scatter_softmax") {
    return torch_scatter::scatter_softmax(out, data, ids, dim, size, options);
  }
  torch_scatter::scatter_log_softmax(out, data, ids, dim, description.eps, size, options);
}

Dims function_shape(const Description& description, const View& data, const View& ids) {
  const std::string_view name = description.name;
  const bool finds = finds_positions(name);
  // On empty tensors a function does nothing but check the dtypes and the options.
  const auto empty = [](DType dtype) { return MutableView(unused, dtype, {0}); };
  run_function(description, empty(finds ? DType::int64 : data.dtype), empty(data.dtype),
               empty(ids.dtype), 0, 0, options_of(description, data.dtype));
  const std::int64_t size = description.size.value_or(0);
  const Dims table = is_torch_scatter_softmax(name)
                         ? torch_scatter::scatter_shape(data, ids, description.request.axis, size)
                         : segments::result_shape(name, data, ids, size, {});
  return finds ? table : data.shape;
}

// The rows.

template <class Memory>
BasicView<Memory> first_example(BasicView<Memory> view, int mapped) {
  for (int axis = 0; axis < mapped; ++axis) {
    if (view.shape[0] == 0) view.data = unused;
    view.shape.erase(0);
    view.strides.erase(0);
  }
  return view;
}

Dims count_examples(const Tensors& tensors, int mapped) {
  Dims examples = Dims::filled(mapped, 1);
  const auto include = [&](const View& view) {
    if (view.rank() < mapped) fail_value("shape ", view.shape, " lacks the mapped axes");
    for (int axis = 0; axis < mapped; ++axis) {
      if (examples[axis] == 1) examples[axis] = view.shape[axis];
      if (view.shape[axis] != 1 && view.shape[axis] != examples[axis]) {
        fail_value("shape ", view.shape, " does not fit a batch of shape ", examples);
      }
    }
  };
  include(tensors.x);
  std::ranges::for_each(tensors.indices, include);
  std::ranges::for_each(tensors.values, include);
  return examples;
}

// The request for the first example, without its `out`, and all that it refers to.
class Statement {
 public:
  Statement(const Description& description, const Tensors& tensors)
      : request(description.request), key_(description.key), indices_(tensors.indices) {
    const int mapped = description.mapped;
    mapping.examples = count_examples(tensors, mapped);
    request.row = &find_operator(description.name);
    if (!description.along.empty()) follow(description);
    const Operator& row = *request.row;
    const auto keyed = std::ranges::count(key_, KeyPart::Kind::index, &KeyPart::kind);
    const std::size_t own = row.form == Form::key ? keyed : row.gathers_updates ? 2 : 1;
    const bool has_weights = row.gathers_updates && tensors.values.size() == 2;
    expect_counts(tensors, own + tensors.indices.size() - indices_.size(),
                  (row.direction == Direction::scatter ? 1 : 0) + (has_weights ? 1 : 0));
    if (row.gathers_updates && mapped > 0) fail_value("gather_scatter takes no mapped axes");

    request.options = options_of(description, tensors.x.dtype);
    request.x = first_example(tensors.x, mapped);
    place_indices(mapped);
    mapping.x = tensors.x;
    mapping.indices = indices_;
    if (row.direction == Direction::scatter) {
      mapping.values = tensors.values[0];
      request.updates = first_example(mapping.values, mapped);
    }
    if (has_weights) request.weights = tensors.values[1];
  }
  Statement(const Statement&) = delete;
  Statement& operator=(const Statement&) = delete;

  Request request;
  Mapping mapping;

 private:
  // After a scatter's indices comes an empty tensor: its shape is that of the updates, and then 0.
  void follow(const Description& description) {
    const Operator& origin = find_operator(description.along);
    Dims updates;
    if (origin.direction == Direction::scatter && !indices_.empty()) {
      updates = first_example(indices_.back(), description.mapped).shape;
      if (!updates.empty()) updates.pop_back();
      indices_ = indices_.first(indices_.size() - 1);
    }
    request.row = &along_.emplace(origin, description.along_op, updates, request.row->direction);
  }

  void place_indices(int mapped) {
    if (request.row->form != Form::key) {
      request.indices = first_example(indices_[0], mapped);
      if (request.row->gathers_updates) request.source_index = indices_[1];
      return;
    }
    auto next = indices_.begin();
    for (KeyPart& part : key_) {
      if (part.kind == KeyPart::Kind::index) part.index = first_example(*next++, mapped);
    }
    request.key = key_;
  }

  std::vector<KeyPart> key_;
  std::span<const View> indices_;
  std::optional<AlongRow> along_;
};

Outline outline_row(const Description& description, const Tensors& tensors) {
  Statement statement(description, tensors);
  Request& request = statement.request;
  const bool scatters = request.row->direction == Direction::scatter;
  lowering::settle(request);
  const Dims shape = scatters ? request.x.shape : lowering::gathered_shape(request);
  request.out = MutableView(unused, request.x.dtype, shape);
  Problem problem;
  lowering::lower(request, problem);
  if (scatters) {
    const Reduction& reduction = problem.reduction;
    return {tensors.x.shape, request.op, reduction.include_self,
            reduction.omits_nan || !reduction.nan.takes_nan_update, reduction.self_count};
  }
  Dims whole = statement.mapping.examples;
  for (const std::int64_t extent : shape) whole.push_back(extent);
  return {.shape = whole};
}

}  // namespace

bool finds_positions(std::string_view name) {
  return name == "segment_argmax" || name == "segment_argmin";
}

bool is_one_call(const Description& description) {
  const std::string_view name = description.name;
  return !finds_positions(name) && !is_torch_scatter_softmax(name) && name != "segment_softmax" &&
         name != "segment_log_softmax";
}

Outline outline_of(const Description& description, const Tensors& tensors) {
  if (is_one_call(description)) {
    const std::string_view name = description.along.empty() ? description.name : description.along;
    return named(name, [&] { return outline_row(description, tensors); });
  }
  expect_counts(tensors, 1, 0);
  return {.shape = function_shape(description, tensors.x, tensors.indices[0])};
}

Routine prepare_function(const Description& description, const MutableView& out,
                         const Tensors& tensors) {
  expect_counts(tensors, 1, 0);
  const View& data = tensors.x;
  const View& ids = tensors.indices[0];
  const Options options = options_of(description, data.dtype);
  std::optional<std::int64_t> size = description.size;
  if (!size && !finds_positions(description.name)) size = count_segments(ids, options);
  return {data.device, options, [=, &description](const Options& now) {
            run_function(description, out, data, ids, description.request.axis, size, now);
          }};
}

void run_operation(const Description& description, const MutableView& out, const Tensors& tensors,
                   FunctionRef<void(Call&)> execute) {
  if (!is_one_call(description)) {
    expect_counts(tensors, 1, 0);
    return run_function(description, out, tensors.x, tensors.indices[0], description.request.axis,
                        description.size, options_of(description, tensors.x.dtype));
  }
  Statement statement(description, tensors);
  Request& request = statement.request;
  Mapping& mapping = statement.mapping;
  if (mapping.examples.contains(0) && out.shape.contains(0)) return;
  if (out.rank() < description.mapped) fail_value("out lacks the mapped axes");
  request.out = first_example(out, description.mapped);
  request.out_is_disposable = true;
  if (description.mapped > 0) {
    mapping.out = out;
    if (request.row->direction == Direction::gather) mapping.values = out;
    request.mapping = &mapping;
  }
  Call call(request);
  execute(call);
}

}  // namespace strew::python
