#include <algorithm>
#include <bit>

#include "core/arena.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "cuda/geometry.hpp"
#include "cuda/method.hpp"

namespace strew::cuda {
namespace {

// A place in a slab is a 32-bit word, with room to count past the end.
constexpr std::int64_t kLargestSlab = INT32_MAX;
constexpr std::uint32_t kNoLongRuns = UINT32_MAX;

// One thread folds a run at about 150 ns an update, in which time the whole GPU moves some 400 kB.
// A run is long if it would outlast a quarter of the call, but staging never pays for the shortest.
constexpr std::int64_t kBytesPerLongRunStep = 1'600'000;
constexpr std::int64_t kShortestLongRun = 128;
// Sorting a step takes as long as moving this many bytes.
constexpr std::int64_t kSortingBytes = 96;

// Column-major values are read at random, a column at a time, so a slab's columns should fit the
// cache. That pays if there are several, and if each slab still has several updates a key.
constexpr std::int64_t kCachedColumnBytes = 4 << 20;
constexpr std::int64_t kFewestColumns = 8;
constexpr std::int64_t kFewestUpdatesPerKey = 4;

bool can_skip(const Problem& problem) {
  return problem.flat_bounds || std::ranges::any_of(problem.components, [](const Component& c) {
           return c.rule.negative == Negative::drop || c.rule.bounds == Bounds::drop ||
                  c.rule.bounds == Bounds::crop;
         });
}

// The steps fall into consecutive groups of this many, of which no two share a key.
std::int64_t group_steps(const Nest& nest) {
  std::int64_t steps = 1;
  bool ordered = false;
  for (const StepAxis& axis : nest.steps) {
    ordered = ordered || axis.ordered;
    if (ordered) steps *= axis.extent;
  }
  return steps;
}

class Sorting final : public Method {
 public:
  explicit Sorting(const Brief& brief) : problem_(brief.problem), nest_(brief.nest) {
    const Limits& limits = brief.limits;
    // Skipped steps take the key after the last. Refused ones may too, but nothing is folded then.
    const std::int64_t largest_key = nest_.keys.count - (can_skip(problem_) ? 0 : 1);
    key_bits_ = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(largest_key) | 1U));
    wide_keys_ = nest_.keys.count > limits.largest_word;
    is_aligned_ = element_alignment(problem_, nest_) >= std::min<std::int64_t>(element_size(), 8);
    payload_ = choose_payload(limits);
    const std::int64_t group = group_steps(nest_);
    if (!wide_keys_ && group <= limits.block_steps) {
      block_steps_ = limits.block_steps / group * group;
    }
    slab_steps_ = choose_slab(group, brief.scratch_limit);
    long_run_ = choose_long_run(group, limits);
    if (block_steps_ == 0) {
      sort_bytes_ =
          sort_scratch_bytes(static_cast<std::uint32_t>(slab_steps_), wide_keys_, key_bits_);
    }
  }

  [[nodiscard]] std::string_view strategy() const override {
    return block_steps_ > 0 ? "block_sort" : "sort";
  }
  [[nodiscard]] std::string_view kernel() const override {
    return copies() ? "last_writer" : "accumulate";
  }
  [[nodiscard]] std::size_t scratch_bytes() const override {
    Arena arena;
    carve(arena);
    return arena.used();
  }

  void run(Pass& pass) const override {
    const Steps steps = steps_of(problem_, nest_);
    const Window window = choose_window();
    Arena arena(pass.scratch());
    const Scratch scratch = carve(arena);
    if (slab_steps_ < steps.count) pass.check_indices();
    for (std::int64_t first = 0; first < steps.count; first += slab_steps_) {
      const Slab slab{first,
                      static_cast<std::uint32_t>(std::min(slab_steps_, steps.count - first)),
                      nest_.keys.count,
                      payload_,
                      window.values,
                      window.position_unit,
                      element_size(),
                      scratch.positions};
      const Runs runs = find_runs(steps, slab, scratch, pass);
      pass.take_verdict();
      write(steps, window, runs, pass.begin_writing());
    }
  }

 private:
  struct Scratch {
    Pairs pairs;
    /// The sort's second buffer, and then the list of runs.
    Pairs spare;
    std::int64_t* positions;
    RunCounts* counts;
    std::byte* sort;
  };

  [[nodiscard]] bool copies() const { return nest_.reduction.op == Op::set; }
  [[nodiscard]] bool is_plain() const { return is_aligned_ && payload_ != Payload::slot; }
  [[nodiscard]] std::int64_t element_size() const { return size_of(nest_.reduction.element); }
  [[nodiscard]] std::int64_t key_bytes() const { return wide_keys_ ? 8 : 4; }
  [[nodiscard]] std::int64_t window_bytes() const {
    return nest_.plane_count() * nest_.row.extent * element_size();
  }

  [[nodiscard]] Payload choose_payload(const Limits& limits) const {
    const bool fits = window_bytes() == element_size() && element_size() <= 4;
    if (fits && is_aligned_ && !copies()) return Payload::value;
    return nest_.positions.count > limits.largest_word ? Payload::slot : Payload::position;
  }

  // Where an element carries state, such as a wide sum or a count, a slab holds whole groups even
  // if that passes the limit.
  [[nodiscard]] std::int64_t choose_slab(std::int64_t group, std::size_t scratch_limit) const {
    std::int64_t grain = nest_.reduction.is_stateless() ? 1 : group;
    if (block_steps_ > 0) grain = block_steps_;
    if (grain > kLargestSlab) {
      throw Error(ErrorKind::memory,
                  concat("a GPU takes at most ", kLargestSlab, " updates in a call with mean, ",
                         "include_self=False or a wide accumulator, but this has ", grain));
    }
    // The sort's own scratch stays under a byte a step.
    const std::int64_t step_bytes = 2 * (key_bytes() + 4) + (payload_ == Payload::slot ? 8 : 0) + 1;
    auto affordable =
        static_cast<std::int64_t>(std::min<std::size_t>(scratch_limit / step_bytes, kLargestSlab));
    if (steps_are_finer(nest_) && nest_.row.extent >= kFewestColumns &&
        nest_.keys.count < affordable) {
      affordable = std::min(affordable, std::max(kCachedColumnBytes / element_size(),
                                                 kFewestUpdatesPerKey * nest_.keys.count));
    }
    const std::int64_t grains = ceil_div(nest_.step_count(), grain);
    const std::int64_t slabs = ceil_div(grains, std::max<std::int64_t>(affordable / grain, 1));
    return std::min(ceil_div(grains, slabs) * grain, nest_.step_count());
  }

  [[nodiscard]] std::uint32_t choose_long_run(std::int64_t group, const Limits& limits) const {
    const std::int64_t length =
        limits.long_run > 0
            ? limits.long_run
            : std::max(kShortestLongRun, slab_steps_ * std::max(window_bytes(), kSortingBytes) /
                                             kBytesPerLongRunStep);
    const bool occurs = length <= std::min(group, slab_steps_);
    return occurs && is_plain() && !copies() ? static_cast<std::uint32_t>(length) : kNoLongRuns;
  }

  [[nodiscard]] Window choose_window() const {
    if (copies()) return window_to_copy(problem_, nest_);
    const bool wide = is_plain() && has_wide_lanes(nest_.reduction) &&
                      row_alignment(problem_, nest_) == kWidestLane;
    return window_of(problem_, nest_, wide ? kWidestLane : element_size());
  }

  Scratch carve(Arena& arena) const {
    const auto take_pairs = [&] {
      return Pairs{{arena.take<std::byte>(slab_steps_ * key_bytes()), wide_keys_},
                   arena.take<std::uint32_t>(slab_steps_)};
    };
    return {take_pairs(), take_pairs(),
            payload_ == Payload::slot ? arena.take<std::int64_t>(slab_steps_) : nullptr,
            arena.take<RunCounts>(1),
            arena.take<std::byte>(static_cast<std::int64_t>(sort_bytes_))};
  }

  Runs find_runs(const Steps& steps, const Slab& slab, Scratch scratch, const Pass& pass) const {
    if (block_steps_ == 0) {
      make_pairs(steps, slab, scratch.pairs, scratch.counts, pass.refusal(), pass.stream());
      sort_pairs(scratch.pairs, scratch.spare, slab.count, key_bits_, scratch.sort, sort_bytes_,
                 pass.stream());
    }
    const Runs runs{
        scratch.pairs,
        scratch.positions,
        static_cast<std::uint32_t*>(scratch.spare.keys.words),
        scratch.spare.payloads,
        scratch.counts,
        slab.count,
        static_cast<std::uint32_t>(std::min<std::int64_t>(slab.count, nest_.keys.count)),
        long_run_};
    if (block_steps_ == 0) {
      list_runs(runs, slab.skipped_key, pass.stream());
    } else {
      sort_in_blocks(steps, slab, static_cast<std::uint32_t>(block_steps_), runs, pass.refusal(),
                     pass.stream());
    }
    return runs;
  }

  void write(const Steps& steps, Window window, const Runs& runs, Queue queue) const {
    if (copies()) {
      const Selection last{
          .kind = Selection::Kind::runs, .count = Divisor(runs.most_runs), .runs = runs};
      move_rows(steps, window, last, {}, nullptr, queue);
      return;
    }
    if (payload_ == Payload::value) {
      window.values = reinterpret_cast<std::byte*>(runs.sorted.payloads);
      window.position_unit = sizeof(std::uint32_t);
    }
    fold_runs(runs, window, {nest_.reduction, payload_ == Payload::value, is_plain()}, queue);
  }

  const Problem& problem_;
  const Nest& nest_;
  int key_bits_ = 1;
  bool wide_keys_ = false;
  bool is_aligned_ = false;
  Payload payload_ = Payload::position;
  /// 0 if the steps are sorted across the whole device.
  std::int64_t block_steps_ = 0;
  std::int64_t slab_steps_ = 0;
  std::uint32_t long_run_ = kNoLongRuns;
  std::size_t sort_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Method> plan_sort(const Brief& brief) { return std::make_unique<Sorting>(brief); }

}  // namespace strew::cuda
