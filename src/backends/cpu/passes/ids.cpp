#include <algorithm>
#include <atomic>
#include <bit>
#include <limits>
#include <span>
#include <utility>
#include <vector>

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

struct Entry {
  std::uint64_t id;
  /// -1 for an id that is skipped.
  std::int64_t position;
};

// Returns the bits that are set in any id, or nothing if one is refused.
std::optional<std::uint64_t> read_entries(Entry* entries, const View& ids, const IdRule& rule,
                                          const Options& options) {
  std::atomic<bool> is_refused = false;
  std::atomic<std::uint64_t> used_bits = 0;
  for_each_span<1>(ids.shape, {ids.strides}, options, [&](const Span<1> span) {
    std::uint64_t bits = 0;
    for (std::int64_t i = 0; i < span.count; ++i) {
      const PlacedId placed = place_id(bytes_of(ids) + span.offset(0, i), rule);
      if (placed.outcome == IndexOutcome::refused) {
        is_refused = true;
        return;
      }
      const std::int64_t position = span.position + i;
      entries[position] = {placed.id, placed.outcome == IndexOutcome::inside ? position : -1};
      bits |= placed.id;
    }
    if ((bits & ~used_bits) != 0) used_bits |= bits;
  });
  if (is_refused) return std::nullopt;
  return used_bits.load();
}

// A radix sort on the lowest `bits` of the ids. Returns whichever array then holds the entries.
Entry* sort_entries(Entry* entries, Entry* spare, std::int64_t count, int bits,
                    const Options& options) {
  if (bits == 0) return entries;
  const int widest = std::clamp(static_cast<int>(std::bit_width(std::uint64_t(count))), 4, 11);
  const auto width = static_cast<int>(ceil_div(bits, ceil_div(bits, widest)));
  const std::size_t digits = std::size_t{1} << width;
  const Workers workers = workers_for(count, options);
  const int parts = workers.count();
  std::vector<std::int64_t> cursors(parts * digits);
  for (int shift = 0; shift < bits; shift += width) {
    const auto digit_of = [=](const Entry& entry) { return entry.id >> shift & (digits - 1); };
    std::ranges::fill(cursors, 0);
    for_each_part(workers, count, [&](int part, std::int64_t begin, std::int64_t end) {
      std::int64_t* own = &cursors[part * digits];
      for (const Entry& entry : std::span(entries + begin, entries + end)) ++own[digit_of(entry)];
    });
    std::int64_t start = 0;
    for (std::size_t digit = 0; digit < digits; ++digit) {
      for (int part = 0; part < parts; ++part) {
        start += std::exchange(cursors[part * digits + digit], start);
      }
    }
    for_each_part(workers, count, [&](int part, std::int64_t begin, std::int64_t end) {
      std::int64_t* own = &cursors[part * digits];
      for (const Entry& entry : std::span(entries + begin, entries + end)) {
        spare[own[digit_of(entry)]++] = entry;
      }
    });
    std::swap(entries, spare);
  }
  return entries;
}

}  // namespace

std::optional<std::uint64_t> HostBackend::largest_id(const View& ids,
                                                     const Options& options) const {
  const View distinct = without_repeats(ids);
  const auto of_width = [&]<class Signed>(Signed /*type*/) {
    return kSigned.contains(ids.dtype)
               ? largest_of<Signed>(distinct, options)
               : largest_of<std::make_unsigned_t<Signed>>(distinct, options);
  };
  if (size_of(ids.dtype) == 1) return of_width(std::int8_t{});
  if (size_of(ids.dtype) == 2) return of_width(std::int16_t{});
  return size_of(ids.dtype) == 4 ? of_width(std::int32_t{}) : of_width(std::int64_t{});
}

std::optional<DistinctIds> HostBackend::find_distinct(const View& ids, const IdRule& rule,
                                                      const Options& options) const {
  const std::int64_t count = element_count(ids.shape);
  const View both(nullptr, DType::bytes16, {2, count});
  const auto scratch = keep(static_cast<std::size_t>(byte_count(both)), ids.device, nullptr);
  auto* unsorted = reinterpret_cast<Entry*>(scratch->data());
  const auto used_bits = read_entries(unsorted, ids, rule, options);
  if (!used_bits) return std::nullopt;
  const Entry* entries = sort_entries(unsorted, unsorted + count, count,
                                      static_cast<int>(std::bit_width(*used_bits)), options);
  // Room for all ids to differ. Pages that are never written cost nothing.
  const auto memory = keep(static_cast<std::size_t>(byte_count(both) / 2), ids.device, nullptr);
  auto* inverse = reinterpret_cast<std::int64_t*>(memory->data());
  auto* sorted = reinterpret_cast<std::uint64_t*>(inverse + count);
  std::fill_n(inverse, count, -1);
  std::int64_t size = 0;
  for (const Entry& entry : std::span(entries, entries + count)) {
    if (entry.position < 0) continue;
    if (size == 0 || sorted[size - 1] != entry.id) sorted[size++] = entry.id;
    inverse[entry.position] = size - 1;
  }
  return DistinctIds{memory, sorted, inverse, size, size == 0 ? 0 : sorted[size - 1]};
}

}  // namespace strew::cpu
