#include <memory>

#include "case.hpp"

namespace strew::fuzz {
namespace {

struct Segments {
  Shape ids_shape;
  /// Of one slice of the data.
  Shape slice;
  std::int64_t count;
  DType id_type;
  const strew_tensor* ids;

  [[nodiscard]] Shape after(Shape leading) const {
    leading.insert(leading.end(), slice.begin(), slice.end());
    return leading;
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
  const strew_tensor* data = test.tensors.input(segments.after(segments.ids_shape), dtype);
  test.is_small = test.is_small && count_of(shape_of(*data)) <= kMostElements;
  return data;
}

void make_reduce(Case& test, const Segments& segments) {
  const strew_op op = test.choose.oddly(static_cast<strew_op>(test.choose.between(1, 8)));
  const DType dtype = test.dtype_for(op, kAllTypes);
  const strew_tensor* out = test.tensors.output(segments.after({segments.count}), dtype);
  test.computes = op != STREW_OP_SET;
  test.details = "op " + std::to_string(op) + '\n';
  bind(test, "strew_segment_reduce", strew_segment_reduce, strew_prepare_segment_reduce, out,
       make_data(test, segments, test.choose.chance(20) ? test.dtype(kAllTypes) : dtype),
       segments.ids, op);
}

void make_extreme(Case& test, const Segments& segments) {
  const strew_tensor* out = test.tensors.output(segments.after({segments.count}), DType::int64);
  const strew_tensor* data = make_data(test, segments, test.dtype(kAllTypes - kOpaque));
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
  const strew_tensor* out = test.tensors.output(segments.after(segments.ids_shape), dtype);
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
  const strew_tensor* sums = test.tensors.output(segments.after({count}), dtype);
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
  if (choose.chance(20))
    segments.ids = test.tensors.planned(segments.ids, {segments.count}, false, test.options);
  const std::int64_t num_segments = choose.chance(40) ? STREW_NONE : choose.oddly(segments.count);
  test.details = "num_segments " + std::to_string(num_segments) + '\n';
  switch (choose.below(4)) {
    case 0:
      return make_reduce(test, segments);
    case 1:
      return make_extreme(test, segments);
    case 2:
      return make_softmax(test, segments, num_segments);
    default:
      return make_coalesce(test, segments, num_segments);
  }
}

}  // namespace strew::fuzz
