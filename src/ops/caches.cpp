#include "ops/caches.hpp"

#include <vector>

#include "base/fail.hpp"
#include "ops/native.hpp"
#include "runtime/run.hpp"
#include "strew/cache.hpp"
#include "strew/gather.hpp"
#include "strew/scatter.hpp"

namespace strew {
namespace {

// In a cache, -1 usually marks padding, and must not land on the last position.
constexpr Operator update_of(Form form, std::string_view name) {
  return {.name = name,
          .native = true,
          .form = form,
          .op = Op::set,
          .negative = Negative::out_of_range,
          .in_place = true,
          .takes_scale = true};
}

constexpr Operator kUpdateCache = update_of(Form::cache, "update_cache");
constexpr Operator kUpdatePagedCache = update_of(Form::paged, "update_paged_cache");
constexpr Operator kReadCache = ops::gather_of(kUpdateCache, "read_cache");
constexpr Operator kReadPagedCache = ops::gather_of(kUpdatePagedCache, "read_paged_cache");

}  // namespace

std::span<const Operator> ops::cache_operators() {
  static constexpr Operator kOperators[] = {kUpdateCache, kUpdatePagedCache, kReadCache,
                                            kReadPagedCache};
  return kOperators;
}

void ops::update_caches(const Request& common, std::span<const MutableView> caches,
                        std::span<const View> updates, std::span<const View> scales) {
  named(common.row->name, [&] {
    if (caches.size() != updates.size())
      fail_value("there are ", caches.size(), " caches but ", updates.size(), " updates");
    if (scales.size() > 1 && scales.size() != caches.size()) {
      fail_value("there are ", caches.size(), " caches but ", scales.size(),
                 " scales; give one for all, or one for each");
    }
  });
  std::vector<Request> requests(caches.size(), common);
  for (std::size_t i = 0; i < caches.size(); ++i) {
    requests[i].x = requests[i].out = caches[i];
    requests[i].updates = updates[i];
    if (!scales.empty()) requests[i].cache_scale = scales[i % scales.size()];
  }
  Call(requests).run();
}

void update_cache(const MutableView& cache, const View& starts, const View& updates, int axis,
                  const Options& options) {
  update_cache({&cache, 1}, starts, {&updates, 1}, axis, options);
}

void update_cache(std::span<const MutableView> caches, const View& starts,
                  std::span<const View> updates, int axis, const Options& options) {
  update_cache(caches, starts, updates, std::span<const View>(), axis, options);
}

void update_cache(const MutableView& cache, const View& starts, const View& updates,
                  const View& scale, int axis, const Options& options) {
  run_on(kUpdateCache, cache, cache, starts, updates,
         {.axis = axis, .options = options, .cache_scale = scale});
}

void update_cache(std::span<const MutableView> caches, const View& starts,
                  std::span<const View> updates, std::span<const View> scales, int axis,
                  const Options& options) {
  ops::update_caches({.row = &kUpdateCache, .indices = starts, .axis = axis, .options = options},
                     caches, updates, scales);
}

void update_paged_cache(const MutableView& cache, const View& slots, const View& updates,
                        const std::optional<View>& scale, int axis, const Options& options) {
  run_on(kUpdatePagedCache, cache, cache, slots, updates,
         {.axis = axis, .options = options, .cache_scale = scale});
}

void update_paged_cache(std::span<const MutableView> caches, const View& slots,
                        std::span<const View> updates, std::span<const View> scales, int axis,
                        const Options& options) {
  ops::update_caches(
      {.row = &kUpdatePagedCache, .indices = slots, .axis = axis, .options = options}, caches,
      updates, scales);
}

void read_cache(const MutableView& out, const View& cache, const View& starts, std::int64_t length,
                int axis, const Options& options) {
  run_on(kReadCache, out, cache, starts,
         {.axis = axis, .slice_sizes = {length}, .options = options});
}

void read_cache(const MutableView& out, const View& cache, const View& starts, std::int64_t length,
                const View& scale, int axis, const Options& options) {
  run_on(kReadCache, out, cache, starts,
         {.axis = axis, .slice_sizes = {length}, .options = options, .cache_scale = scale});
}

void read_paged_cache(const MutableView& out, const View& cache, const View& slots,
                      const std::optional<View>& scale, int axis, const Options& options) {
  run_on(kReadPagedCache, out, cache, slots,
         {.axis = axis, .options = options, .cache_scale = scale});
}

}  // namespace strew
