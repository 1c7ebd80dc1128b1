#include "spec/pointers.hpp"

#include <algorithm>
#include <ranges>

#include "backends/cpu/passes/host_backend.hpp"
#include "backends/cpu/passes/traverse.hpp"

namespace strew::cpu {
namespace {

constexpr std::int64_t kFilledAtOnce = 16;

// Fills `ids` from `begin` up to `end`, and nothing else whatever the pointers have become.
void expand_line(std::int64_t* ids, std::int64_t begin, std::int64_t end,
                 const PointerLine& pointers) {
  const auto numbers = std::views::iota(std::int64_t{0}, pointers.size);
  const auto is_passed = [&](std::int64_t j) { return pointers[j] <= begin; };
  std::int64_t next = std::ranges::partition_point(numbers, is_passed) - numbers.begin();
  for (; begin < end && next < pointers.size; ++next) {
    const std::int64_t stop = std::clamp(pointers[next], begin, end);
    // A fixed length spares short segments a branch on theirs. The next overwrites the excess.
    const std::int64_t ahead = end - begin >= kFilledAtOnce ? kFilledAtOnce : 0;
    if (ahead != 0) std::fill_n(ids + begin, kFilledAtOnce, next - 1);
    if (stop - begin > ahead) std::fill(ids + begin + ahead, ids + stop, next - 1);
    begin = stop;
  }
  std::fill(ids + begin, ids + end, -1);
}

}  // namespace

void HostBackend::expand_pointers(const MutableView& ids, const View& pointers,
                                  std::string_view name, const Options& options) const {
  const std::int64_t extent = ids.shape.back();
  check_pointers(pointers, extent, name);
  const std::int64_t count = element_count(ids.shape);
  if (count == 0) return;
  const auto task = [&](int /*part*/, std::int64_t begin, std::int64_t end) {
    for (std::int64_t start = begin / extent * extent; start < end; start += extent) {
      expand_line(static_cast<std::int64_t*>(ids.data) + start, std::max(begin, start) - start,
                  std::min(end - start, extent), line_at(pointers, start / extent));
    }
  };
  for_each_part(workers_for(count, options), count, task);
}

}  // namespace strew::cpu
