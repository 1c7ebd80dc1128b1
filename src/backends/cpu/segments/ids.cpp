#include "backends/cpu/segments/ids.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "backends/cpu/pipeline/dropped.hpp"
#include "backends/cpu/tally.hpp"
#include "base/layout.hpp"

namespace strew::cpu::segments {
namespace {

// Of a sample that tells the order.
constexpr std::int64_t kProbes = 32;

}  // namespace

Ids::Ids(const IdSource& source)
    : source_(source),
      rule_(source.rule),
      is_plain_(kIntegers.contains(rule_.dtype) && size_of(rule_.dtype) >= 4 &&
                source.stride == size_of(rule_.dtype)),
      drops_negative_(kSigned.contains(rule_.dtype) && is_dropped(INT64_MIN, rule_)),
      drops_beyond_(kIntegers.contains(rule_.dtype) && is_dropped(rule_.extent, rule_)) {}

std::int64_t Ids::at(std::int64_t step) const {
  const Index id = read_index(span({step, step}).data, rule_.dtype);
  return id.value >= 0 && id.value < rule_.extent ? static_cast<std::int64_t>(id.value) : -1;
}

// A skipped id becomes -1.
void Ids::resolve(Range steps, std::int64_t* resolved) const {
  const IndexSpan ids{.data = span(steps).data,
                      .stride = source_.stride,
                      .dtype = rule_.dtype,
                      .wrap = wrap(),
                      .last = rule_.extent - 1,
                      .dst_row_stride = 1};
  if (!source_.kernels.resolve(resolved, steps.size(), {0, 0}, &ids, 1)) return;
  const bool drops_all = drops_beyond_ && !can_refuse(rule_);
  for (std::int64_t i = 0; i < steps.size(); ++i) {
    resolved[i] = std::max<std::int64_t>(resolved[i], -1);
    if (drops_all || resolved[i] >= 0) continue;
    const Placement placed = place(read_index(ids.data + i * ids.stride, ids.dtype), 0, rule_);
    if (placed.outcome == IndexOutcome::inside) resolved[i] = placed.coordinate;
    if (placed.outcome == IndexOutcome::refused) source_.refused = true;
  }
}

StepList Ids::select(Range steps, Range segments, std::uint32_t* slots, std::uint32_t* list,
                     Upcoming upcoming) const {
  SelectedRange range{segments.begin, segments.end, rule_.extent, wrap()};
  const auto& kernels = source_.kernels.segments->select;
  Selection found{};
  if (is_plain_) found = kernels[kernel()](slots, list, span(steps), range, upcoming);
  if (!is_plain_ || found.is_void || (found.has_negative && !drops_negative_) ||
      (found.has_beyond && !drops_beyond_)) {
    alignas(64) std::int64_t resolved[kMostSelected];
    resolve(steps, resolved);
    range.wrap = 0;
    const IdSpan ids{reinterpret_cast<const std::byte*>(resolved), steps.size(), steps.begin};
    found = kernels[1](slots, list, ids, range, upcoming);
  }
  tally(source_.counters, &Counters::steps_resolved, steps.size());
  return {found.count == steps.size() ? nullptr : list, steps.begin, found.count};
}

bool Ids::look_sorted() const {
  if (!is_plain_) return false;
  const std::int64_t steps = source_.steps;
  const std::int64_t probes = std::min(steps, kProbes);
  std::int64_t previous = 0;
  for (std::int64_t probe = 0; probe < probes; ++probe) {
    const std::int64_t id = at(Range{0, steps}.sample(probe, probes));
    if (id < previous) return false;
    previous = id;
  }
  return at(steps - 1) >= previous;
}

// In runs of that length, every other id equals the one half as far on. A long call repays a
// closer look, since a mistake can double its time.
bool Ids::look_short(std::int64_t length) const {
  const Range steps{0, source_.steps - length / 2};
  const std::int64_t probes =
      std::min(steps.size(), std::clamp(steps.size() >> 12U, kProbes, 8 * kProbes));
  std::int64_t equal = 0;
  for (std::int64_t probe = 0; probe < probes; ++probe) {
    const std::int64_t step = steps.sample(probe, probes);
    equal += at(step) == at(step + length / 2) ? 1 : 0;
  }
  return 2 * equal <= probes;
}

std::int64_t Ids::start_of(std::int64_t segment, std::int64_t step) const {
  const auto later = std::views::iota(step, source_.steps);
  const auto is_before = [&](std::int64_t other) { return at(other) < segment; };
  return step + (std::ranges::partition_point(later, is_before) - later.begin());
}

void Ids::choose_cuts(Range segments, std::int64_t width, std::span<std::int64_t> cuts) const {
  constexpr std::int64_t kMostProbes = 512;
  const std::int64_t steps = source_.steps;
  // The sample must stay a small part of the work.
  const std::int64_t probes =
      std::min({ceil_div(steps * (1 + width / 8), 512), steps, kMostProbes});
  // Each segment costs about as much to begin and finish as a step does, so they have their share.
  const std::int64_t shares = std::min(ceil_div(probes * segments.size(), steps), kMostProbes);
  std::array<std::int64_t, 2 * kMostProbes> sample;
  std::int64_t count = 0;
  for (; count < shares; ++count) sample[count] = segments.part(2 * count + 1, 2 * shares).begin;
  for (std::int64_t probe = 0; probe < probes; ++probe) {
    const std::int64_t id = at(Range{0, steps}.sample(probe, probes));
    if (id >= segments.begin && id < segments.end) sample[count++] = id;
  }
  const std::int64_t parts = std::ssize(cuts) - 1;
  auto done = sample.begin();
  cuts.front() = segments.begin;
  for (std::int64_t part = 1; part < parts; ++part) {
    const auto quantile = sample.begin() + count * part / parts;
    std::nth_element(done, quantile, sample.begin() + count);
    done = quantile;
    // A sample errs by a few percent, so even ids are better cut evenly.
    const std::int64_t even = segments.part(part, parts).begin;
    const bool is_near = std::abs(*quantile - even) < segments.size() / (8 * parts);
    cuts[part] = std::max(is_near ? even : *quantile, cuts[part - 1]);
  }
  cuts.back() = segments.end;
}

}  // namespace strew::cpu::segments
