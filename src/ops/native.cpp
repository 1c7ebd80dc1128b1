#include "ops/native.hpp"

#include <vector>

#include "base/fail.hpp"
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
// In a cache, -1 usually marks padding, and must not land on the last position.
constexpr Operator kUpdateCache{.name = "update_cache",
                                .native = true,
                                .form = Form::cache,
                                .op = Op::set,
                                .negative = Negative::out_of_range,
                                .in_place = true};

constexpr Operator gather_of(const Operator& scatter, std::string_view name) {
  return {.name = name,
          .native = true,
          .direction = Direction::gather,
          .form = scatter.form,
          .negative = scatter.negative};
}

constexpr Operator kGather = gather_of(kScatter, "gather");
constexpr Operator kGatherNd = gather_of(kScatterNd, "gather_nd");
constexpr Operator kGatherElements = gather_of(kScatterElements, "gather_elements");
constexpr Operator kGatherWindows = gather_of(kScatterWindows, "gather_windows");
constexpr Operator kGatherAt = gather_of(kScatterAt, "at.get");
constexpr Operator kReadCache = gather_of(kUpdateCache, "read_cache");

}  // namespace

std::span<const Operator> ops::native_operators() {
  static constexpr Operator kOperators[] = {
      kScatter, kScatterNd, kScatterElements, kScatterWindows, kScatterAt, kUpdateCache,
      kGather,  kGatherNd,  kGatherElements,  kGatherWindows,  kGatherAt,  kReadCache};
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

void update_cache(const MutableView& cache, const View& starts, const View& updates, int axis,
                  const Options& options) {
  update_cache({&cache, 1}, starts, {&updates, 1}, axis, options);
}

void update_cache(std::span<const MutableView> caches, const View& starts,
                  std::span<const View> updates, int axis, const Options& options) {
  if (caches.size() != updates.size()) {
    fail_value("update_cache: there are ", caches.size(), " caches but ", updates.size(),
               " updates");
  }
  std::vector<Request> requests;
  requests.reserve(caches.size());
  for (std::size_t i = 0; i < caches.size(); ++i) {
    requests.push_back({.row = &kUpdateCache,
                        .out = caches[i],
                        .x = caches[i],
                        .indices = starts,
                        .updates = updates[i],
                        .axis = axis,
                        .options = options});
  }
  Call(requests).run();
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

void read_cache(const MutableView& out, const View& cache, const View& starts, std::int64_t length,
                int axis, const Options& options) {
  run_on(kReadCache, out, cache, starts,
         {.axis = axis, .slice_sizes = {length}, .options = options});
}

}  // namespace strew
