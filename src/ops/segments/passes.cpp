#include "ops/segments/passes.hpp"

#include <limits>

#include "backends/registry.hpp"
#include "base/scalars.hpp"
#include "runtime/workspace.hpp"

namespace strew::segments {
namespace {

void map(const MutableView& out, const View& a, const View& b, const FloatFunction& function,
         const Options& options) {
  if (Workspace::is_rehearsal()) return;
  backend_for({out, a, b}, options).map(out, a, b, function, options);
}

FloatFunction filling(Formula formula, std::optional<double> fill) {
  if (!fill) return {formula};
  return {formula, -std::numeric_limits<double>::infinity(), *fill};
}

Equal equal_for(DType dtype, Equality equality) {
  const std::uint64_t ones = ~std::uint64_t{0} >> (64 - 8 * size_of(dtype));
  const bool numeric = equality == Equality::numeric;
  if (!kFloats.contains(dtype)) return {ones, ones, numeric};
  return {ones >> 1U, read_as<std::uint64_t>(highest_of(dtype).bytes.data()) + 1, numeric};
}

}  // namespace

void cast(const MutableView& out, const View& a, const Options& options) {
  if (Workspace::is_rehearsal()) return;
  backend_for({out, a}, options).cast(out, a, options);
}

void subtract(const MutableView& out, const View& a, const View& b, std::optional<double> fill,
              const Options& options) {
  map(out, a, b, filling(Formula::subtract, fill), options);
}

void divide(const MutableView& out, const View& a, const View& b, std::optional<double> fill,
            const Options& options) {
  map(out, a, b, filling(Formula::divide, fill), options);
}

void take_exp(const MutableView& out, const View& a, const Options& options) {
  map(out, a, a, {Formula::exp}, options);
}

void take_sqrt(const MutableView& out, const View& a, const Options& options) {
  map(out, a, a, {Formula::sqrt}, options);
}

void take_log(const MutableView& out, const View& a, const Options& options) {
  map(out, a, a, {Formula::log}, options);
}

void mark_equal(const MutableView& out, const View& a, const View& b, Equality equality,
                const Dims& weights, std::int64_t none, const Options& options) {
  if (Workspace::is_rehearsal()) return;
  const Equal equal = equal_for(a.dtype, equality);
  backend_for({out, a, b}, options).mark_equal(out, a, b, equal, weights, none, options);
}

void fill_where_equal(const MutableView& out, const View& a, const View& b, const Scalar& value,
                      const Options& options) {
  if (Workspace::is_rehearsal()) return;
  const Equal equal = equal_for(a.dtype, Equality::numeric);
  backend_for({out, a, b}, options).fill_where_equal(out, a, b, equal, value, options);
}

void expand_pointers(const MutableView& ids, const View& pointers, std::string_view name,
                     const Options& options) {
  backend_for({ids, pointers}, options).expand_pointers(ids, pointers, name, options);
}

}  // namespace strew::segments
