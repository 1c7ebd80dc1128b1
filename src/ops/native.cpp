#include "ops/native.hpp"

#include "runtime/run.hpp"
#include "strew/call.hpp"
#include "strew/gather.hpp"
#include "strew/scatter.hpp"

// strew's own functions, which are operators like those of any dialect.

namespace strew {
namespace {

constexpr Operator kScatter{.name = "scatter", .native = true};
constexpr Operator kScatterNd{.name = "scatter_nd", .native = true, .form = Form::nd};
constexpr Operator kScatterElements{
    .name = "scatter_elements", .native = true, .form = Form::elements};
constexpr Operator kScatterWindows{
    .name = "scatter_windows", .native = true, .form = Form::windows};
constexpr Operator kScatterAt{.name = "at", .native = true, .form = Form::key};

using ops::gather_of;
constexpr Operator kGather = gather_of(kScatter, "gather");
constexpr Operator kGatherNd = gather_of(kScatterNd, "gather_nd");
constexpr Operator kGatherElements = gather_of(kScatterElements, "gather_elements");
constexpr Operator kGatherWindows = gather_of(kScatterWindows, "gather_windows");
constexpr Operator kGatherAt = gather_of(kScatterAt, "at.get");

}  // namespace

std::span<const Operator> ops::native_operators() {
  static constexpr Operator kOperators[] = {
      kScatter, kScatterNd, kScatterElements, kScatterWindows, kScatterAt,
      kGather,  kGatherNd,  kGatherElements,  kGatherWindows,  kGatherAt};
  return kOperators;
}

void scatter(const MutableView& out, const View& x, const View& index, const View& updates, Op op,
             int axis, const Options& options) {
  run_on(kScatter, out, x, index, updates, {.op = op, .axis = axis, .options = options});
}

void scatter_nd(const MutableView& out, const View& x, const View& indices, const View& updates,
                Op op, const Options& options) {
  run_on(kScatterNd, out, x, indices, updates, {.op = op, .options = options});
}

void scatter_elements(const MutableView& out, const View& x, const View& index, const View& updates,
                      Op op, int axis, const Options& options) {
  run_on(kScatterElements, out, x, index, updates, {.op = op, .axis = axis, .options = options});
}

void scatter_windows(const MutableView& out, const View& x, const View& indices,
                     const View& updates, Op op, const ScatterDims& dims, const Options& options) {
  run_on(kScatterWindows, out, x, indices, updates, {.op = op, .dims = dims, .options = options});
}

void scatter_at(const MutableView& out, const View& x, Key key, const View& updates, Op op,
                const Options& options) {
  run_on(kScatterAt, out, x, /*indices=*/{}, updates, {.op = op, .key = key, .options = options});
}

void gather(const MutableView& out, const View& x, const View& index, int axis,
            const Options& options) {
  run_on(kGather, out, x, index, {.axis = axis, .options = options});
}

void gather_nd(const MutableView& out, const View& x, const View& indices, const Options& options) {
  run_on(kGatherNd, out, x, indices, {.options = options});
}

void gather_elements(const MutableView& out, const View& x, const View& index, int axis,
                     const Options& options) {
  run_on(kGatherElements, out, x, index, {.axis = axis, .options = options});
}

void gather_windows(const MutableView& out, const View& x, const View& indices,
                    const GatherDims& dims, const Dims& slice_sizes, const Options& options) {
  run_on(kGatherWindows, out, x, indices,
         {.dims = dims.mirrored(), .slice_sizes = slice_sizes, .options = options});
}

void gather_at(const MutableView& out, const View& x, Key key, const Options& options) {
  run_on(kGatherAt, out, x, /*indices=*/{}, {.key = key, .options = options});
}

}  // namespace strew
