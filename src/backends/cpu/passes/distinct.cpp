#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <limits>
#include <memory>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "backends/cpu/machine.hpp"
#include "backends/cpu/passes/host_backend.hpp"
#include "backends/cpu/passes/id_types.hpp"
#include "backends/cpu/passes/traverse.hpp"
#include "backends/cpu/range.hpp"

// Ranks ids among the distinct ones. The ids are first written where their ranks will be. If their
// range is narrow, a bit for each number in it gives the ranks; otherwise they are sorted.

namespace strew::cpu {
namespace {

using Id = std::uint64_t;

// Also the rank -1. Only unsigned ids without a bound can have this value, and none of them is
// skipped, so an id is skipped if and only if it lies outside the `IdRange`.
constexpr Id kSkipped = std::numeric_limits<Id>::max();

// Up to this many numbers in the range for each id, bits take less time and memory than a sort.
constexpr Id kMostBitsPerId = 32;
constexpr int kMostDigitBits = 11;
constexpr std::int64_t kMostToInsert = 24;

struct IdRange {
  Id least = std::numeric_limits<Id>::max();
  Id greatest = 0;

  void include(Id id) {
    least = std::min(least, id);
    greatest = std::max(greatest, id);
  }
  [[nodiscard]] bool empty() const { return least > greatest; }
  [[nodiscard]] Id width() const { return greatest - least; }
};

// Writes the ids as `rule` places them, and returns their range, or nothing if one is refused.
template <class Given>
std::optional<IdRange> place_ids(Id* placed, const View& ids, const IdRule& rule,
                                 const Options& options) {
  // Below this an id stands for itself. A negative one is not, once it is extended to 64 bits.
  const Id plain = rule.bounded ? static_cast<Id>(rule.axis.extent) : Id{1} << 63U;
  std::atomic<bool> is_refused = false;
  std::atomic<Id> least = IdRange().least;
  std::atomic<Id> greatest = 0;
  for_each_span<1>(ids.shape, {ids.strides}, options, [&](const Span<1> span) {
    const std::byte* from = bytes_of(ids) + span.offsets[0];
    const Id limit = plain;
    IdRange range{least, greatest};
    Id* to = placed + span.position;
    for (const Id* end = to + span.count; to != end; ++to, from += span.strides[0]) {
      // NOLINTNEXTLINE(bugprone-signed-char-misuse)
      Id id = static_cast<Id>(read_as<Given>(from));
      if (id >= limit) [[unlikely]] {
        const PlacedId by_rule = place_id(from, rule);
        if (by_rule.outcome == IndexOutcome::refused) {
          is_refused = true;
          return;
        }
        if (by_rule.outcome != IndexOutcome::inside) {
          *to = kSkipped;
          continue;
        }
        id = by_rule.id;
      }
      *to = id;
      range.include(id);
    }
    for (Id seen = least; range.least < seen && !least.compare_exchange_weak(seen, range.least);) {
    }
    for (Id seen = greatest;
         range.greatest > seen && !greatest.compare_exchange_weak(seen, range.greatest);) {
    }
  });
  if (is_refused) return std::nullopt;
  return IdRange{least, greatest};
}

// Both ways of ranking replace `ids` by their ranks, write the distinct ones to `sorted`, and
// return their number.

std::int64_t rank_by_bits(std::span<Id> ids, IdRange range, Id* sorted, const Options& options) {
  const std::int64_t count = std::ssize(ids);
  const Id size = range.width() + 1;
  const std::int64_t words = ceil_div(static_cast<std::int64_t>(size), kWordBits);
  // Each thread marks a set of its own, and together they take no more than a word for each id.
  const Workers markers(options, static_cast<double>(count),
                        options.backend == Backend::reference ? 1 : count / words);
  const std::int64_t pitch = words + 16;  // keeps them out of each other's cache lines
  std::vector<std::uint64_t> sets(markers.count() * pitch);
  for_each_part(markers, count, [&](int part, std::int64_t begin, std::int64_t end) {
    std::uint64_t* own = &sets[part * pitch];
    const Id least = range.least;
    const Id bits = size;
    for (const Id id : ids.subspan(begin, end - begin)) {
      const Id bit = id - least;
      if (bit < bits) own[bit / kWordBits] |= std::uint64_t{1} << bit % kWordBits;
    }
  });

  const auto ranked = std::make_unique_for_overwrite<RankedWord[]>(words);
  std::int64_t distinct = 0;
  for (std::int64_t w = 0; w < words; ++w) {
    std::uint64_t bits = 0;
    for (int part = 0; part < markers.count(); ++part) bits |= sets[part * pitch + w];
    ranked[w] = {bits, distinct};
    const Id first = range.least + w * kWordBits;
    for (; bits != 0; bits &= bits - 1) sorted[distinct++] = first + std::countr_zero(bits);
  }

  const auto rank = bit_kernels_for(isa_of(options.tuning)).rank;
  for_each_part(workers_for(count, options), count,
                [&](int /*part*/, std::int64_t begin, std::int64_t end) {
                  rank(ids.data() + begin, end - begin, ranked.get(), range.least, size);
                });
  return distinct;
}

struct Entry {
  Id id;
  std::int64_t position;
};

// The leading bits of an id's distance from the least.
struct Digit {
  Digit(IdRange range, int bits)
      : least(range.least),
        shift(std::max(static_cast<int>(std::bit_width(range.width())) -
                           std::clamp(bits, 1, kMostDigitBits),
                       0)),
        count(static_cast<std::int64_t>(range.width() >> shift) + 1) {}

  [[nodiscard]] std::int64_t of(Id id) const {
    return static_cast<std::int64_t>((id - least) >> shift);
  }

  Id least;
  int shift;
  std::int64_t count;
};

int bits_to_count(std::int64_t count) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count)));
}

// Copies entries in the order of their digit, and returns the most that share one. Not inlined, so
// that its counters are off the stack when the caller recurs.
[[gnu::noinline]] std::int64_t order_by_digit(Entry* to, std::span<const Entry> entries,
                                              Digit digit) {
  std::array<std::int64_t, 1 << kMostDigitBits> counters;
  const std::span cursors(counters.data(), digit.count);
  std::ranges::fill(cursors, 0);
  for (const Entry& entry : entries) ++cursors[digit.of(entry.id)];
  std::int64_t most = 0;
  std::int64_t start = 0;
  for (std::int64_t& cursor : cursors) {
    most = std::max(most, cursor);
    start += std::exchange(cursor, start);
  }
  for (const Entry& entry : entries) to[cursors[digit.of(entry.id)]++] = entry;
  return most;
}

// An insertion sort. `to` may be `from`.
void insert_in_order(Entry* to, const Entry* from, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    const Entry entry = from[i];
    std::int64_t place = i;
    for (; place > 0 && to[place - 1].id > entry.id; --place) to[place] = to[place - 1];
    to[place] = entry;
  }
}

// A radix sort from the top. Each level takes its digit from the range that is left, so evenly
// spread ids need one level, and no ids need more than 13.
// NOLINTNEXTLINE(misc-no-recursion)
void sort_entries(Entry* entries, Entry* spare, std::int64_t count) {
  if (count <= kMostToInsert) return insert_in_order(entries, entries, count);
  IdRange range;
  for (const Entry& entry : std::span(entries, count)) range.include(entry.id);
  if (range.width() == 0) return;
  const Digit digit(range, bits_to_count(count) + 1);
  if (order_by_digit(spare, {entries, entries + count}, digit) > kMostToInsert && digit.shift > 0) {
    for (std::int64_t begin = 0, end = 0; begin < count; begin = end) {
      while (end < count && digit.of(spare[end].id) == digit.of(spare[begin].id)) ++end;
      if (end - begin > kMostToInsert) sort_entries(spare + begin, entries + begin, end - begin);
    }
  }
  insert_in_order(entries, spare, count);
}

// Deals the ids into buckets that fit the cache, by their leading bits, and sorts each alone.
std::int64_t rank_by_sorting(std::span<Id> ids, IdRange range, Id* sorted, const HostBackend& host,
                             const Options& options) {
  constexpr int kBucketBits = 10;
  constexpr std::int64_t kPassesOfWork = 8;
  const std::int64_t count = std::ssize(ids);
  const Digit digit(range, bits_to_count(count) - kBucketBits);
  const std::int64_t buckets = digit.count;
  const Workers workers = workers_for(count * kPassesOfWork, options);
  const int parts = workers.count();

  std::vector<std::int64_t> cursors(parts * buckets);
  const auto for_each_id = [&](auto visit) {
    for_each_part(workers, count, [&](int part, std::int64_t begin, std::int64_t end) {
      std::int64_t* own = &cursors[part * buckets];
      const Digit leading = digit;
      const Id greatest = range.greatest;
      for (std::int64_t i = begin; i < end; ++i) {
        if (const Id id = ids[i]; id <= greatest) visit(own[leading.of(id)], Entry{id, i});
      }
    });
  };
  for_each_id([](std::int64_t& counter, Entry /*entry*/) { ++counter; });
  std::vector<Range> places(buckets);
  std::int64_t kept = 0;
  std::int64_t largest = 0;
  for (std::int64_t bucket = 0; bucket < buckets; ++bucket) {
    const std::int64_t begin = kept;
    for (int part = 0; part < parts; ++part) {
      kept += std::exchange(cursors[part * buckets + bucket], kept);
    }
    places[bucket] = {begin, kept};
    largest = std::max(largest, kept - begin);
  }

  // Spare room for each worker stays in its cache. If that would be more, each bucket has its own.
  const bool reuses_spare = largest * parts < kept;
  const std::int64_t spare_count = reuses_spare ? largest * parts : kept;
  const auto scratch = host.keep((kept + spare_count) * sizeof(Entry), {}, nullptr);
  auto* entries = reinterpret_cast<Entry*>(scratch->data());
  for_each_id([entries](std::int64_t& cursor, Entry entry) { entries[cursor++] = entry; });

  std::vector<std::int64_t> before(buckets + 1);
  const std::int64_t groups = std::min<std::int64_t>(buckets, std::int64_t{16} * parts);
  const auto for_each_bucket = [&](auto visit) {
    workers.run(groups, [&](int worker, std::int64_t group) {
      const Range own = Range{0, buckets}.part(group, groups);
      for (std::int64_t bucket = own.begin; bucket < own.end; ++bucket) {
        if (places[bucket].empty()) continue;
        visit(worker, bucket, std::span(entries + places[bucket].begin, places[bucket].size()));
      }
    });
  };
  for_each_bucket([&](int worker, std::int64_t bucket, std::span<Entry> own) {
    Entry* spare = entries + kept + (reuses_spare ? worker * largest : places[bucket].begin);
    sort_entries(own.data(), spare, std::ssize(own));
    std::int64_t distinct = 1;
    for (std::size_t i = 1; i < own.size(); ++i) distinct += own[i].id != own[i - 1].id ? 1 : 0;
    before[bucket + 1] = distinct;
  });
  std::partial_sum(before.begin(), before.end(), before.begin());
  for_each_bucket([&](int /*worker*/, std::int64_t bucket, std::span<Entry> own) {
    std::int64_t rank = before[bucket];
    Id last = own[0].id;
    for (const Entry entry : own) {
      rank += entry.id != last ? 1 : 0;
      sorted[rank] = last = entry.id;
      ids[entry.position] = rank;
    }
  });
  return before.back();
}

}  // namespace

std::optional<DistinctIds> HostBackend::find_distinct(const View& ids, const IdRule& rule,
                                                      const Options& options) const {
  const std::int64_t count = element_count(ids.shape);
  // Room for all ids to differ. Pages that are never written cost nothing.
  const View both(nullptr, DType::uint64, {2, count});
  const auto memory = keep(static_cast<std::size_t>(byte_count(both)), ids.device, nullptr);
  const std::span ranks(reinterpret_cast<Id*>(memory->data()), count);
  Id* sorted = ranks.data() + count;

  const std::optional<IdRange> range = with_id_type(ids.dtype, [&]<class Given>(Given /*type*/) {
    return place_ids<Given>(ranks.data(), ids, rule, options);
  });
  if (!range) return std::nullopt;
  DistinctIds found{memory, sorted, reinterpret_cast<std::int64_t*>(ranks.data())};
  if (range->empty()) return found;
  found.largest = range->greatest;
  found.size = range->width() / kMostBitsPerId < static_cast<Id>(count)
                   ? rank_by_bits(ranks, *range, sorted, options)
                   : rank_by_sorting(ranks, *range, sorted, *this, options);
  return found;
}

}  // namespace strew::cpu
