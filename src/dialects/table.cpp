#include <algorithm>
#include <vector>

#include "base/fail.hpp"
#include "base/once.hpp"
#include "dialects/operators.hpp"
#include "ops/caches.hpp"
#include "ops/edges/edges.hpp"
#include "ops/native.hpp"
#include "ops/segments/segments.hpp"

namespace strew {

std::span<const Operator> operators() {
  using namespace dialects;
  return once([] {
    std::vector<Operator> all;
    for (const auto part :
         {ops::native_operators(), ops::cache_operators(), segments::definitions(),
          std::span(&edges::kGatherScatter, 1), std::span(&edges::kGatherDot, 1),
          ascend_operators(), ascend_torch_npu_operators(), jax_operators(), numpy_operators(),
          onnx_operators(), stablehlo_operators(), tenferro_operators(), tensorflow_operators(),
          torch_operators(), torch_scatter_operators()}) {
      all.insert(all.end(), part.begin(), part.end());
    }
    return all;
  });
}

const Operator& find_operator(std::string_view name) {
  const auto table = operators();
  const auto op_def = std::ranges::find(table, name, &Operator::name);
  if (op_def == table.end()) fail_value("there is no operator \"", name, '"');
  return *op_def;
}

}  // namespace strew
