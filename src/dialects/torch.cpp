#include "strew/dialects/torch.hpp"

#include <algorithm>
#include <vector>

#include "base/fail.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "dialects/common_rules.hpp"
#include "dialects/operators.hpp"
#include "dialects/shared_memory.hpp"
#include "dialects/torch_number.hpp"
#include "strew/call.hpp"

namespace strew::dialects {
namespace torch {
namespace {

constexpr DTypeSet kIndexTypes{DType::int32, DType::int64};
// The mode of an `index_add` whose `alpha` is not 1.
constexpr std::string_view kScaled = "scaled";

// A 0-d tensor acts as one of length 1.
template <class Memory>
void lift(BasicView<Memory>& view) {
  if (view.rank() > 0) return;
  view.shape = {1};
  view.strides = {0};
}

void lift_target(Request& request) {
  if (request.x.rank() == 0 && request.row->direction == Direction::scatter) lift(request.out);
  lift(request.x);
  request.axis = normalize_axis(request.axis, request.x.rank(), "input");
}

void check_apart(const View& out, const View& input, std::string_view name) {
  if (out.data == nullptr) return;
  check_view(out, "out");
  if (share_memory(out, input)) {
    fail_value(name, " shares memory with the tensor that is written; clone one of them");
  }
}

void check_no_sharing(const Request& request) {
  const bool scatters = request.row->direction == Direction::scatter;
  check_apart(request.out, scatters ? request.updates : request.x, "the source");
  if (request.row->form != Form::key) check_apart(request.out, request.indices, "index");
  for (const KeyPart& part : request.key) {
    if (part.kind == KeyPart::Kind::index) check_apart(request.out, part.index, "an index");
  }
}

// An empty index may have any dtype and rank, so this checks the dtype in place of `index_types`.
bool is_empty_index(View& index) {
  if (index.shape.contains(0)) {
    index.dtype = DType::int64;
    return true;
  }
  if (!kIndexTypes.contains(index.dtype)) {
    fail_type("index has dtype ", index.dtype, ", but must be one of ", kIndexTypes);
  }
  return false;
}

void canonicalize_elements(Request& request) {
  View& index = request.indices;
  View& src = request.updates;
  check_no_sharing(request);
  lift_target(request);
  if (is_empty_index(index)) {
    index.shape = index.strides = src.shape = src.strides = Dims::filled(request.x.rank(), 0);
    return;
  }
  lift(index);
  lift(src);
  if (!std::ranges::equal(index.shape, src.shape, std::less_equal{})) {
    fail_value("src has shape ", src.shape, ", but needs the rank of index, whose shape is ",
               index.shape, ", and may be smaller on no axis");
  }
  src.shape = index.shape;
}

void canonicalize_scatter(Request& request) {
  const std::string_view reduce = request.mode;
  if (!reduce.empty() && reduce != "add" && reduce != "multiply") {
    fail_value("reduce is \"", reduce, R"(", but must be "add" or "multiply")");
  }
  request.op = reduce.empty() ? Op::set : reduce == "add" ? Op::add : Op::mul;
  canonicalize_elements(request);
}

void canonicalize_scatter_value(Request& request) {
  request.updates = broadcast_to(request.updates, request.indices.shape, "value");
  canonicalize_scatter(request);
}

Op reduction_named(std::string_view reduce) {
  if (reduce == "prod") return Op::mul;
  if (reduce == "mean") return Op::mean;
  if (reduce == "amax") return Op::max;
  return reduce == "amin" ? Op::min : Op::unset;
}

void canonicalize_scatter_reduce(Request& request) {
  const std::string_view reduce = request.mode;
  request.op = reduction_named(reduce);
  if (reduce == "sum") request.op = Op::add;
  if (reduce == "max" || reduce == "min") request.op = parse<Op>(reduce);
  if (request.op == Op::unset) {
    fail_value("reduce is \"", reduce, R"(", but must be "sum", "prod", "mean", "amax" or "amin")");
  }
  // With an empty index PyTorch accepts even a complex `amax`, but it always divides a mean.
  if (request.indices.shape.contains(0) && request.op != Op::mean) request.op = Op::set;
  canonicalize_elements(request);
}

// Returns the length of the index, which becomes 1-D.
std::int64_t lift_vector(View& index) {
  if (index.rank() > 1) fail_value("index has shape ", index.shape, ", but must be 0-d or 1-D");
  lift(index);
  return index.shape[0];
}

void canonicalize_slices(Request& request) {
  View& source = request.updates;
  check_no_sharing(request);
  lift_target(request);
  Dims shape = request.x.shape;
  shape[request.axis] = lift_vector(request.indices);
  lift(source);
  if (source.shape != shape) {
    fail_value("source has shape ", source.shape, ", but input and index call for ", shape);
  }
}

void canonicalize_equal_ranks(Request& request) {
  if (request.updates.rank() != request.x.rank()) {
    fail_value("source has shape ", request.updates.shape,
               ", but needs the rank of input, whose shape is ", request.x.shape);
  }
  canonicalize_slices(request);
}

// Where PyTorch delegates to its `scatter_add`, 16-bit floats are summed in float32.
void canonicalize_index_add(Request& request) {
  canonicalize_equal_ranks(request);
  const int last = request.x.rank() - 1;
  if (last > 0 && (request.axis == 0 || request.axis == last) &&
      request.indices.dtype == DType::int64 && request.mode != kScaled) {
    request.options.accumulator = Accumulator::automatic;
  }
}

void canonicalize_index_reduce(Request& request) {
  request.op = reduction_named(request.mode);
  if (request.op == Op::unset) {
    fail_value("reduce is \"", request.mode, R"(", but must be "prod", "mean", "amax" or "amin")");
  }
  if (request.indices.shape.contains(0)) request.op = Op::set;
  canonicalize_equal_ranks(request);
}

void canonicalize_index_put(Request& request) {
  if (request.key.empty()) fail_value("indices is empty, but needs at least one tensor");
  if (std::ssize(request.key) > request.x.rank()) {
    fail_index("there are ", request.key.size(), " indices, but input has shape ", request.x.shape);
  }
  int index_rank = 0;
  int other_axes = request.x.rank();
  for (const KeyPart& part : request.key) {
    // ATen takes a whole slice as a None index, as in `x[:, index] = values`.
    if (part.kind == KeyPart::Kind::slice && !part.start && !part.stop && part.step == 1) continue;
    const bool is_flag = part.kind == KeyPart::Kind::flag;
    if (!is_flag && part.kind != KeyPart::Kind::index) fail_type("indices may hold only tensors");
    index_rank = std::max(index_rank, is_flag ? 0 : part.index.rank());
    other_axes -= is_flag ? 0 : 1;
  }
  request.op = request.mode == "accumulate" ? Op::add : Op::set;
  const bool fills = request.op == Op::set && request.updates.rank() == 0;
  if (other_axes == request.x.rank() && !fills && !request.x.shape.contains(0)) {
    fail_value("a 0-d mask can only overwrite with one value");
  }
  // NumPy would drop leading axes of extent 1.
  if (request.updates.rank() > index_rank + other_axes) {
    fail_value("values has shape ", request.updates.shape, ", but the indices select only ",
               index_rank + other_axes, " axes");
  }
  check_no_sharing(request);
}

constexpr Operator rule(std::string_view name, Direction direction, Form form,
                        void (*canonicalize)(Request&)) {
  const bool elements = form == Form::elements;
  return {.name = name,
          .direction = direction,
          .form = form,
          .negative = Negative::out_of_range,
          .accumulator = elements ? Accumulator::automatic : Accumulator::element,
          .quirks = {.mean_narrows_sum = true},
          .element_types = kAllTypes,
          .index_types = elements ? kAllTypes : kIndexTypes,
          .advice = "PyTorch neither skips nor wraps an index here, so correct it",
          .target_name = "input",
          .canonicalize = canonicalize};
}

void canonicalize_gather(Request& request) {
  static constexpr Operator kFromVector =
      rule("torch.gather", Direction::gather, Form::slices, nullptr);
  View& x = request.x;
  check_no_sharing(request);
  lift_target(request);
  if (is_empty_index(request.indices)) {
    x.shape = request.indices.shape;
    x.strides = Dims::filled(x.rank(), 0);
    request.axis = 0;
  } else if (request.indices.rank() == 0 && x.rank() == 1) {
    request.row = &kFromVector;  // which gives a 0-d result
  }
}

void canonicalize_index_select(Request& request) {
  check_no_sharing(request);
  const std::int64_t length = lift_vector(request.indices);
  if (request.x.rank() == 0) {
    if (length != 1) fail_value("input is 0-d, so index needs 1 entry, but it has ", length);
    request.indices = select(request.indices, 0, 0);
  }
  lift_target(request);
}

template <class Change>
constexpr Operator scatter_rule(std::string_view name, Form form, void (*canonicalize)(Request&),
                                Change change) {
  Operator op_def = rule(name, Direction::scatter, form, canonicalize);
  change(op_def);
  return op_def;
}

constexpr Operator kScatter =
    rule("torch.scatter", Direction::scatter, Form::elements, canonicalize_scatter);
constexpr Operator kScatterValue =
    rule("torch.scatter.value", Direction::scatter, Form::elements, canonicalize_scatter_value);
constexpr Operator kScatterAdd =
    scatter_rule("torch.scatter_add", Form::elements, canonicalize_elements,
                 [](Operator& op_def) { op_def.op = Op::add; });
constexpr Operator kScatterReduce =
    rule("torch.scatter_reduce", Direction::scatter, Form::elements, canonicalize_scatter_reduce);
constexpr Operator kIndexAdd = scatter_rule("torch.index_add", Form::slices, canonicalize_index_add,
                                            [](Operator& op_def) { op_def.op = Op::add; });
constexpr Operator kIndexCopy =
    scatter_rule("torch.index_copy", Form::slices, canonicalize_slices, [](Operator& op_def) {
      op_def.op = Op::set;
      op_def.index_types = {DType::int64};
    });
constexpr Operator kIndexReduce =
    rule("torch.index_reduce", Direction::scatter, Form::slices, canonicalize_index_reduce);
constexpr Operator kIndexPut =
    scatter_rule("torch.index_put", Form::key, canonicalize_index_put, [](Operator& op_def) {
      op_def.negative = Negative::from_end;
      op_def.advice = "PyTorch skips no index, so correct it";
    });
constexpr Operator kGather =
    rule("torch.gather", Direction::gather, Form::elements, canonicalize_gather);
constexpr Operator kIndexSelect =
    rule("torch.index_select", Direction::gather, Form::slices, canonicalize_index_select);

struct Settings {
  std::string_view mode = {};
  bool include_self = true;
};

Request request_for(const Operator& op_def, const MutableView& out, const View& input, int dim,
                    const View& index, const View& source, const Options& options,
                    Settings settings = {}) {
  Request request{.row = &op_def,
                  .out = out,
                  .x = input,
                  .indices = index,
                  .updates = source,
                  .axis = dim,
                  .mode = settings.mode,
                  .options = execution_only(options)};
  request.options.include_self = settings.include_self;
  return request;
}

}  // namespace

void scatter(const MutableView& out, const View& input, int dim, const View& index, const View& src,
             std::string_view reduce, const Options& options) {
  Call(request_for(kScatter, out, input, dim, index, src, options, {reduce})).run();
}

void scatter(const MutableView& out, const View& input, int dim, const View& index,
             const Scalar& value, std::string_view reduce, const Options& options) {
  prepare_scatter(out, input, dim, index, value, reduce, options).run();
}

Routine prepare_scatter(const MutableView& out, const View& input, int dim, const View& index,
                        const Scalar& value, std::string_view reduce, const Options& options) {
  return named(kScatterValue.name, [&] {
    Request request = request_for(kScatterValue, out, input, dim, index, {}, options, {reduce});
    // PyTorch converts the value only if it has somewhere to write it.
    request.value =
        index.shape.contains(0) ? scalar_of(input.dtype, 0) : to_element(value, input.dtype);
    return Call(request);
  });
}

void scatter_add(const MutableView& out, const View& input, int dim, const View& index,
                 const View& src, const Options& options) {
  Call(request_for(kScatterAdd, out, input, dim, index, src, options)).run();
}

void scatter_reduce(const MutableView& out, const View& input, int dim, const View& index,
                    const View& src, std::string_view reduce, bool include_self,
                    const Options& options) {
  Call(request_for(kScatterReduce, out, input, dim, index, src, options, {reduce, include_self}))
      .run();
}

void index_add(const MutableView& out, const View& input, int dim, const View& index,
               const View& source, const Scalar& alpha, const Options& options) {
  named(kIndexAdd.name, [&] {
    Request request = request_for(kIndexAdd, out, input, dim, index, source, options);
    if (!is_one(alpha)) {
      request.scale = to_element(alpha, input.dtype);
      request.mode = kScaled;
    }
    Call(request).run();
  });
}

void index_copy(const MutableView& out, const View& input, int dim, const View& index,
                const View& source, const Options& options) {
  Call(request_for(kIndexCopy, out, input, dim, index, source, options)).run();
}

void index_reduce(const MutableView& out, const View& input, int dim, const View& index,
                  const View& source, std::string_view reduce, bool include_self,
                  const Options& options) {
  Call(request_for(kIndexReduce, out, input, dim, index, source, options, {reduce, include_self}))
      .run();
}

void index_put(const MutableView& out, const View& input, std::span<const View> indices,
               const View& values, bool accumulate, const Options& options) {
  std::vector<KeyPart> key(indices.size());
  std::ranges::transform(indices, key.begin(), KeyPart::take);
  Request request =
      request_for(kIndexPut, out, input, 0, {}, values, options, {accumulate ? "accumulate" : ""});
  request.key = key;
  Call(request).run();
}

void gather(const MutableView& out, const View& input, int dim, const View& index,
            const Options& options) {
  Call(request_for(kGather, out, input, dim, index, {}, options)).run();
}

void index_select(const MutableView& out, const View& input, int dim, const View& index,
                  const Options& options) {
  Call(request_for(kIndexSelect, out, input, dim, index, {}, options)).run();
}

}  // namespace torch

std::span<const Operator> torch_operators() {
  using namespace torch;
  static constexpr Operator kOperators[] = {kScatter,  kScatterValue, kScatterAdd,  kScatterReduce,
                                            kIndexAdd, kIndexCopy,    kIndexReduce, kIndexPut,
                                            kGather,   kIndexSelect};
  return kOperators;
}

}  // namespace strew::dialects
