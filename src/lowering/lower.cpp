#include "lowering/lower.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/layout.hpp"
#include "lowering/batching.hpp"
#include "lowering/forms/forms.hpp"
#include "lowering/planned.hpp"
#include "lowering/scaled.hpp"

namespace strew::lowering {
namespace {

template <class Enum>
void default_option(Enum& option, Enum fallback, std::string_view name) {
  if (option == Enum::unset) {
    option = fallback;
  } else if (name_of(option).empty()) {
    fail_value(name, " has the unknown value ", static_cast<int>(option));
  }
}

// A system's `canonicalize` may choose an option, but never in place of the caller's own choice.
template <class Enum>
void check_not_overruled(Enum given, Enum validated, std::string_view name) {
  if (given != Enum::unset && given != validated) {
    fail_value(name, " is \"", given, "\", but this operator and its mode make it \"", validated,
               "\"; leave it unset");
  }
}

void canonicalize(Request& request, Negative negative, Bounds bounds, Accumulator accumulator) {
  request.row->canonicalize(request);
  if (request.x.shape.contains(0)) return;  // where no option matters
  check_not_overruled(negative, request.options.negative, "negative");
  check_not_overruled(bounds, request.options.bounds, "bounds");
  check_not_overruled(accumulator, request.options.accumulator, "accumulator");
}

void check_device(const View& view, std::string_view name, const View& x) {
  if (view.device != x.device) {
    fail_value(name, " is on ", view.device, ", but x is on ", x.device, "; move one of them");
  }
}

void check_indices(const View& indices, const Request& request) {
  check_view(indices, "indices");
  check_device(indices, "indices", request.x);
  if (!request.row->index_types.contains(indices.dtype)) {
    fail_type("indices have dtype ", indices.dtype, ", but must be one of ",
              request.row->index_types);
  }
}

void check_same_dtype(DType dtype, std::string_view name, const View& x) {
  if (dtype != x.dtype) {
    fail_type(name, " has dtype ", dtype, ", but x has ", x.dtype, "; cast one to the other");
  }
}

void check_updates(const Request& request) {
  check_view(request.updates, "updates");
  check_device(request.updates, "updates", request.x);
  if (is_scaled(request)) return check_scaled_types(request.x, request.updates.dtype, "updates");
  check_same_dtype(request.updates.dtype, "updates", request.x);
}

void check_out(const Request& request, DType dtype, const Dims& shape) {
  const View out = request.out;
  check_view(out, "out");
  check_device(out, "out", request.x);
  check_output(out, dtype, shape, "out");
}

void address(const Request& request, const View& target, Problem& problem) {
  problem.direction = request.row->direction;
  problem.target = target;
  switch (request.row->form) {
    case Form::slices:
      return address_slices(request, problem);
    case Form::nd:
      return address_nd(request, problem);
    case Form::elements:
      return address_elements(request, problem);
    case Form::windows:
      return address_windows(request, problem);
    case Form::cache:
      return address_cache(request, problem);
    case Form::paged:
      return address_paged(request, problem);
    case Form::key:
      return address_key(request, problem);
  }
}

View fit_updates(const Request& request, const Dims& shape) {
  const Form form = request.row->form;
  View updates = request.updates;
  if ((form == Form::windows || form == Form::cache) && updates.shape != shape) {
    fail_value("updates has shape ", updates.shape, ", but the indices call for ", shape);
  }
  // As in NumPy's assignment to a key.
  while (form == Form::key && updates.rank() > shape.size() && updates.shape[0] == 1) {
    updates = select(updates, 0, 0);
  }
  return broadcast_to(updates, shape, "updates");
}

}  // namespace

void validate_and_default(Request& request) {
  const Operator& op_def = *request.row;
  check_view(request.x, "x");
  if (!op_def.element_types.contains(request.x.dtype)) {
    fail_type("x has dtype ", request.x.dtype, ", but must be one of ", op_def.element_types);
  }
  if (op_def.form != Form::key) check_indices(request.indices, request);
  for (const KeyPart& part : request.key) {
    if (part.kind == KeyPart::Kind::index) check_indices(part.index, request);
  }
  if (op_def.direction == Direction::scatter) check_updates(request);

  Options& options = request.options;
  if (options.threads < 0) fail_value("threads is ", options.threads, ", but must be positive");
  if (op_def.op != Op::unset && request.op != Op::unset && request.op != op_def.op) {
    fail_value("op is ", request.op, ", but this operator's is always ", op_def.op);
  }
  if (op_def.op != Op::unset) request.op = op_def.op;
  if (op_def.gathers_updates) {
    check_indices(request.source_index, request);
    // Each index may have a plan of its own, so only the caller's policies can conflict with it.
    Options given = options;
    adopt_policies(request.source_index, given);
  }
  const Negative negative = options.negative;
  const Bounds bounds = options.bounds;
  const Accumulator accumulator = options.accumulator;
  if (op_def.native) adopt_policies(request);
  default_option(options.negative, op_def.negative, "negative");
  default_option(options.bounds, op_def.bounds, "bounds");
  default_option(options.accumulator, op_def.accumulator, "accumulator");
  default_option(options.backend, Backend::unset, "backend");
  request.quirks = op_def.quirks;
  if (op_def.canonicalize != nullptr) canonicalize(request, negative, bounds, accumulator);
  const bool is_extreme = request.op == Op::min || request.op == Op::max;
  default_option(options.nan, is_extreme ? op_def.nan : Nan::propagate, "nan");
  adopt_policies(request);
}

Dims gathered_shape(const Request& validated) {
  Problem problem;
  address(validated, validated.x, problem);
  element_count(problem.values.shape);
  return problem.values.shape;
}

void lower(const Request& validated, Problem& problem) {
  problem.x = validated.x;
  problem.x_is_on_host = validated.omits_x;
  problem.out = validated.out;
  if (validated.row->direction == Direction::scatter) {
    problem.reduction = validated_reduction(validated);
    check_out(validated, validated.x.dtype, validated.x.shape);
    address(validated, validated.out, problem);
    element_count(problem.values.shape);
    if (validated.row->gathers_updates) {
      gather_updates(validated, problem);
    } else {
      problem.values = fit_updates(validated, problem.values.shape);
    }
  } else {
    problem.reduction = {Op::set, validated.x.dtype};
    address(validated, validated.x, problem);
    if (is_scaled(validated)) check_scaled_types(validated.x, validated.out.dtype, "the result");
    check_out(validated, is_scaled(validated) ? validated.out.dtype : validated.x.dtype,
              problem.values.shape);
    problem.values = validated.out;
    if (const auto& fill = validated.options.fill_value) {
      check_same_dtype(fill->dtype, "fill_value", problem.values);
      problem.fill = fill->bytes;
    }
  }
  if (is_scaled(validated)) problem.scaling = scaling_of(validated, problem.values.shape);
  if (validated.quirks.column_major_order) std::ranges::reverse(problem.steps);
  problem.flat_bounds = validated.quirks.flat_bounds;
  problem.out_is_disposable = validated.out_is_disposable;
  for (Component& c : problem.components) {
    c.rule.refuses_negative = validated.quirks.refuse_negative;
    // Under either quirk a component counts as it is, and never from the end.
    if (problem.flat_bounds || c.rule.refuses_negative) c.rule.negative = Negative::out_of_range;
  }
  const Operator& op_def = *validated.row;
  problem.error_context.advice = op_def.advice;
  if (!op_def.target_name.empty()) problem.error_context.target = op_def.target_name;
  if (!op_def.indices_name.empty()) problem.error_context.indices = op_def.indices_name;
  bind_plan(problem);
  if (validated.mapping != nullptr) add_mapped_axes(*validated.mapping, problem);
}

}  // namespace strew::lowering
