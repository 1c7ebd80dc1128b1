#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "strew/strew.h"

namespace strew::c_test {

using Shape = std::vector<std::int64_t>;

/// A dense tensor that passes as a `const strew_tensor*`.
template <class T>
struct Tensor {
  Tensor(Shape extents, std::vector<T> elements)
      : shape(std::move(extents)), values(std::move(elements)) {
    const auto code = std::is_floating_point_v<T> ? STREW_CODE_FLOAT
                      : std::is_signed_v<T>       ? STREW_CODE_INT
                                                  : STREW_CODE_UINT;
    c = strew_make_tensor(values.data(), strew_make_dtype(code, 8 * sizeof(T)),
                          static_cast<std::int32_t>(shape.size()), shape.data());
  }
  Tensor(const Tensor&) = delete;
  Tensor& operator=(const Tensor&) = delete;

  operator const strew_tensor*() const { return &c; }

  Shape shape;
  std::vector<T> values;
  strew_tensor c;
};

using Floats = Tensor<float>;
using Indices = Tensor<std::int64_t>;

/// A tensor of -7, which no test expects.
inline Floats unwritten(const Shape& shape) {
  std::size_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  return {shape, std::vector<float>(count, -7)};
}

template <class T>
testing::AssertionResult holds(const Tensor<T>& tensor, const std::vector<T>& expected) {
  if (tensor.values.size() == expected.size() &&
      std::memcmp(tensor.values.data(), expected.data(), expected.size() * sizeof(T)) == 0) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "it holds " << testing::PrintToString(tensor.values);
}

inline testing::AssertionResult ok(strew_status status) {
  if (status == STREW_OK) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << status << ": " << strew_last_error();
}

inline testing::AssertionResult refused(strew_status status, strew_status expected,
                                        std::string_view words) {
  if (status == expected && std::string_view(strew_last_error()).find(words) != words.npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "status " << status << ": " << strew_last_error();
}

/// What the first phase returns.
struct Prepared {
  Prepared() = default;
  explicit Prepared(const strew_request& request) {
    EXPECT_TRUE(ok(strew_prepare(&request, &size, &executor)));
  }
  Prepared(const Prepared&) = delete;
  Prepared& operator=(const Prepared&) = delete;
  ~Prepared() { strew_destroy_executor(executor); }

  [[nodiscard]] strew_status execute() const {
    std::vector<char> workspace(size);
    return strew_execute(workspace.data(), size, executor, nullptr);
  }

  [[nodiscard]] strew_explanation explain() const {
    strew_explanation explanation{.struct_size = sizeof explanation};
    EXPECT_TRUE(ok(strew_explain(executor, &explanation)));
    return explanation;
  }

  std::size_t size = 0;
  strew_executor* executor = nullptr;
};

/// Rows added into a table: enough for every thread, with sums that depend on their order.
struct LargeScatter {
  LargeScatter(std::int64_t rows, std::int64_t width, std::int64_t steps)
      : x(unwritten({rows, width})),
        out(unwritten({rows, width})),
        index({steps}, Shape(steps)),
        updates(unwritten({steps, width})),
        expected(x.values) {
    std::uint32_t state = 1;
    const auto next = [&state] { return (state = state * 1664525 + 1013904223) >> 8; };
    const std::int64_t* ids = index.values.data();
    for (std::int64_t& id : index.values) id = next() % rows;
    float* update = updates.values.data();
    for (std::int64_t step = 0; step < steps; ++step) {
      float* row = &expected[ids[step] * width];
      for (std::int64_t column = 0; column < width; ++column, ++update) {
        *update = static_cast<float>(next()) / 3;
        row[column] += *update;
      }
    }
  }

  [[nodiscard]] strew_request request() const {
    return {.struct_size = sizeof(strew_request),
            .name = "scatter",
            .out = out,
            .x = x,
            .indices = index,
            .updates = updates,
            .op = STREW_OP_ADD,
            .options = &options};
  }

  Floats x;
  Floats out;
  Indices index;
  Floats updates;
  std::vector<float> expected;
  strew_options options{.struct_size = sizeof options};
};

}  // namespace strew::c_test
