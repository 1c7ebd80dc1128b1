#include <nanobind/ndarray.h>

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <vector>

#include "arguments.hpp"
#include "arrays.hpp"
#include "base/fail.hpp"
#include "interpreter.hpp"
#include "module.hpp"
#include "spec/index_rules.hpp"

// Sorts index tuples by the block of `x` in which they land, their *owner*, for a caller that must
// route updates before any call can apply them.

namespace strew::python {
namespace {

using Numbers = nb::ndarray<std::int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Edges = nb::ndarray<const std::int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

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

// The last block that starts at or before `coordinate`. It has no branch to mispredict.
std::int64_t block_of(const std::vector<std::int64_t>& edges, std::int64_t coordinate) {
  std::int64_t first = 0;
  for (std::int64_t count = std::ssize(edges) - 1; count > 1; count -= count / 2) {
    first += (count / 2) & -std::int64_t{edges[first + (count / 2)] <= coordinate};
  }
  return first;
}

// `all_edges` has, for each component, where its blocks start, and then its extent. Owners are
// numbered row-major, and a *key* numbers a slice within its owner. The tuples of owner `i` are
// those that `order` lists from `cuts[i]` up to `cuts[i + 1]`, in ascending order, and `keys` is
// arranged as `order` is. Skipped tuples are left out. Returns false as soon as one is refused.
bool deal(const Numbers& order, const Numbers& keys, const Numbers& cuts, nb::handle tuples,
          nb::handle all_edges, nb::handle negative, nb::handle bounds) {
  const View index = input_view(tuples, "the index");
  std::vector<std::vector<std::int64_t>> edges;
  InlineVector<AxisRule, kMaxRank> rules;
  std::size_t owners = 1;
  for (const nb::handle axis : all_edges) {
    const auto given = nb::cast<Edges>(axis);
    if (given.size() < 2 || rules.size() == kMaxRank) fail_value("the edges do not fit an array");
    edges.emplace_back(given.data(), given.data() + given.size());
    owners *= given.size() - 1;
    rules.push_back({.extent = edges.back().back(),
                     .window = 1,
                     .dtype = index.dtype,
                     .negative = read_enum<Negative>(negative, "negative"),
                     .bounds = read_enum<Bounds>(bounds, "bounds")});
  }
  const Dims shape{static_cast<std::int64_t>(order.size()), std::ssize(rules)};
  if (index.shape != shape || !kIntegers.contains(index.dtype) || keys.size() != order.size() ||
      cuts.size() != owners + 1 || index.device.kind != Device::Kind::cpu) {
    fail_value("the index must be integers of shape ", shape, " on the CPU, with room to sort it");
  }

  const ReleasedGil unlocked;
  struct Place {
    std::int64_t owner = 0;
    std::int64_t key = 0;
  };
  std::vector<Place> places(order.size());
  std::vector<std::int64_t> next(owners);
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    const Row row{rules, static_cast<const std::byte*>(index.data) + (i * index.strides[0]),
                  index.strides[1]};
    Place found;
    const IndexOutcome outcome = locate(row, [&](int c, std::int64_t at) {
      const std::vector<std::int64_t>& starts = edges[c];
      const std::int64_t block = block_of(starts, at);
      found = {(found.owner * (std::ssize(starts) - 1)) + block,
               (found.key * (starts[block + 1] - starts[block])) + at - starts[block]};
    });
    if (outcome == IndexOutcome::refused) return false;
    if (outcome == IndexOutcome::inside) ++next[found.owner];
    places[i] = outcome == IndexOutcome::inside ? found : Place{-1};
  }
  cuts(0) = 0;
  std::inclusive_scan(next.begin(), next.end(), cuts.data() + 1);
  std::copy_n(cuts.data(), owners, next.begin());
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    if (places[i].owner < 0) continue;
    const std::int64_t at = next[places[i].owner]++;
    order.data()[at] = i;
    keys.data()[at] = places[i].key;
  }
  return true;
}

}  // namespace

void bind_deal(nb::module_& module) {
  module.def("deal", deal, nb::arg().noconvert(), nb::arg().noconvert(), nb::arg().noconvert(),
             nb::arg(), nb::arg(), nb::arg(), nb::arg());
}

}  // namespace strew::python
