#include <nanobind/ndarray.h>

#include <algorithm>
#include <cstddef>

#include "arguments.hpp"
#include "arrays.hpp"
#include "base/fail.hpp"
#include "interpreter.hpp"
#include "module.hpp"
#include "spec/index_rules.hpp"

// Where index tuples land, for a caller that must route updates before any call can apply them.

namespace strew::python {
namespace {

using Coordinates = nb::ndarray<std::int64_t, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

// One row of a matrix of tuples, as `locate` reads it.
struct Row {
  const InlineVector<AxisRule, kMaxRank>& rules;
  const std::byte* first;
  std::int64_t stride;

  [[nodiscard]] int depth() const { return static_cast<int>(rules.size()); }
  [[nodiscard]] static bool is_flat() { return false; }
  [[nodiscard]] const AxisRule& rule(int c) const { return rules[c]; }
  [[nodiscard]] const void* address(int c) const { return first + (c * stride); }
  [[nodiscard]] static std::int64_t offset(int /*c*/) { return 0; }
};

// Fills each row of `out` with a tuple's coordinates, or with -1 if it is skipped. Returns false as
// soon as one is refused.
bool locate_tuples(const Coordinates& out, nb::handle tuples, nb::handle extents,
                   nb::handle negative, nb::handle bounds) {
  const View index = input_view(tuples, "the index");
  const Dims shape{static_cast<std::int64_t>(out.shape(0)),
                   static_cast<std::int64_t>(out.shape(1))};
  InlineVector<AxisRule, kMaxRank> rules;
  for (const std::int64_t extent : read_extents(extents, "an extent")) {
    rules.push_back({.extent = extent,
                     .window = 1,
                     .dtype = index.dtype,
                     .negative = read_enum<Negative>(negative, "negative"),
                     .bounds = read_enum<Bounds>(bounds, "bounds")});
  }
  if (index.shape != shape || std::ssize(rules) != shape[1] || !kIntegers.contains(index.dtype) ||
      index.device.kind != Device::Kind::cpu) {
    fail_value("the index must be integers of shape ", shape, " on the CPU, with an extent each");
  }
  const ReleasedGil unlocked;
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    std::int64_t* const found = out.data() + (i * shape[1]);
    const Row row{rules, static_cast<const std::byte*>(index.data) + (i * index.strides[0]),
                  index.strides[1]};
    const IndexOutcome outcome = locate(row, [found](int c, std::int64_t at) { found[c] = at; });
    if (outcome == IndexOutcome::refused) return false;
    if (outcome != IndexOutcome::inside) std::fill_n(found, shape[1], -1);
  }
  return true;
}

}  // namespace

void bind_locate(nb::module_& module) {
  module.def("locate", locate_tuples, nb::arg("out").noconvert(), nb::arg("tuples"),
             nb::arg("extents"), nb::arg("negative"), nb::arg("bounds"));
}

}  // namespace strew::python
