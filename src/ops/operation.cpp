#include "ops/operation.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/layout.hpp"
#include "lowering/batching.hpp"
#include "ops/backward_op.hpp"
#include "runtime/program.hpp"
#include "runtime/shapes.hpp"

namespace strew::ops {
namespace {

std::string_view name_of_call(const Operation& operation) {
  return (operation.forward != nullptr ? operation.forward : operation.request.row)->name;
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

// An operation with its tensors: the request of one example, and all that the request refers to.
class BoundOperation {
 public:
  BoundOperation(const Operation& operation, const Tensors& tensors)
      : request(operation.request),
        tensors_(tensors),
        key_(operation.key),
        indices_(tensors.indices.begin(), tensors.indices.end()) {
    mapping.examples = count_examples(tensors, operation.mapped);
    example_ = Dims::filled(operation.mapped, 0);
    if (operation.forward != nullptr) follow(operation);
    check_counts();
    const DType dtype = tensors.x.dtype;
    const DType result = request.row->outputs == Outputs::positions ? DType::int64 : dtype;
    if (operation.fill) request.options.fill_value = Scalar(result, operation.fill->data());
    if (operation.scale && !backward_) request.scale = Scalar(dtype, operation.scale->data());
    bind_inputs();
  }

  BoundOperation(const BoundOperation&) = delete;
  BoundOperation& operator=(const BoundOperation&) = delete;

  // The shape of one example's results. `infer_shape` would take a `BackwardOp`'s offsets for ids.
  [[nodiscard]] Dims example_shape() const {
    const Operator& op_def = *request.row;
    if (op_def.direction == Direction::scatter) return request.x.shape;
    if (!backward_ || op_def.offsets_extent == nullptr) return infer_shape(request);
    Dims shape = request.x.shape;
    shape[request.indices.rank() - 1] = op_def.offsets_extent(request);
    return shape;
  }

  [[nodiscard]] Dims whole_shape() const {
    if (request.row->direction == Direction::scatter) return tensors_.x.shape;
    Dims whole = mapping.examples;
    for (const std::int64_t extent : example_shape()) whole.push_back(extent);
    return whole;
  }

  void run(std::span<const MutableView> outs, FunctionRef<void(Request&)> execute) {
    const bool has_both = request.row->outputs == Outputs::both;
    if (outs.size() != (has_both ? 2 : 1) || outs[0].rank() < example_.size()) {
      fail_value("the results do not fit the operation");
    }
    if (mapping.examples.contains(0) && outs[0].shape.contains(0)) return;
    request.out_is_disposable = true;
    if (request.row->expand == nullptr) {
      request.out = of_example(outs[0]);
      if (!example_.empty()) map(outs[0]);
      return execute(request);
    }
    for (std::int64_t i = 0, count = element_count(mapping.examples); i < count; ++i) {
      example_ = unravel(i, mapping.examples);
      bind_inputs();
      request.out = of_example(outs[0]);
      if (has_both) request.positions = of_example(outs[1]);
      execute(request);
    }
  }

  Request request;
  Mapping mapping;

 private:
  template <class Memory>
  [[nodiscard]] BasicView<Memory> of_example(const BasicView<Memory>& whole) const {
    return example_of(whole, example_);
  }

  void take_example(View& view, const View& whole) const {
    view = whole;
    if (!example_.empty()) view = of_example(whole);
  }

  void follow(const Operation& operation) {
    Dims updates;
    if (operation.forward->direction == Direction::scatter && !indices_.empty()) {
      updates = of_example(indices_.back()).shape;
      if (!updates.empty()) updates.pop_back();
      indices_ = indices_.first(indices_.size() - 1);
    }
    request.row = &backward_.emplace(*operation.forward, operation.forward_op, updates,
                                     request.row->direction);
  }

  [[nodiscard]] bool is_scaled() const {
    return request.row->takes_scale && tensors_.values.size() > 1;
  }

  // What the indices address.
  [[nodiscard]] const View& target() const {
    const bool gathers = request.row->direction == Direction::gather;
    return gathers && is_scaled() ? tensors_.values[0] : tensors_.x;
  }

  void check_counts() const {
    const Operator& op_def = *request.row;
    const auto keyed = std::ranges::count(key_, KeyPart::Kind::index, &KeyPart::kind);
    const auto indices = op_def.form == Form::key ? keyed : op_def.gathers_updates ? 2 : 1;
    const int least = op_def.direction == Direction::scatter ? 1 : 0;
    const int most = op_def.gathers_updates ? 5
                     : is_scaled()          ? 2 + (op_def.zero_point_name.empty() ? 0 : 1)
                                            : least + (op_def.takes_initial ? 1 : 0);
    const int values = tensors_.values.size();
    if (std::ssize(indices_) != indices || values < least || values > most) {
      fail_value("the operation takes ", indices, " indices and ", least, " arrays of values, not ",
                 indices_.size(), " and ", values);
    }
    if (op_def.gathers_updates && !example_.empty()) fail_value("it takes no mapped axes");
  }

  void bind_inputs() {
    const Operator& op_def = *request.row;
    const auto& values = tensors_.values;
    take_example(request.x, target());
    auto index = indices_.begin();
    if (op_def.form != Form::key) take_example(request.indices, *index++);
    for (KeyPart& part : key_) {
      if (part.kind == KeyPart::Kind::index && index != indices_.end()) {
        part.index = of_example(*index++);
      }
    }
    request.key = key_;
    if (op_def.gathers_updates) {
      request.source_index = *index;
      request.omits_x = true;
      // A recorded operation has already settled whether the zeros take part.
      request.options.include_zeros = request.options.include_self;
      if (values.size() > 2) request.gate = {values.begin() + 2, values.end()};
    }
    if (op_def.direction == Direction::scatter) take_example(request.updates, values[0]);
    if (is_scaled()) {
      request.cache_scale = of_example(values[1]);
      if (values.size() > 2) request.zero_point = of_example(values[2]);
    } else if (op_def.direction == Direction::scatter) {
      if (values.size() > 1) request.weights = values[1];
    } else if (!values.empty()) {
      request.initial = of_example(values[0]);
    }
  }

  void map(const MutableView& out) {
    mapping.x = target();
    mapping.out = out;
    mapping.values = request.row->direction == Direction::scatter ? tensors_.values[0] : View(out);
    mapping.indices = indices_;
    if (is_scaled()) mapping.scaling = {tensors_.values.begin() + 1, tensors_.values.end()};
    request.mapping = &mapping;
  }

  const Tensors& tensors_;
  std::vector<KeyPart> key_;
  std::span<const View> indices_;
  std::optional<BackwardOp> backward_;
  Dims example_;
};

}  // namespace

Inferred infer(const Operation& operation, const Tensors& tensors) {
  return named(name_of_call(operation), [&] {
    BoundOperation bound(operation, tensors);
    Request& request = bound.request;
    const bool finds_positions = request.row->outputs == Outputs::positions;
    request.out = nowhere(finds_positions ? DType::int64 : tensors.x.dtype, bound.example_shape(),
                          tensors.x.device);
    const auto program = Program::of({&request, 1}, Program::Purpose::check);

    Inferred inferred{bound.whole_shape()};
    if (request.row->direction == Direction::gather) return inferred;
    const Program::Stage& stage = *program->main_stage();
    const Reduction& reduction = stage.problem.reduction;
    inferred.op = stage.op;
    inferred.include_self = reduction.include_self;
    inferred.skips_nan = reduction.omits_nan || !reduction.nan.takes_nan_update;
    inferred.running = reduction.running;
    inferred.self_count = reduction.self_count;
    inferred.divides_by_root = reduction.mean.divides_by_root;
    return inferred;
  });
}

Dims result_shape(const Operation& operation, const Tensors& tensors) {
  if (operation.request.row->direction == Direction::scatter) return tensors.x.shape;
  return named(name_of_call(operation),
               [&] { return BoundOperation(operation, tensors).whole_shape(); });
}

void run(const Operation& operation, const Tensors& tensors, std::span<const MutableView> outs,
         FunctionRef<void(Request&)> execute) {
  named(name_of_call(operation), [&] { BoundOperation(operation, tensors).run(outs, execute); });
}

}  // namespace strew::ops
