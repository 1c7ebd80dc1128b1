#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <set>
#include <string>
#include <vector>

#include "strew/strew.hpp"

// Each dialect's C++ spelling. The Python tests compare the rules with the originals.

namespace strew::dialects {
namespace {

using Floats = std::vector<float>;
using Doubles = std::vector<double>;
using Longs = std::vector<std::int64_t>;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

const ScatterDims kOneWindow{.update_window_dims = {0}, .scatter_dims_to_operand_dims = {0}};
const ScatterDims kPoints{
    .inserted_window_dims = {0}, .scatter_dims_to_operand_dims = {0}, .index_vector_dim = 1};
const GatherDims kOneSlice{.offset_dims = {0}, .start_index_map = {0}};

View column(const Longs& indices) {
  return {indices.data(), {static_cast<std::int64_t>(indices.size()), 1}};
}

template <class Body>
std::string refusal_of(ErrorKind kind, Body body) {
  try {
    body();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), kind) << error.what();
    return error.what();
  }
  ADD_FAILURE() << "the call was not refused";
  return "";
}

TEST(Table, EveryRowHasANameOfItsOwn) {
  std::set<std::string_view> names;
  for (const Operator& op_def : operators()) {
    EXPECT_TRUE(names.insert(op_def.name).second) << op_def.name;
    EXPECT_EQ(&find_operator(op_def.name), &op_def);
  }
}

TEST(Jax, DivideMultipliesTheDivisorsFirst) {
  Doubles x{1e300, 6, 5};
  const Longs ids{0, 1, 0, 7};
  const Doubles divisors{1e200, 4, 1e200, 2};
  const KeyPart key[] = {KeyPart::take(ids)};
  jax::at_update(x, x, key, divisors, Op::div);
  EXPECT_EQ(x, (Doubles{0, 1.5, 5}));
}

TEST(Jax, LaxNeverWrapsAndFillsWholeSlices) {
  const Floats x{10, 11, 12};
  const Longs ids{-1, 1};
  const Floats updates{1, 2};
  Floats out(3);
  jax::lax_scatter(out, x, column(ids), updates, Op::add, kPoints);
  EXPECT_EQ(out, (Floats{10, 13, 12}));
  jax::lax_scatter(out, x, column(ids), updates, Op::add, kPoints, "clip");
  EXPECT_EQ(out, (Floats{11, 13, 12}));

  const Longs start{2};
  Floats slice(2);
  jax::lax_gather(slice, x, start, kOneSlice, {2});
  EXPECT_EQ(slice, (Floats{11, 12}));
  jax::lax_gather(slice, x, start, kOneSlice, {2}, "fill");
  EXPECT_TRUE(std::isnan(slice[0]) && std::isnan(slice[1]));
}

TEST(Jax, SegmentsStartFromTheIdentityAndBucketsChangeTheRounding) {
  const Floats data{0x1p24F, 0, 1, 1, 7};
  const Longs ids{1, 1, 1, 1, -1};
  EXPECT_EQ(jax::segment_shape(data, ids), Dims{2});
  Floats out(2);
  jax::segment(out, data, ids, Op::max);
  EXPECT_EQ(out, (Floats{-kInfinity, 0x1p24F}));
  jax::segment(out, data, ids, Op::add);
  EXPECT_EQ(out, (Floats{0, 0x1p24F}));
  jax::segment(out, data, ids, Op::add, 2);
  EXPECT_EQ(out, (Floats{0, 0x1p24F + 2}));
}

TEST(StableHlo, TheSpecificationCropsWhereXlaDrops) {
  const Floats x{10, 20, 30};
  const Longs start{-1};
  const Floats window{1, 2};
  Floats out(3);
  stablehlo::scatter(out, x, start, window, Op::add, kOneWindow);
  EXPECT_EQ(out, (Floats{12, 20, 30}));
  stablehlo::scatter(out, x, start, window, Op::add, kOneWindow, Bounds::drop);
  EXPECT_EQ(out, x);

  Floats slice(2);
  stablehlo::gather(slice, x, start, kOneSlice, {2});
  EXPECT_EQ(slice, (Floats{10, 20}));
}

TEST(StableHlo, SeveralInputsAreWrittenTogetherOrNotAtAll) {
  Floats sums{10, 20};
  Longs last{1, 2};
  const Longs ids{1, 1};
  const Floats floats{1, 2};
  const Longs longs{7, 8};
  stablehlo::Operand operands[] = {{sums, sums, floats, Op::add}, {last, last, longs, Op::div}};
  refusal_of(ErrorKind::type, [&] { stablehlo::scatter(operands, ids, kPoints); });
  EXPECT_EQ(sums, (Floats{10, 20}));

  operands[1].op = Op::set;
  stablehlo::scatter(operands, ids, kPoints);
  EXPECT_EQ(sums, (Floats{10, 23}));
  EXPECT_EQ(last, (Longs{1, 8}));
}

TEST(TensorFlow, ABadIndexIsNamedOrIgnored) {
  Floats x{9, 8, 7};
  const Longs ids{1, -1};
  const Floats updates{1, 2};
  const std::string message = refusal_of(ErrorKind::index, [&] {
    tensorflow::tensor_scatter_nd(x, x, column(ids), updates, Op::sub);
  });
  EXPECT_TRUE(message.starts_with("tensorflow.tensor_scatter_nd_sub: indices[1, 0] is -1"));
  tensorflow::tensor_scatter_nd(x, x, column(ids), updates, Op::sub, "IGNORE");
  EXPECT_EQ(x, (Floats{9, 7, 7}));

  Floats read(2);
  tensorflow::gather_nd(read, x, column(ids), 0, "IGNORE");
  EXPECT_EQ(read, (Floats{7, 0}));
}

TEST(TensorFlow, ScatterNdAddsIntoZerosOrLeavesOutAlone) {
  Floats out{5, 5};
  const Floats updates{1, 2};
  refusal_of(ErrorKind::index, [&] { tensorflow::scatter_nd(out, column({1, 2}), updates); });
  EXPECT_EQ(out, (Floats{5, 5}));
  tensorflow::scatter_nd(out, column({1, 1}), updates);
  EXPECT_EQ(out, (Floats{0, 3}));
}

TEST(TensorFlow, SegmentsStartFromFiniteValues) {
  const Floats data{1, 2, 3, 6, 100};
  const Longs ids{1, 1, 1, 1, -1};
  EXPECT_EQ(tensorflow::unsorted_segment_shape(data, ids, 2), Dims{2});
  Floats out(2);
  tensorflow::unsorted_segment(out, data, ids, Op::max);
  EXPECT_EQ(out, (Floats{std::numeric_limits<float>::lowest(), 6}));
  tensorflow::unsorted_segment(out, data, ids, Op::mean);
  EXPECT_EQ(out, (Floats{0, 3}));
  tensorflow::unsorted_segment_sqrt_n(out, data, ids);
  EXPECT_EQ(out, (Floats{0, 6}));
}

TEST(NumPy, FmaxIgnoresANanOnEitherSide) {
  Floats x{kNan, 1};
  const Longs ids{0, -1};
  const Floats updates{2, kNan};
  const KeyPart key[] = {KeyPart::take(ids)};
  numpy::ufunc_at("fmax", x, key, updates);
  EXPECT_EQ(x, (Floats{2, 1}));
  refusal_of(ErrorKind::value, [&] { numpy::ufunc_at("power", x, key, updates); });
}

TEST(NumPy, IndicesBroadcastAlongTheOtherAxes) {
  Floats x{1, 2, 3, 4};
  const MutableView matrix(x.data(), {2, 2});
  const Longs last{-1};
  Floats read(2);
  numpy::take_along_axis(MutableView(read.data(), {2, 1}), matrix, column(last));
  EXPECT_EQ(read, (Floats{2, 4}));
  const Floats nine{9};
  numpy::put_along_axis(matrix, column(last), nine, 1);
  EXPECT_EQ(x, (Floats{1, 9, 3, 9}));
}

TEST(NumPy, PutCountsRowMajorWhateverTheLayoutAndRepeatsItsValues) {
  Floats x(4);
  const Dims shape{2, 2};
  const MutableView matrix(x.data(), DType::float32, shape,
                           column_major_strides(shape, DType::float32));
  const Longs ids{1, 2, 7};
  const Floats values{5, 6};
  refusal_of(ErrorKind::index, [&] { numpy::put(matrix, ids, values); });
  EXPECT_EQ(x, Floats(4));
  numpy::put(matrix, ids, values, "wrap");
  EXPECT_EQ(x, (Floats{0, 6, 5, 5}));
}

TEST(NumPy, BincountCountsOrSumsWeights) {
  const Longs x{2, 0, 2};
  EXPECT_EQ(numpy::bincount_length(x), 3);
  EXPECT_EQ(numpy::bincount_length(x, 5), 5);
  Longs counts(3, 9);
  numpy::bincount(counts, x);
  EXPECT_EQ(counts, (Longs{1, 0, 2}));
  const Doubles weights{0.5, 4, 1};
  Doubles sums(3, 9);
  numpy::bincount(sums, x, weights);
  EXPECT_EQ(sums, (Doubles{4, 0, 1.5}));
}

TEST(Onnx, AnUpdateReplacesAStoredNan) {
  const Floats x{kNan, 5};
  const Longs ids{0, -1};
  const Floats updates{2, 3};
  Floats out(2);
  onnx::scatter_nd(out, x, column(ids), updates, "max");
  EXPECT_EQ(out, (Floats{2, 5}));
  onnx::scatter_elements(out, x, ids, updates, 0, "min");
  EXPECT_EQ(out, (Floats{2, 3}));
}

TEST(Onnx, ACircularWindowSplitsButANegativeStartIsRefused) {
  Floats ring{10, 11, 12};
  const Floats tokens{1, 2};
  const MutableView cache(ring.data(), {1, 3});
  const View update(tokens.data(), {1, 2});
  const auto write = [&](const Longs& start, std::string_view mode) {
    onnx::tensor_scatter(cache, cache, update, start, 1, mode);
  };
  refusal_of(ErrorKind::index, [&] { write({2}, "linear"); });
  refusal_of(ErrorKind::index, [&] { write({-1}, "circular"); });
  write({5}, "circular");
  EXPECT_EQ(ring, (Floats{2, 11, 1}));
  onnx::tensor_scatter(cache, cache, update, std::nullopt, 1);
  EXPECT_EQ(ring, (Floats{1, 2, 1}));
}

TEST(Onnx, GathersCountNegativeIndicesFromTheEnd) {
  const Floats x{10, 11, 12};
  const Longs ids{-1, 0};
  Floats slices(2);
  Floats tuples(2);
  Floats elements(2);
  onnx::gather(slices, x, ids);
  onnx::gather_nd(tuples, x, column(ids));
  onnx::gather_elements(elements, x, ids);
  for (const Floats& out : {slices, tuples, elements}) EXPECT_EQ(out, (Floats{12, 10}));
}

TEST(Dialects, RefuseAnOptionThatTheyWouldNotHonour) {
  std::vector<float> x{1, 2};
  const std::vector<std::int64_t> index{5};
  const std::vector<float> updates{7};
  EXPECT_THROW(torch::scatter_add(x, x, 0, index, updates, {.bounds = Bounds::drop}), Error);
  const std::vector<std::int64_t> first{0};
  EXPECT_THROW(torch::scatter_add(x, x, 0, first, updates, {.nan = Nan::skip}), Error);

  const KeyPart key[] = {KeyPart::take(index)};
  EXPECT_THROW(Call({.row = &find_operator("jax.at"),
                     .out = x,
                     .x = x,
                     .updates = updates,
                     .op = Op::add,
                     .key = key,
                     .mode = "clip",
                     .options = {.bounds = Bounds::drop}}),
               Error);
  EXPECT_EQ(x, (std::vector<float>{1, 2}));
}

TEST(Dialects, TorchScattersSoftmaxesSkipNoIndex) {
  const Floats src{1, 2};
  const Longs index{0, -1};
  Floats out{7, 7};
  for (const char* name : {"torch_scatter.scatter_softmax", "torch_scatter.scatter_log_softmax"}) {
    refusal_of(ErrorKind::value, [&] {
      Call({.row = &find_operator(name),
            .out = out,
            .x = src,
            .indices = index,
            .size = 1,
            .options = {.negative = Negative::drop}})
          .run();
    });
  }
  EXPECT_EQ(out, (Floats{7, 7}));
}

TEST(Dialects, NoPolicyBringsAnElementOutsideThePointersIntoASegment) {
  const Floats src{5, 1, 5, 9};
  const Longs indptr{1, 3};
  for (const Backend backend : {Backend::unset, Backend::reference}) {
    for (const Options& policy :
         {Options{.negative = Negative::from_end}, Options{.bounds = Bounds::clamp}}) {
      Floats out{7};
      Longs arg{7};
      Request request{.row = &find_operator("torch_scatter.segment_csr/arg"),
                      .out = out,
                      .x = src,
                      .indices = indptr,
                      .options = policy};
      request.options.backend = backend;
      request.mode = "max";
      request.positions = MutableView(arg);
      Call(request).run();
      EXPECT_EQ(out, Floats{5});
      EXPECT_EQ(arg, Longs{2});
      request.row = &find_operator("torch_scatter.segment_csr");
      request.mode = "sum";
      request.positions.reset();
      request.updates = src;
      request.omits_x = true;
      Call(request).run();
      EXPECT_EQ(out, Floats{6});
    }
  }
}

TEST(Tenferro, GatherClampsFloatIndicesAndTransposesUnsortedWindows) {
  const Floats x{1, 2, 3, 4, 5, 6};
  const View matrix(x.data(), {3, 2});
  const GatherDims dims{.offset_dims = {1, 0}, .start_index_map = {0}};
  Floats out(4);
  const auto read = [&](const Doubles& start) {
    tenferro::gather(MutableView(out.data(), {2, 2}), matrix, start, dims, {2, 2});
  };
  read({9.0});
  EXPECT_EQ(out, (Floats{3, 5, 4, 6}));
  refusal_of(ErrorKind::index, [&] { read({0.5}); });
}

}  // namespace
}  // namespace strew::dialects
