#include <algorithm>
#include <atomic>
#include <bit>
#include <limits>
#include <utility>
#include <vector>

#include "backends/accelerator.hpp"
#include "backends/registry.hpp"
#include "base/fail.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "lowering/planned.hpp"
#include "ops/segments/segments.hpp"
#include "ops/segments/traverse.hpp"
#include "runtime/temporaries.hpp"
#include "spec/planned_index.hpp"
#include "strew/segments.hpp"

namespace strew {
namespace segments {
namespace {

constexpr std::string_view kName = "coalesce";

struct Entry {
  std::uint64_t id;
  /// -1 for an id that is skipped.
  std::int64_t position;
};

Entry* entries_of(const Buffer& buffer) { return static_cast<Entry*>(buffer.view().data); }

IdRule settle_rule(const View& ids, std::optional<std::int64_t> num_segments, Options options) {
  if (ids.plan != nullptr) {
    lowering::adopt_policies(ids, options);
    const Dims& size = ids.plan->size;
    if (size.size() != 1 || size[0] != num_segments.value_or(size[0])) {
      fail_value("the plan was made for size ", size, ", which is not the number of segments");
    }
    num_segments = size[0];
  }
  const Negative negative =
      options.negative == Negative::unset ? Negative::out_of_range : options.negative;
  const Bounds bounds = options.bounds == Bounds::unset ? Bounds::error : options.bounds;
  if (name_of(negative).empty() || name_of(bounds).empty()) {
    fail_value("negative or bounds has an unknown value");
  }
  check_num_segments(num_segments.value_or(0));
  IdRule rule{{num_segments.value_or(0), 1, ids.dtype, negative, bounds}, num_segments.has_value()};
  const bool moves_ids =
      negative == Negative::from_end || bounds == Bounds::clamp || bounds == Bounds::periodic;
  if (!num_segments && moves_ids && kSigned.contains(ids.dtype)) {
    rule.axis.extent = count_segments(ids, options, kName);
  }
  return rule;
}

[[noreturn]] void refuse(const View& ids, std::int64_t position, const IdRule& rule) {
  const Dims at = unravel(position, ids.shape);
  const Int128 id = read_index(address_at(ids, at), ids.dtype).value;
  const bool padding = id < 0 && rule.axis.negative == Negative::out_of_range;
  fail_index("ids", at, " is ", id, ", but ",
             padding ? "cannot be negative" : concat("there are ", rule.axis.extent, " segments"),
             padding ? "; pass negative=\"drop\" if negative ids are padding"
                     : "; pass bounds=\"drop\" to skip such ids");
}

// Returns the bits that are set in any id.
std::uint64_t read_entries(Entry* entries, const View& ids, const IdRule& rule,
                           const Options& options) {
  constexpr std::int64_t kNone = std::numeric_limits<std::int64_t>::max();
  std::atomic<std::int64_t> first_refused = kNone;
  std::atomic<std::uint64_t> used_bits = 0;
  for_each_run<1>(ids.shape, {ids.strides}, options, [&](const Run<1> run) {
    std::uint64_t bits = 0;
    for (std::int64_t i = 0; i < run.count; ++i) {
      const PlacedId placed = place_id(bytes_of(ids) + run.offset(0, i), rule);
      const std::int64_t position = run.position + i;
      if (placed.fate == Fate::refused) {
        std::int64_t seen = first_refused;
        while (position < seen && !first_refused.compare_exchange_weak(seen, position)) {
        }
        return;
      }
      const Entry entry{placed.id, placed.fate == Fate::inside ? position : -1};
      entries[run.position + i] = entry;
      bits |= entry.id;
    }
    if ((bits & ~used_bits) != 0) used_bits |= bits;
  });
  if (first_refused != kNone) refuse(ids, first_refused, rule);
  return used_bits;
}

// A radix sort on the lowest `bits` of the ids. Returns whichever array then holds the entries.
Entry* sort_entries(Entry* entries, Entry* spare, std::int64_t count, int bits,
                    const Options& options) {
  if (bits == 0) return entries;
  const int widest = std::clamp(static_cast<int>(std::bit_width(std::uint64_t(count))), 4, 11);
  const auto width = static_cast<int>(ceil_div(bits, ceil_div(bits, widest)));
  const std::size_t digits = std::size_t{1} << width;
  const cpu::Workers workers = workers_for(count, options);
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

struct HostIds {
  std::vector<std::uint64_t> sorted;
  std::vector<std::int64_t> inverse;
};

DistinctIds find_on_host(const View& ids, const IdRule& rule, const Options& options) {
  const std::int64_t count = element_count(ids.shape);
  const Buffer first(DType::bytes16, {count}, Device{}, nullptr);
  const Buffer second(DType::bytes16, {count}, Device{}, nullptr);
  const std::uint64_t used_bits = read_entries(entries_of(first), ids, rule, options);
  const Entry* entries = sort_entries(entries_of(first), entries_of(second), count,
                                      static_cast<int>(std::bit_width(used_bits)), options);
  const auto found = std::make_shared<HostIds>();
  auto& [sorted, inverse] = *found;
  inverse.assign(count, -1);
  for (const Entry& entry : std::span(entries, entries + count)) {
    if (entry.position < 0) continue;
    if (sorted.empty() || sorted.back() != entry.id) sorted.push_back(entry.id);
    inverse[entry.position] = std::ssize(sorted) - 1;
  }
  return {found, sorted.data(), inverse.data(), std::ssize(sorted),
          sorted.empty() ? 0 : sorted.back()};
}

DistinctIds find_distinct(const View& ids, const IdRule& rule, const Options& options) {
  const Accelerator* accelerator = accelerator_for({ids}, options);
  if (ids.shape.contains(0)) return {};
  if (accelerator == nullptr) return find_on_host(ids, rule, options);
  if (auto found = accelerator->find_distinct(ids, rule, options.stream)) return *found;
  std::vector<std::byte> copy;
  find_on_host(accelerator->download(ids, copy, options.stream), rule, options);
  fail_index("ids changed while the call was reading them");
}

}  // namespace
}  // namespace segments

UniqueIds::UniqueIds(const View& ids, std::optional<std::int64_t> num_segments,
                     const Options& options) {
  using namespace segments;
  named(kName, [&] {
    check_view(ids, "ids");
    const DType dtype = ids.dtype;
    if (!kIntegers.contains(dtype)) fail_type("ids have dtype ", dtype, ", but must be integers");
    const DistinctIds found = find_distinct(ids, settle_rule(ids, num_segments, options), options);
    if (found.largest > read_index(highest_of(dtype).bytes.data(), dtype).value) {
      fail_type("a negative id stands for ", found.largest, ", which ", dtype,
                " cannot hold; cast ids to int64");
    }
    memory_ = found.memory;
    // Integers are little-endian, so a narrow one is the start of a wide one.
    sorted_ = {found.sorted, dtype, {found.size}, {sizeof(std::uint64_t)}, ids.device};
    inverse_ = {found.inverse, ids.shape};
    inverse_.device = ids.device;
  });
}

void UniqueIds::note_use(void* stream) const {
  if (!memory_ || sorted_.device.kind == Device::Kind::cpu) return;
  static_cast<const KeptMemory*>(memory_.get())->note_use(stream);
}

}  // namespace strew
