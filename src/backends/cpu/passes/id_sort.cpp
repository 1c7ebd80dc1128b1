#include "backends/cpu/passes/id_sort.hpp"

#include <array>
#include <bit>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "backends/cpu/passes/traverse.hpp"

namespace strew::cpu::ranking {
namespace {

constexpr int kMostDigitBits = 11;
constexpr std::int64_t kMostToInsert = 24;

struct Entry {
  Id id;
  std::int64_t position;
};

// The leading bits of an id's distance from the least.
struct Digit {
  Digit(IdRange range, int bits)
      : least(range.least),
        shift(std::max(
            static_cast<int>(std::bit_width(range.width())) - std::clamp(bits, 1, kMostDigitBits),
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

// Ranges of ids that hold about equally many. The leading bits serve if a sample says so.
class Buckets {
 public:
  Buckets(std::span<const Id> ids, IdRange range)
      : digit_(range, bits_to_count(std::ssize(ids)) - kBucketBits) {
    constexpr std::int64_t kSamples = 2 * kSplitters;
    if (std::ssize(ids) < kLeastToSample) return;
    std::vector<Id> sample;
    std::vector<std::int64_t> counts(digit_.count);
    std::int64_t most = 0;
    for (std::int64_t i = 0; i < kSamples; ++i) {
      const Id id = ids[Range{0, std::ssize(ids)}.sample(i, kSamples)];
      if (id > range.greatest) continue;
      sample.push_back(id);
      most = std::max(most, ++counts[digit_.of(id)]);
    }
    if (most <= std::ssize(sample) / 8) return;
    std::ranges::sort(sample);
    splitters_.resize(kSplitters);
    for (std::int64_t i = 1; i < kSplitters; ++i) {
      splitters_[i] = sample[i * std::ssize(sample) / kSplitters];
    }
    // A frequent id gets a bucket to itself, which needs no sorting.
    for (std::int64_t i = kSplitters - 1; i > 0; --i) {
      const bool is_last = i + 1 == kSplitters || splitters_[i + 1] > splitters_[i];
      if (is_last && splitters_[i] == splitters_[i - 1] && splitters_[i] < range.greatest) {
        ++splitters_[i];
      }
    }
  }

  [[nodiscard]] std::int64_t count() const {
    return splitters_.empty() ? digit_.count : kSplitters;
  }

  /// Writes the bucket of each id, or `count()` for one above `greatest`.
  void find(std::uint16_t* buckets, std::span<const Id> ids, Id greatest) const {
    const auto none = static_cast<std::uint16_t>(count());
    const auto write = [&](auto bucket_of) {
      for (const Id id : ids) {
        const auto bucket = static_cast<std::uint16_t>(bucket_of(id));
        *buckets++ = id <= greatest ? bucket : none;
      }
    };
    if (splitters_.empty()) return write([digit = digit_](Id id) { return digit.of(id); });
    write([splitters = splitters_.data()](Id id) {
      std::int64_t bucket = 0;
#pragma GCC unroll 8
      for (std::int64_t step = kSplitters / 2; step > 0; step /= 2) {
        bucket += -static_cast<std::int64_t>(splitters[bucket + step] <= id) & step;
      }
      return bucket;
    });
  }

 private:
  // A bucket of 2^10 entries, and its spare room, fit the first-level cache.
  static constexpr int kBucketBits = 10;
  static constexpr std::int64_t kSplitters = 256;
  static constexpr std::int64_t kLeastToSample = 1 << 14;

  Digit digit_;
  /// The least id of each bucket, if the digit does not serve.
  std::vector<Id> splitters_;
};

}  // namespace

// Deals the ids into buckets, and sorts each alone.
std::int64_t rank_by_sorting(std::span<Id> ids, Id* sorted, IdRange range, const HostBackend& host,
                             const Options& options) {
  constexpr std::int64_t kPassesOfWork = 8;
  const std::int64_t count = std::ssize(ids);
  const Buckets division(ids, range);
  const std::int64_t buckets = division.count();
  const Workers workers = workers_for(count * kPassesOfWork, options);
  const int parts = workers.count();

  const auto bucket_of = std::make_unique_for_overwrite<std::uint16_t[]>(count);
  // Also a counter for the skipped ids, and a gap that keeps threads off each other's lines.
  const std::int64_t pitch = buckets + 16;
  std::vector<std::int64_t> cursors(parts * pitch);
  for_each_part(workers, count, [&](int part, std::int64_t begin, std::int64_t end) {
    const std::span own(bucket_of.get() + begin, end - begin);
    division.find(own.data(), ids.subspan(begin, own.size()), range.greatest);
    std::int64_t* counters = &cursors[part * pitch];
    for (const std::uint16_t bucket : own) ++counters[bucket];
  });
  std::vector<Range> places(buckets);
  std::int64_t kept = 0;
  std::int64_t largest = 0;
  for (std::int64_t bucket = 0; bucket < buckets; ++bucket) {
    const std::int64_t begin = kept;
    for (int part = 0; part < parts; ++part) {
      kept += std::exchange(cursors[part * pitch + bucket], kept);
    }
    places[bucket] = {begin, kept};
    largest = std::max(largest, kept - begin);
  }

  // Spare room for each worker stays in its cache. If that would be more, each bucket has its own.
  const bool reuses_spare = largest * parts < kept;
  const std::int64_t spare_count = reuses_spare ? largest * parts : kept;
  const auto scratch = host.keep((kept + spare_count) * sizeof(Entry), {}, nullptr);
  auto* entries = reinterpret_cast<Entry*>(scratch->data());
  for_each_part(workers, count, [&](int part, std::int64_t begin, std::int64_t end) {
    std::int64_t* own = &cursors[part * pitch];
    const std::int64_t none = buckets;
    for (std::int64_t i = begin; i < end; ++i) {
      if (bucket_of[i] != none) entries[own[bucket_of[i]]++] = {ids[i], i};
    }
  });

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

}  // namespace strew::cpu::ranking
