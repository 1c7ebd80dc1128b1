#include <algorithm>
#include <vector>

#include "base/fail.hpp"
#include "base/once.hpp"
#include "dialects/rows.hpp"
#include "ops/gather_scatter.hpp"
#include "ops/native.hpp"
#include "ops/segments/segments.hpp"

namespace strew {

std::span<const Operator> operators() {
  using namespace dialects;
  return once([] {
    std::vector<Operator> all;
    for (const auto rows :
         {ops::native_rows(), std::span(&ops::kGatherScatter, 1), ascend_rows(), jax_rows(),
          numpy_rows(), onnx_rows(), stablehlo_rows(), tenferro_rows(), tensorflow_rows(),
          segments::rows(), torch_rows(), torch_scatter_rows()}) {
      all.insert(all.end(), rows.begin(), rows.end());
    }
    return all;
  });
}

const Operator& find_operator(std::string_view name) {
  const auto table = operators();
  const auto row = std::ranges::find(table, name, &Operator::name);
  if (row == table.end()) fail_value("there is no operator \"", name, '"');
  return *row;
}

}  // namespace strew
