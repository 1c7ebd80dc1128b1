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

// Ranks ids among the distinct ones: through a table if their range is narrow, and else by sorting.
// Both ways write the ranks and the distinct ids, and return the number of those.

namespace strew::cpu {
namespace {

using Id = std::uint64_t;

// Also the rank -1. Only unsigned ids without a bound can have this value, and none of them is
// skipped, so an id is skipped if and only if it lies outside the `IdRange`.
constexpr Id kSkipped = std::numeric_limits<Id>::max();

// Up to this many numbers in the range for each id, a table takes less time and memory than a sort.
constexpr std::int64_t kMostSlotsPerId = 4;
constexpr std::int64_t kMostSlots = std::numeric_limits<std::int32_t>::max();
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

// Below this an id stands for itself. A negative one is not, once it is extended to 64 bits.
Id plain_limit(const IdRule& rule) {
  return rule.bounded ? static_cast<Id>(rule.axis.extent) : Id{1} << 63U;
}

template <class Given>
STREW_INLINE Id read_id(const std::byte* address) {
  return static_cast<Id>(read_as<Given>(address));  // NOLINT(bugprone-signed-char-misuse)
}

// Position `i` of `samples` that are spread over `count`, with no period for the ids to share.
std::int64_t sample_position(std::int64_t i, std::int64_t samples, std::int64_t count) {
  const Range stratum = Range{0, count}.part(i, samples);
  const Id noise = static_cast<Id>(i + 1) * 0x9E3779B97F4A7C15 >> 33U;
  return stratum.begin + static_cast<std::int64_t>(noise) % stratum.size();
}

// Writes the ids as `rule` places them, and returns their range, or nothing if one is refused.
template <class Given>
std::optional<IdRange> place_ids(Id* placed, const View& ids, const IdRule& rule,
                                 const Options& options) {
  std::atomic<bool> is_refused = false;
  std::atomic<Id> least = IdRange().least;
  std::atomic<Id> greatest = 0;
  for_each_span<1>(ids.shape, {ids.strides}, options, [&](const Span<1> span) {
    const std::byte* from = bytes_of(ids) + span.offsets[0];
    const Id limit = plain_limit(rule);
    IdRange range{least, greatest};
    Id* to = placed + span.position;
    for (const Id* end = to + span.count; to != end; ++to, from += span.strides[0]) {
      Id id = read_id<Given>(from);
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

bool suits_table(IdRange range, std::int64_t count) {
  const std::int64_t most = std::min(count * kMostSlotsPerId, kMostSlots);
  return !range.empty() && range.width() < static_cast<Id>(most);
}

// A range that is likely to hold all the ids that stand for themselves, and holds no other.
template <class Given>
IdRange guess_range(const std::byte* ids, std::int64_t count, const IdRule& rule) {
  const Id limit = plain_limit(rule);
  const std::int64_t samples = std::min<std::int64_t>(ceil_div(count, 16), 128);
  IdRange range;
  for (std::int64_t i = 0; i < samples; ++i) {
    const Id id = read_id<Given>(ids + sample_position(i, samples, count) * sizeof(Given));
    if (id < limit) range.include(id);
  }
  if (range.empty()) return range;
  const Id margin = std::max<Id>(range.width(), count) / 8;
  return {range.least - std::min(margin, range.least),
          std::min(range.greatest + margin, limit - 1)};
}

// Gives nothing, and has written nothing, if an id lies outside `range` but `is_skipped` denies it.
// `ids` is dense, and may be `ranks`.
template <class Given>
std::optional<std::int64_t> rank_by_table(std::span<Id> ranks, Id* sorted, const std::byte* ids,
                                          IdRange range,
                                          FunctionRef<bool(const std::byte*)> is_skipped,
                                          const Options& options) {
  const std::int64_t count = std::ssize(ranks);
  const Id least = range.least;
  const Id slots = range.width() + 1;
  const std::int64_t words = ceil_div(static_cast<std::int64_t>(slots), kWordBits);
  // Each thread marks bytes of its own, and together they take no more than 8 for each id.
  const Workers workers = workers_for(count, options);
  const auto markers = static_cast<int>(
      std::clamp<std::int64_t>(8 * count / (words * kWordBits), 1, workers.count()));
  const auto marks = std::make_unique_for_overwrite<std::byte[]>(markers * words * kWordBits);
  std::atomic<bool> is_outside = false;
  workers.run(markers, [&, ids, least, slots](int /*worker*/, std::int64_t part) {
    std::byte* own = &marks[part * words * kWordBits];
    std::fill_n(own, words * kWordBits, std::byte{0});
    const Range positions = Range{0, count}.part(part, markers);
    const std::byte* end = ids + positions.end * sizeof(Given);
    const Id first = least;  // copies, which no store through `own` can change
    const Id size = slots;
#pragma GCC unroll 4
    for (const std::byte* at = ids + positions.begin * sizeof(Given); at != end;
         at += sizeof(Given)) {
      if (const Id slot = read_id<Given>(at) - first; slot < size) [[likely]] {
        own[slot] = std::byte{1};
      } else if (!is_skipped(at)) {
        is_outside = true;
        return;
      }
    }
  });
  if (is_outside) return std::nullopt;

  const auto pack = mask_kernels_for(isa_of(options.tuning)).pack;
  std::vector<std::uint64_t> present(words);
  std::vector<std::int64_t> before(workers.count() + 1);
  for_each_part(workers, words, [&](int part, std::int64_t begin, std::int64_t end) {
    for (int other = 1; other < markers; ++other) {
      std::byte* all = marks.get();
      const std::byte* theirs = all + other * words * kWordBits;
      for (std::int64_t i = begin * kWordBits; i < end * kWordBits; i += sizeof(Id)) {
        write_at(all + i, read_as<Id>(all + i) | read_as<Id>(theirs + i));
      }
    }
    before[part + 1] = pack(present.data() + begin, marks.get() + begin * kWordBits, end - begin);
  });
  std::partial_sum(before.begin(), before.end(), before.begin());

  // Only the slots of ids are ever read, and one more for all that are skipped.
  const auto table = std::make_unique_for_overwrite<std::int32_t[]>(slots + 1);
  table[slots] = -1;
  for_each_part(workers, words, [&](int part, std::int64_t begin, std::int64_t end) {
    std::int64_t rank = before[part];
    for (std::int64_t word = begin; word < end; ++word) {
      for (std::uint64_t bits = present[word]; bits != 0; bits &= bits - 1, ++rank) {
        const std::int64_t slot = word * kWordBits + std::countr_zero(bits);
        table[slot] = static_cast<std::int32_t>(rank);
        sorted[rank] = least + slot;
      }
    }
  });
  for_each_part(workers, count, [&](int /*part*/, std::int64_t begin, std::int64_t end) {
    const std::int32_t* rank_of = table.get();
    const std::byte* from = ids;
    Id* to = ranks.data();
    const Id first = least;
    const Id size = slots;
#pragma GCC unroll 4
    for (std::int64_t i = begin; i < end; ++i) {
      to[i] = rank_of[std::min(read_id<Given>(from + i * sizeof(Given)) - first, size)];
    }
  });
  return before.back();
}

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
      const Id id = ids[sample_position(i, kSamples, std::ssize(ids))];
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

// Deals the placed ids into buckets and sorts each alone. The ranks replace `ids`.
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

}  // namespace

std::optional<DistinctIds> HostBackend::find_distinct(const View& ids, const IdRule& rule,
                                                      const Options& options) const {
  const std::int64_t count = element_count(ids.shape);
  // Room for all ids to differ. Pages that are never written cost nothing.
  const View both(nullptr, DType::uint64, {2, count});
  const auto memory = keep(static_cast<std::size_t>(byte_count(both)), ids.device, nullptr);
  const std::span ranks(reinterpret_cast<Id*>(memory->data()), count);
  Id* sorted = ranks.data() + count;

  const auto found = [&](std::int64_t size) {
    return DistinctIds{memory, sorted, reinterpret_cast<std::int64_t*>(ranks.data()), size,
                       size == 0 ? 0 : sorted[size - 1]};
  };

  return with_id_type(ids.dtype, [&]<class Given>(Given /*type*/) -> std::optional<DistinctIds> {
    // A good guess at the range saves the pass that places the ids.
    if (same_layout(ids, View(ids.data, ids.dtype, ids.shape))) {
      const IdRange guess = guess_range<Given>(bytes_of(ids), count, rule);
      const auto is_skipped = [&](const std::byte* id) {
        const IndexOutcome outcome = place_id(id, rule).outcome;
        return outcome == IndexOutcome::skipped || outcome == IndexOutcome::padding;
      };
      const auto size =
          suits_table(guess, count)
              ? rank_by_table<Given>(ranks, sorted, bytes_of(ids), guess, is_skipped, options)
              : std::nullopt;
      if (size) return found(*size);
    }
    const std::optional<IdRange> range = place_ids<Given>(ranks.data(), ids, rule, options);
    if (!range) return std::nullopt;
    if (range->empty()) return found(0);
    if (!suits_table(*range, count)) {
      return found(rank_by_sorting(ranks, sorted, *range, *this, options));
    }
    const auto always = [](const std::byte* /*id*/) { return true; };
    return found(rank_by_table<Id>(ranks, sorted, memory->data(), *range, always, options).value());
  });
}

}  // namespace strew::cpu
