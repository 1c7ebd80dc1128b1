#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "strew/strew.hpp"

// Each C++ entry of the dialects `torch` and `torch_scatter` once. The Python tests try the rules.

namespace strew::dialects {
namespace {

using Values = std::vector<std::int64_t>;

TEST(Torch, EachScatterHasItsOperation) {
  const Values x{10, 11, 12};
  const Values index{2, 2};
  const Values src{3, 4};
  Values out(3);
  torch::scatter(out, x, 0, index, src);
  EXPECT_EQ(out, (Values{10, 11, 4}));
  torch::scatter(out, x, 0, index, Scalar(2.9), "multiply");
  EXPECT_EQ(out, (Values{10, 11, 48}));
  torch::scatter_add(out, x, -1, index, src);
  EXPECT_EQ(out, (Values{10, 11, 19}));
  torch::scatter_reduce(out, x, 0, index, src, "mean", false);
  EXPECT_EQ(out, (Values{10, 11, 3}));
  torch::index_add(out, x, 0, index, src, Scalar(-2));
  EXPECT_EQ(out, (Values{10, 11, -2}));
  torch::index_copy(out, x, 0, index, src);
  EXPECT_EQ(out, (Values{10, 11, 4}));
  torch::index_reduce(out, x, 0, index, src, "prod", false);
  EXPECT_EQ(out, (Values{10, 11, 12}));
  torch::index_reduce(out, x, 0, index, src, "amin");
  EXPECT_EQ(out, (Values{10, 11, 3}));
}

TEST(Torch, OnlyIndexPutTakesNegativeIndices) {
  Values x{10, 11, 12};
  const Values index{0, -1};
  const Values src{3, 4};
  EXPECT_THROW(torch::scatter_add(x, x, 0, index, src, {.negative = Negative::from_end}), Error);
  const View indices[] = {index};
  torch::index_put(x, x, indices, src, true);
  EXPECT_EQ(x, (Values{13, 11, 16}));
}

TEST(Torch, GathersReadElementsAndSlices) {
  const Values x{1, 2, 3, 4};
  const Values index{1, 0};
  Values out(4);
  torch::index_select({out.data(), {2, 2}}, {x.data(), {2, 2}}, 0, index);
  EXPECT_EQ(out, (Values{3, 4, 1, 2}));
  torch::gather({out.data(), {2, 1}}, {x.data(), {2, 2}}, 1, {index.data(), {2, 1}});
  EXPECT_EQ(out, (Values{2, 3, 1, 2}));
}

TEST(TorchScatter, AGivenOutTakesPart) {
  const Values src{-3, 8, 8};
  const Values index{0, 2, 2};
  ASSERT_EQ(torch_scatter::scatter_shape(src, index), Dims{3});
  Values out(3, 5);
  Values arg(3);
  torch_scatter::scatter({.values = out, .given = true, .arg = arg}, src, index, -1, "max");
  EXPECT_EQ(out, (Values{5, 5, 8}));
  EXPECT_EQ(arg, (Values{3, 3, 1}));
  torch_scatter::scatter({.values = out, .arg = arg}, src, index, -1, "max");
  EXPECT_EQ(out, (Values{-3, 0, 8}));
  EXPECT_EQ(arg, (Values{0, 3, 1}));
}

TEST(TorchScatter, PointersAndSortedIndicesAgree) {
  const Values src{-1, -2, 7};
  const Values index{0, 0, 2};
  const Values indptr{0, 2, 2, 3};
  Values coo(3);
  Values csr(3);
  torch_scatter::segment_coo({coo}, src, index, "mean");
  torch_scatter::segment_csr({csr}, src, indptr, "mean");
  EXPECT_EQ(coo, (Values{-1, 0, 7}));
  EXPECT_EQ(csr, coo);
  torch_scatter::gather_coo(coo, src, index);
  torch_scatter::gather_csr({csr}, src, indptr);
  EXPECT_EQ(coo, (Values{-1, -1, 7}));
  EXPECT_EQ(csr, coo);
}

}  // namespace
}  // namespace strew::dialects
