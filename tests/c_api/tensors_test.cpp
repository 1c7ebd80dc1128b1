#include <cstddef>
#include <string>

#include "support.hpp"

// Layouts, types and shapes, and the structs' places in memory.

namespace strew::c_test {
namespace {

// Programs that are already built rely on these.
TEST(CLayout, StructsKeepTheirOffsets) {
  if (sizeof(void*) != 8) GTEST_SKIP() << "the numbers are those of 64-bit systems";
  using Offsets = std::vector<std::size_t>;
#define AT(field) offsetof(Struct, field)
  {
    using Struct = strew_tensor;
    EXPECT_EQ(
        (Offsets{AT(data), AT(device.type), AT(device.id), AT(ndim), AT(dtype.code), AT(dtype.bits),
                 AT(dtype.lanes), AT(shape), AT(strides), AT(byte_offset), sizeof(Struct)}),
        (Offsets{0, 8, 12, 16, 20, 21, 22, 24, 32, 40, 48}));
  }
  {
    using Struct = strew_options;
    EXPECT_EQ((Offsets{AT(negative), AT(bounds), AT(accumulator), AT(nan), AT(exclude_self),
                       AT(backend), AT(fill_value), AT(threads), AT(parallel_for), AT(pool),
                       AT(scratch_limit), AT(stream), AT(index_status)}),
              (Offsets{8, 12, 16, 20, 24, 28, 32, 40, 48, 56, 64, 72, 80}));
  }
  {
    using Struct = strew_request;
    EXPECT_EQ((Offsets{AT(name), AT(out), AT(x), AT(indices), AT(updates), AT(op), AT(axis),
                       AT(batch_dims), AT(key_size), AT(key), AT(scatter_dims), AT(gather_dims),
                       AT(slice_sizes), AT(mode), AT(options)}),
              (Offsets{8, 16, 24, 32, 40, 48, 52, 56, 60, 64, 72, 80, 88, 104, 112}));
  }
#undef AT
  EXPECT_EQ((Offsets{sizeof(strew_key_part), sizeof(strew_shape), sizeof(strew_list),
                     offsetof(strew_scatter_dims, scatter_indices_batching_dims),
                     offsetof(strew_gather_dims, start_indices_batching_dims),
                     offsetof(strew_explanation, scratch_bytes)}),
            (Offsets{40, 136, 16, 80, 80, 280}));
}

TEST(CTensors, StridesCountElementsAndOffsetsBytes) {
  Floats x({2, 3}, {1, 4, 2, 5, 3, 6});
  const std::int64_t column_major[] = {1, 2};
  x.c.strides = column_major;

  Floats updates({1, 3}, {30, 20, 10});
  const std::int64_t backwards[] = {INT64_MAX, -1};
  updates.c.strides = backwards;
  updates.c.byte_offset = 2 * sizeof(float);

  ASSERT_TRUE(ok(strew_scatter(x, x, Indices({1}, {1}), updates, STREW_OP_ADD, 0, nullptr)));
  EXPECT_TRUE(holds(x, {1, 14, 2, 25, 3, 36}));
}

TEST(CTensors, EmptyOnesNeedNoDataAndScalarsNoShape) {
  Floats x({2}, {1, 2});
  Floats out = unwritten({2});
  const std::int64_t none = 0;
  const float update = 9;
  const strew_tensor index = strew_make_tensor(nullptr, STREW_INT32, 1, &none);
  const strew_tensor scalar = strew_make_tensor(&update, STREW_FLOAT32, 0, nullptr);
  ASSERT_TRUE(ok(strew_scatter(out, x, &index, &scalar, STREW_OP_SET, 0, nullptr)));
  EXPECT_TRUE(holds(out, {1, 2}));
}

TEST(CTensors, PinnedMemoryIsTheCpus) {
  Floats x({2}, {1, 2});
  x.c.device = {STREW_DEVICE_CUDA_HOST, 3};
  ASSERT_TRUE(ok(strew_scatter(x, x, Indices({}, {1}), Floats({}, {9}), STREW_OP_ADD, 0, nullptr)));
  EXPECT_TRUE(holds(x, {1, 11}));
}

TEST(CTensors, EveryDtypeIsTheOneItNames) {
  const std::pair<strew_dtype, std::string> dtypes[] = {
      {STREW_BOOL, "bool"},
      {STREW_INT8, "int8"},
      {STREW_INT16, "int16"},
      {STREW_INT32, "int32"},
      {STREW_INT64, "int64"},
      {STREW_UINT8, "uint8"},
      {STREW_UINT16, "uint16"},
      {STREW_UINT32, "uint32"},
      {STREW_UINT64, "uint64"},
      {STREW_FLOAT8_E4M3FN, "float8_e4m3fn"},
      {STREW_FLOAT8_E5M2, "float8_e5m2"},
      {STREW_BFLOAT16, "bfloat16"},
      {STREW_FLOAT16, "float16"},
      {STREW_FLOAT32, "float32"},
      {STREW_FLOAT64, "float64"},
      {STREW_COMPLEX64, "complex64"},
      {STREW_COMPLEX128, "complex128"},
      {strew_make_dtype(14, 8), "bytes1"},
      {strew_make_dtype(STREW_CODE_OPAQUE, 8), "bytes1"},
      {strew_make_dtype(STREW_CODE_OPAQUE, 16), "bytes2"},
      {strew_make_dtype(STREW_CODE_OPAQUE, 32), "bytes4"},
      {strew_make_dtype(STREW_CODE_OPAQUE, 64), "bytes8"},
      {strew_make_dtype(STREW_CODE_OPAQUE, 128), "bytes16"}};
  const Indices index({}, {1});
  for (const auto& [dtype, name] : dtypes) {
    Tensor<std::uint8_t> x({2}, std::vector<std::uint8_t>(32, 0));
    Tensor<std::uint8_t> update({}, std::vector<std::uint8_t>(16, 1));
    x.c.dtype = update.c.dtype = dtype;
    const Prepared call({.struct_size = sizeof(strew_request),
                         .name = "scatter",
                         .out = x,
                         .x = x,
                         .indices = index,
                         .updates = update,
                         .op = STREW_OP_SET});
    ASSERT_TRUE(ok(call.execute()));
    EXPECT_EQ(call.explain().accumulator, name);
    std::vector<std::uint8_t> expected(32, 0);
    std::fill_n(expected.begin() + dtype.bits / 8, dtype.bits / 8, 1);
    EXPECT_TRUE(holds(x, expected)) << name;
  }
}

Shape extents(const strew_shape& shape) { return {shape.extents, shape.extents + shape.ndim}; }

TEST(CShapes, AreInferredWithoutData) {
  const std::int64_t x_shape[] = {4, 5, 6};
  const std::int64_t index_shape[] = {7, 2};
  const strew_tensor x = strew_make_tensor(nullptr, STREW_FLOAT16, 3, x_shape);
  const strew_tensor index = strew_make_tensor(nullptr, STREW_INT32, 2, index_shape);
  const auto infer = [&](strew_request request) {
    request.struct_size = sizeof request;
    request.x = &x;
    request.indices = &index;
    strew_shape shape{};
    EXPECT_TRUE(ok(strew_result_shape(&request, &shape)));
    return extents(shape);
  };
  EXPECT_EQ(infer({.name = "gather", .axis = 1}), (Shape{4, 7, 2, 6}));
  EXPECT_EQ(infer({.name = "gather_nd"}), (Shape{7, 6}));
  EXPECT_EQ(infer({.name = "scatter", .updates = &x, .op = STREW_OP_SET}), (Shape{4, 5, 6}));
  const strew_key_part key[] = {
      {STREW_KEY_NEW_AXIS}, {STREW_KEY_ELLIPSIS}, {STREW_KEY_INDEX, &index}};
  EXPECT_EQ(infer({.name = "at.get", .key_size = 3, .key = key}), (Shape{1, 4, 5, 7, 2}));
  const strew_key_part flags[] = {{STREW_KEY_TRUE}, {STREW_KEY_FALSE}};
  EXPECT_EQ(infer({.name = "at.get", .key_size = 1, .key = flags}), (Shape{1, 4, 5, 6}));
  EXPECT_EQ(infer({.name = "at.get", .key_size = 1, .key = flags + 1}), (Shape{0, 4, 5, 6}));
}

TEST(CShapes, AscendKeepsUnknownExtentsAndRanks) {
  const strew_shape x{3, {STREW_UNKNOWN_EXTENT, 3, 4}};
  const strew_shape unknown{1, {STREW_UNKNOWN_RANK}};
  const strew_shape indices{2, {5, 2}};
  const strew_shape updates{2, {5, 9}};
  strew_shape y{};
  ASSERT_TRUE(ok(strew_ascend_infer_tensor_scatter_sub(&x, &indices, nullptr, &y)));
  EXPECT_EQ(extents(y), (Shape{-1, 3, 4}));
  ASSERT_TRUE(ok(strew_ascend_infer_tensor_scatter_sub(&unknown, &indices, &updates, &y)));
  EXPECT_EQ(extents(y), Shape{-2});
  EXPECT_TRUE(refused(strew_ascend_infer_tensor_scatter_sub(&x, &indices, &updates, &y),
                      STREW_ERROR_VALUE, "updates has shape [5, 9]"));
  EXPECT_EQ(extents(y), Shape{-2});
}

}  // namespace
}  // namespace strew::c_test
