#include <algorithm>
#include <atomic>
#include <limits>
#include <utility>

#include "backends/cpu/kernels/integer_types.hpp"
#include "backends/cpu/machine.hpp"
#include "backends/cpu/passes/host_backend.hpp"
#include "backends/cpu/passes/traverse.hpp"
#include "strew/runtime.hpp"

namespace strew::cpu {
namespace {

template <class Id>
std::optional<std::uint64_t> largest_of(const View& ids, const Options& options) {
  std::atomic<Id> largest = std::numeric_limits<Id>::min();
  const Kernels& kernels = kernels_for(isa_of(options.tuning));
  for_each_span<1>(
      ids.shape, {ids.strides}, options, [&, first = bytes_of(ids)](const Span<1> span) {
        Id seen = largest;
        Id own = seen;
        if (std::is_signed_v<Id> && sizeof(Id) >= 4 && span.strides[0] == sizeof(Id)) {
          own =
              static_cast<Id>(kernels.largest[sizeof(Id) / 8](first + span.offsets[0], span.count));
        } else {
          for (std::int64_t i = 0; i < span.count; ++i)
            own = std::max(own, read_as<Id>(first + span.offset(0, i)));
        }
        while (own > seen && !largest.compare_exchange_weak(seen, own)) {
        }
      });
  if (std::cmp_less(largest.load(), 0)) return std::nullopt;
  return static_cast<std::uint64_t>(largest.load());
}

}  // namespace

std::optional<std::uint64_t> HostBackend::largest_id(const View& ids,
                                                     const Options& options) const {
  return with_integer_type(ids.dtype, [&]<class Id>(Id /*type*/) {
    return largest_of<Id>(without_repeats(ids), options);
  });
}

}  // namespace strew::cpu
