#include "core/update_filter.hpp"

#include "core/layout.hpp"
#include "core/nest.hpp"

namespace strew {

UpdateFilter update_filter(const Problem& problem, const Nest& nest) {
  if (!problem.omits_updates()) return {};
  if (problem.feed) {
    const Component& source = problem.feed->gather.components[0];
    return {.test = UpdateFilter::Test::source_lands,
            .first = bytes_of(source.index),
            .stride = source.index.strides[0],
            .source_rule = source.rule};
  }
  return {.test = UpdateFilter::Test::not_nan,
          .first = bytes_of(problem.values) + nest.positions.origin,
          .stride = nest.positions.unit,
          .element = problem.reduction.element};
}

}  // namespace strew
