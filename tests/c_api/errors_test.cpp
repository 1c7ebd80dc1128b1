#include <string>
#include <thread>

#include "support.hpp"

namespace strew::c_test {
namespace {

// A valid request, for each test to spoil in one way.
class CErrors : public testing::Test {
 protected:
  void TearDown() override { EXPECT_TRUE(holds(out, {-7, -7, -7})); }

  // Both ways in must give the same verdict.
  testing::AssertionResult is_refused(strew_status status, std::string_view words) const {
    Prepared call;
    auto result = refused(strew_prepare(&request, &call.size, &call.executor), status, words);
    return result ? refused(strew_run(&request), status, words) : result;
  }
  testing::AssertionResult is_invalid(std::string_view words) const {
    return is_refused(STREW_ERROR_VALUE, words);
  }

  Floats x{{3}, {1, 2, 3}};
  Floats out = unwritten({3});
  Indices index{{2}, {0, 2}};
  Floats updates{{2}, {8, 9}};
  strew_options options{.struct_size = sizeof options};
  strew_request request{.struct_size = sizeof request,
                        .name = "scatter",
                        .out = out,
                        .x = x,
                        .indices = index,
                        .updates = updates,
                        .op = STREW_OP_ADD,
                        .options = &options};
};

TEST_F(CErrors, ABadIndexIsNamedAndNothingIsWritten) {
  index.values[1] = 3;
  EXPECT_TRUE(refused(strew_run(&request), STREW_ERROR_INDEX, "[1] is 3"));
}

TEST_F(CErrors, NullTensors) {
  const std::pair<const strew_tensor**, std::string> fields[] = {{&request.out, "out"},
                                                                 {&request.x, "x"},
                                                                 {&request.indices, "indices"},
                                                                 {&request.updates, "updates"}};
  for (const auto& [field, name] : fields) {
    const strew_tensor* valid = std::exchange(*field, nullptr);
    EXPECT_TRUE(is_invalid("scatter: " + name + " is null"));
    *field = valid;
  }
  updates.c.data = nullptr;
  updates.c.byte_offset = 64;
  EXPECT_TRUE(is_invalid("null data"));
  x.c.shape = nullptr;
  EXPECT_TRUE(is_invalid("x has ndim 1 but a null shape"));
}

TEST_F(CErrors, OtherNullArguments) {
  const auto is_null = [](strew_status status, const std::string& name) {
    return refused(status, STREW_ERROR_VALUE, name + " is null");
  };
  Prepared call;
  strew_shape shape{1, {1}};
  EXPECT_TRUE(is_null(strew_run(nullptr), "request"));
  EXPECT_TRUE(is_null(strew_result_shape(nullptr, &shape), "request"));
  EXPECT_TRUE(is_null(strew_result_shape(&request, nullptr), "shape"));
  EXPECT_TRUE(is_null(strew_prepare(nullptr, &call.size, &call.executor), "request"));
  EXPECT_TRUE(is_null(strew_prepare(&request, nullptr, &call.executor), "workspace_size"));
  EXPECT_TRUE(is_null(strew_prepare(&request, &call.size, nullptr), "executor"));
  EXPECT_TRUE(is_null(strew_prepare_all(nullptr, 1, &call.size, &call.executor), "requests"));
  EXPECT_TRUE(is_null(strew_execute(nullptr, 0, nullptr, nullptr), "executor"));
  EXPECT_TRUE(is_null(strew_explain(Prepared(request).executor, nullptr), "explanation"));
  EXPECT_TRUE(is_null(strew_explain(nullptr, nullptr), "executor"));
  EXPECT_TRUE(is_null(strew_get_num_threads(nullptr), "threads"));
  EXPECT_TRUE(is_null(strew_scatter_windows(out, x, index, updates, STREW_OP_SET, nullptr, nullptr),
                      "scatter_dims"));
  EXPECT_TRUE(is_null(strew_gather_windows(out, x, index, nullptr, {}, nullptr), "gather_dims"));
  EXPECT_TRUE(is_null(strew_gather_at(out, x, nullptr, 1, nullptr), "key"));
  EXPECT_TRUE(is_null(strew_ascend_infer_tensor_scatter_sub(nullptr, &shape, {}, &shape), "x"));
  EXPECT_TRUE(is_null(strew_ascend_infer_tensor_scatter_sub(&shape, &shape, {}, nullptr), "y"));
  request.name = nullptr;
  EXPECT_TRUE(is_invalid("request.name is null"));
}

TEST_F(CErrors, Dtypes) {
  const strew_dtype unknown[] = {{STREW_CODE_FLOAT, 8, 1},
                                 {STREW_CODE_INT, 4, 1},
                                 {STREW_CODE_BOOL, 32, 1},
                                 {STREW_CODE_OPAQUE, 24, 1},
                                 {STREW_CODE_BFLOAT, 32, 1},
                                 {7, 16, 1},
                                 {200, 32, 1}};
  for (const strew_dtype dtype : unknown) {
    updates.c.dtype = dtype;
    EXPECT_TRUE(is_refused(STREW_ERROR_TYPE, "updates has the unknown dtype of code"));
  }
  for (const std::uint16_t lanes : {0, 4}) {
    updates.c.dtype = {STREW_CODE_FLOAT, 32, lanes};
    EXPECT_TRUE(is_refused(STREW_ERROR_TYPE, std::to_string(lanes) + " lanes"));
  }
  updates.c.dtype = STREW_INT32;
  EXPECT_TRUE(is_refused(STREW_ERROR_TYPE, "updates has dtype int32, but x has float32"));
  index.c.dtype = STREW_FLOAT64;
  EXPECT_TRUE(is_refused(STREW_ERROR_TYPE, "dtype float64"));
}

TEST_F(CErrors, RanksExtentsAndStrides) {
  for (const std::int64_t stride : {INT64_MAX, INT64_MIN, INT64_MAX / 4}) {
    x.c.strides = &stride;
    EXPECT_TRUE(is_invalid("overflow"));
  }
  x.c.strides = nullptr;
  const std::int64_t repeat = 0;
  out.c.strides = &repeat;
  EXPECT_TRUE(is_invalid("overlap itself"));
  x.shape[0] = -3;
  EXPECT_TRUE(is_invalid("negative extent"));
  for (const int ndim : {-1, STREW_MAX_RANK + 1}) {
    x.c.ndim = ndim;
    EXPECT_TRUE(is_invalid("x has ndim " + std::to_string(ndim) + " (valid: 0 to 16)"));
  }
}

TEST_F(CErrors, Devices) {
  for (const int type : {0, 4}) {
    index.c.device = {type, 0};
    EXPECT_TRUE(is_invalid("indices is on a device of type " + std::to_string(type)));
  }
  index.c.device = {STREW_DEVICE_CUDA, -1};
  EXPECT_TRUE(is_invalid("negative device id"));
  for (const int type : {STREW_DEVICE_CUDA, STREW_DEVICE_CUDA_MANAGED}) {
    index.c.device = {type, 1};
    EXPECT_TRUE(is_invalid("indices is on cuda:1, but x is on cpu"));
  }
}

TEST_F(CErrors, UnknownEnumValues) {
  const std::pair<std::int32_t*, std::string> fields[] = {{&options.negative, "negative"},
                                                          {&options.bounds, "bounds"},
                                                          {&options.accumulator, "accumulator"},
                                                          {&options.nan, "nan"},
                                                          {&options.exclude_self, "exclude_self"},
                                                          {&options.backend, "backend"},
                                                          {&request.op, "op"}};
  for (const auto& [field, name] : fields) {
    const std::int32_t valid = *field;
    for (const std::int32_t value : {-1, 99, INT32_MIN}) {
      *field = value;
      EXPECT_TRUE(is_invalid(name));
    }
    *field = valid;
  }
  request.op = 0;
  EXPECT_TRUE(is_invalid("no op was given"));
  request.name = "scatter_add";
  EXPECT_TRUE(is_invalid("no operator \"scatter_add\""));
}

TEST_F(CErrors, NumbersAreNeverTruncatedIntoRange) {
  constexpr std::int64_t kWrapsToOne = (std::int64_t{1} << 32) + 1;
  for (const std::int64_t threads : {std::int64_t{-1}, kWrapsToOne}) {
    options.threads = threads;
    EXPECT_TRUE(is_invalid("threads"));
  }
  const Floats cache({1, 2}, {1, 2});
  EXPECT_TRUE(refused(strew_ascend_scatter(cache, Indices({1}, {0}), cache, kWrapsToOne),
                      STREW_ERROR_VALUE, "axis"));
  const strew_scatter_dims dims{.struct_size = sizeof dims, .index_vector_dim = kWrapsToOne};
  request.name = "scatter_windows";
  request.scatter_dims = &dims;
  EXPECT_TRUE(is_invalid("index_vector_dim has the value 4294967297"));
}

TEST_F(CErrors, ListsAndKeys) {
  strew_scatter_dims dims{.struct_size = sizeof dims, .update_window_dims = {nullptr, 1}};
  request.name = "scatter_windows";
  request.scatter_dims = &dims;
  EXPECT_TRUE(is_invalid("update_window_dims has size 1 but null items"));
  dims.update_window_dims = {x.c.shape, 17};
  EXPECT_TRUE(is_invalid("update_window_dims has 17 entries"));

  strew_key_part part{};
  request.name = "at";
  request.key = &part;
  request.key_size = -1;
  EXPECT_TRUE(is_invalid("key_size is -1"));
  request.key_size = 1;
  EXPECT_TRUE(is_invalid("unknown kind 0"));
  part.kind = STREW_KEY_INDEX;
  EXPECT_TRUE(is_invalid("an index of the key is null"));
}

TEST_F(CErrors, StructSizeMustBeSet) {
  for (const std::size_t size : {std::size_t{0}, sizeof options - 1, ~std::size_t{7}}) {
    options.struct_size = size;
    EXPECT_TRUE(is_invalid("options.struct_size is " + std::to_string(size)));
  }
  request.struct_size = 0;
  EXPECT_TRUE(is_invalid("request.struct_size is 0"));
}

TEST_F(CErrors, AnOlderStructIsNotReadPastItsEnd) {
  request.out = x;
  index.values[1] = 7;
  std::memset(&options, 0xFF, sizeof options);
  options.struct_size = offsetof(strew_options, accumulator);
  options.negative = 0;
  options.bounds = STREW_BOUNDS_DROP;
  ASSERT_TRUE(ok(strew_run(&request)));
  EXPECT_TRUE(holds(x, {9, 2, 3}));
}

TEST_F(CErrors, ANewerStructIsRefusedOnlyIfItUsesWhatIsNew) {
  struct {
    strew_options known;
    std::int64_t added;
  } newer{{.struct_size = sizeof newer}, 1};
  request.options = &newer.known;
  EXPECT_TRUE(is_invalid("this version of strew lacks"));
  newer.added = 0;
  request.out = x;
  ASSERT_TRUE(ok(strew_run(&request)));
  EXPECT_TRUE(holds(x, {9, 2, 12}));
}

TEST_F(CErrors, EachThreadKeepsItsOwnMessage) {
  ASSERT_EQ(strew_run(nullptr), STREW_ERROR_VALUE);
  std::thread([] {
    EXPECT_STREQ(strew_last_error(), "");
    EXPECT_TRUE(refused(strew_set_num_threads(0), STREW_ERROR_VALUE, "threads"));
  }).join();
  request.out = x;
  ASSERT_TRUE(ok(strew_run(&request)));
  EXPECT_STREQ(strew_last_error(), "request is null");
}

TEST_F(CErrors, ALongMessageIsCutShort) {
  const std::string name(100'000, 'a');
  request.name = name.c_str();
  EXPECT_TRUE(is_invalid("there is no operator \"aaa"));
}

}  // namespace
}  // namespace strew::c_test
