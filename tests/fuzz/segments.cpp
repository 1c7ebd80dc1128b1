#include <memory>
#include <vector>

#include "case.hpp"
#include "spec/op_table.hpp"

namespace strew::fuzz {
namespace {

struct Segments {
  Shape ids_shape;
  /// Of one slice of the data.
  Shape slice;
  std::int64_t axis;
  std::int64_t count;
  DType id_type;
  const strew_tensor* ids;

  /// The shape of a slice, with `middle` on the segments' axis.
  [[nodiscard]] Shape around(const Shape& middle) const {
    Shape shape = slice;
    shape.insert(shape.begin() + axis, middle.begin(), middle.end());
    return shape;
  }
};

// `run` and `prepare` take `(arguments..., options)` first.
template <class Run, class Prepare, class... Arguments>
void bind(Case& test, const char* name, Run run, Prepare prepare, Arguments... arguments) {
  const strew_options* options = &test.options;
  test.name = name;
  test.run = [=] { return run(arguments..., options); };
  test.prepare = [=](std::size_t* size, strew_executor** executor) {
    return prepare(arguments..., options, size, executor);
  };
}

const strew_tensor* make_data(Case& test, const Segments& segments, DType dtype) {
  const strew_tensor* data = test.tensors.input(segments.around(segments.ids_shape), dtype);
  test.is_small = test.is_small && count_of(shape_of(*data)) <= kMostElements;
  return data;
}

strew_op choose_op(Case& test) {
  const auto op = test.choose.oddly(static_cast<strew_op>(test.choose.between(1, STREW_OP_ARGMAX)));
  test.details += "op " + std::to_string(op) + '\n';
  return op;
}

const strew_tensor* make_table(Case& test, const Segments& segments, strew_op op, DType dtype) {
  const bool is_int64 = gives_int64(static_cast<Op>(op));
  return test.tensors.output(segments.around({segments.count}), is_int64 ? DType::int64 : dtype);
}

void make_reduce(Case& test, const Segments& segments) {
  const strew_op op = choose_op(test);
  const DType dtype = test.dtype_for(op, kAllTypes);
  const strew_tensor* out = make_table(test, segments, op, dtype);
  test.computes = op != STREW_OP_SET && op != STREW_OP_FIRST;
  bind(test, "strew_segment_reduce", strew_segment_reduce, strew_prepare_segment_reduce, out,
       make_data(test, segments, test.choose.chance(20) ? test.dtype(kAllTypes) : dtype),
       segments.ids, op);
}

void make_reduce_many(Case& test, const Segments& segments) {
  const auto results = std::make_shared<std::vector<strew_segment_result>>();
  const void* fill = test.options.fill_value;
  if (!test.choose.is_odd()) test.options.fill_value = nullptr;
  const DType dtype = test.dtype(test.choose.chance(70) ? kFloats : kAllTypes);
  for (auto count = test.choose.between(1, 3); count > 0; --count) {
    const strew_op op = choose_op(test);
    const DType result = test.choose.chance(20) ? test.dtype_for(op, kAllTypes) : dtype;
    results->push_back(
        {make_table(test, segments, op, result), op, test.choose.chance(50) ? fill : nullptr});
  }
  bind(test, "strew_segment_reduce_many", strew_segment_reduce_many,
       strew_prepare_segment_reduce_many, results->data(), results->size(),
       make_data(test, segments, dtype), segments.ids);
  test.run = [run = test.run, results] { return run(); };
}

void make_extreme(Case& test, const Segments& segments) {
  const strew_tensor* out = test.tensors.output(segments.around({segments.count}), DType::int64);
  const strew_tensor* data = make_data(test, segments, test.dtype(op_dtypes(Op::argmax)));
  if (test.choose.chance(50)) {
    bind(test, "strew_segment_argmax", strew_segment_argmax, strew_prepare_segment_argmax, out,
         data, segments.ids);
  } else {
    bind(test, "strew_segment_argmin", strew_segment_argmin, strew_prepare_segment_argmin, out,
         data, segments.ids);
  }
}

void make_softmax(Case& test, const Segments& segments, std::int64_t num_segments) {
  const DType dtype = test.dtype(kFloats);
  const strew_tensor* out = test.tensors.output(segments.around(segments.ids_shape), dtype);
  const strew_tensor* data = test.choose.chance(20) ? out : make_data(test, segments, dtype);
  strew_shape table{};
  if (test.tensors.are_real() && test.is_small)
    strew_segment_shape(data, segments.ids, num_segments, &test.options, &table);
  test.is_small =
      test.is_small && count_of({table.extents, table.extents + table.ndim}) <= kMostElements;
  if (test.choose.chance(50)) {
    bind(test, "strew_segment_softmax", strew_segment_softmax, strew_prepare_segment_softmax, out,
         data, segments.ids, num_segments);
  } else {
    bind(test, "strew_segment_log_softmax", strew_segment_log_softmax,
         strew_prepare_segment_log_softmax, out, data, segments.ids, num_segments);
  }
}

void make_coalesce(Case& test, const Segments& segments, std::int64_t num_segments) {
  std::int64_t count = 0;
  strew_unique_ids* found = nullptr;
  if (test.tensors.are_real() && test.is_small)
    strew_find_unique_ids(segments.ids, num_segments, &test.options, &count, &found);
  const DType dtype = test.dtype_for(STREW_OP_ADD, kAllTypes);
  const strew_tensor* unique = test.tensors.output({count}, segments.id_type);
  const strew_tensor* sums = test.tensors.output(segments.around({count}), dtype);
  bind(test, "strew_coalesce", strew_coalesce, strew_prepare_coalesce, unique, sums,
       make_data(test, segments, dtype), found);
  test.run = [run = test.run, owner = std::shared_ptr<strew_unique_ids>(
                                  found, strew_destroy_unique_ids)] { return run(); };
}

}  // namespace

void make_segment_call(Case& test) {
  Choices& choose = test.choose;
  Segments segments{.slice = test.shape(choose.one_of({0, 0, 1, 2}), 24)};
  const double steps = test.elements / std::max(count_of(segments.slice), 1.0);
  segments.ids_shape = test.shape(choose.one_of({0, 1, 1, 1, 2}), steps);
  segments.count = test.shape(1, steps / choose.one_of({1, 4, 32}))[0];
  segments.id_type = test.dtype(kIntegers);
  segments.ids = test.tensors.indices(segments.ids_shape, segments.id_type, {segments.count});
  test.is_small = count_of(shape_of(*segments.ids)) <= kMostElements;
  if (choose.chance(20)) {
    segments.ids = test.tensors.planned(segments.ids, {segments.count}, false, test.options);
  } else if (segments.ids_shape.size() == 1 && choose.chance(15)) {
    segments.ids = test.tensors.planned_from_offsets(segments.ids, segments.ids_shape[0],
                                                     segments.count, test.options);
  }
  segments.axis = choose.chance(25) ? choose.between(0, std::ssize(segments.slice)) : 0;
  const std::int64_t rank = std::ssize(segments.around(segments.ids_shape));
  test.options.segment_axis = choose.oddly(segments.axis - (choose.chance(20) ? rank : 0));
  const std::int64_t num_segments = choose.chance(40) ? STREW_NONE : choose.oddly(segments.count);
  test.details = "num_segments " + std::to_string(num_segments) + ", axis " +
                 std::to_string(test.options.segment_axis) + '\n';
  switch (choose.below(6)) {
    case 0:
    case 3:
      return make_reduce(test, segments);
    case 1:
      return make_extreme(test, segments);
    case 2:
      return make_softmax(test, segments, num_segments);
    case 4:
      return make_reduce_many(test, segments);
    default:
      return make_coalesce(test, segments, num_segments);
  }
}

}  // namespace strew::fuzz
