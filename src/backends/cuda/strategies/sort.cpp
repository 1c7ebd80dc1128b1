#include <algorithm>
#include <bit>

#include "backends/cuda/device/runtime.hpp"
#include "backends/cuda/pipeline/geometry.hpp"
#include "backends/cuda/strategies/planned.hpp"
#include "backends/cuda/strategies/run_writer.hpp"
#include "base/layout.hpp"

namespace strew::cuda {
namespace {

// A place in a slab is a 32-bit word, with room to count past the end.
constexpr std::int64_t kLargestSlab = INT32_MAX;
// For the padding of the pieces, and the part of the sort's scratch that does not grow.
constexpr std::int64_t kSlackBytes = 64 << 10;

// Column-major values are read at random, a column at a time, so a slab's columns should fit the
// cache. That pays if there are several, and if each slab still has several updates a dst row.
constexpr std::int64_t kCachedColumnBytes = 4 << 20;
constexpr std::int64_t kFewestColumns = 8;
constexpr std::int64_t kFewestUpdatesPerRow = 4;

// The steps fall into consecutive groups of this many, of which no two share a dst row.
std::int64_t group_steps(const LoopNest& nest) {
  std::int64_t steps = 1;
  bool ordered = false;
  for (const StepAxis& axis : nest.steps) {
    ordered = ordered || axis.ordered;
    if (ordered) steps *= axis.extent;
  }
  return steps;
}

std::int64_t usable_bytes(std::size_t scratch_limit) {
  const auto limit = static_cast<std::int64_t>(std::min<std::size_t>(scratch_limit, INT64_MAX));
  return limit - std::min(limit / 16, kSlackBytes);
}

// How the steps are sorted, for a range of `dst_row_count` dst rows.
struct Format {
  Format(const CallTraits& call, std::int64_t keys, bool carries)
      : dst_row_count(keys),
        wide_keys(keys > call.limits.largest_word),
        payload(choose_payload(call, carries)),
        writer(call.problem, call.nest, payload, carries) {
    // Skipped steps take the key after the last dst row. Refused ones may too, but nothing is
    // folded then.
    const bool skips = carries || call.problem.can_skip() || call.problem.omits_updates();
    const std::int64_t largest_key = keys - (skips ? 0 : 1);
    key_bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(largest_key) | 1U));
  }

  static Payload choose_payload(const CallTraits& call, bool carries) {
    const LoopNest& nest = call.nest;
    const bool fits = window_elements(nest) == 1 && size_of(nest.reduction.element) <= 4;
    if (fits && !carries && call.problem.values.is_plain() && nest.reduction.op != Op::set &&
        has_aligned_elements(call.problem, nest)) {
      return Payload::value;
    }
    return nest.src_rows.count > call.limits.largest_word ? Payload::slot : Payload::src_row;
  }

  [[nodiscard]] std::int64_t key_bytes() const { return wide_keys ? 8 : 4; }

  // The sort's own scratch stays under a byte a step.
  [[nodiscard]] std::int64_t steps_within(std::int64_t bytes) const {
    const std::int64_t step_bytes =
        2 * (key_bytes() + 4) + (payload == Payload::slot ? 8 : 0) + writer.step_bytes() + 1;
    return std::min(bytes / step_bytes, kLargestSlab);
  }

  std::int64_t dst_row_count;
  bool wide_keys;
  int key_bits;
  Payload payload;
  RunWriter writer;
};

std::int64_t running_bytes_per_dst_row(const LoopNest& nest) {
  return window_elements(nest) * running_size(nest.reduction);
}

std::int64_t carried_bytes_per_dst_row(const LoopNest& nest) {
  return running_bytes_per_dst_row(nest) + std::int64_t{sizeof(std::int64_t)};
}

std::int64_t room_to_carry(const CallTraits& call) {
  return usable_bytes(std::max(call.scratch_limit, call.limits.least_scratch));
}

// Where an element has state, such as a wide sum or a count, a slab holds whole groups. If one is
// too large, the state is carried from slab to slab instead, for as many dst rows at a time as fit
// half the limit. Returns that number, or 0.
std::int64_t dst_rows_to_carry(const CallTraits& call) {
  const LoopNest& nest = call.nest;
  const std::int64_t room = room_to_carry(call);
  if (nest.reduction.is_stateless() ||
      group_steps(nest) <= Format(call, nest.dst_rows.count, false).steps_within(room)) {
    return 0;
  }
  const std::int64_t most = std::max<std::int64_t>(room / 2 / carried_bytes_per_dst_row(nest), 1);
  return ceil_div(nest.dst_rows.count, ceil_div(nest.dst_rows.count, most));
}

class Sort final : public Method {
 public:
  explicit Sort(const CallTraits& call)
      : Method(call),
        carried_dst_rows_(dst_rows_to_carry(call)),
        format_(call, carries() ? carried_dst_rows_ : nest_.dst_rows.count, carries()) {
    const Limits& limits = call.limits;
    const std::int64_t group = group_steps(nest_);
    if (!carries() && !format_.wide_keys && group <= limits.block_steps) {
      block_steps_ = limits.block_steps / group * group;
    }
    slab_steps_ = choose_slab(group, call);
    long_run_ = format_.writer.long_run(slab_steps_, group, limits);
    if (block_steps_ == 0) {
      sort_bytes_ = sort_scratch_bytes(static_cast<std::uint32_t>(slab_steps_), format_.wide_keys,
                                       format_.key_bits);
    }
  }

  [[nodiscard]] std::string_view strategy() const override {
    if (carries()) return "carry";
    return block_steps_ > 0 ? "block_sort" : "sort";
  }
  [[nodiscard]] std::string_view kernel() const override { return format_.writer.kernel(); }
  [[nodiscard]] std::size_t scratch_bytes() const override {
    Arena arena;
    carve(arena);
    return arena.used();
  }

  void run(RunContext& context) const override {
    const Steps steps = steps_of(problem_, nest_);
    Arena arena(context.scratch());
    const Scratch scratch = carve(arena);
    if (slab_steps_ < steps.count) context.check_indices();
    if (!carries()) return write_slabs(steps, 0, scratch, context);

    const Carry& carry = scratch.carry;
    for (std::int64_t first_dst_row = 0; first_dst_row < nest_.dst_rows.count;
         first_dst_row += carried_dst_rows_) {
      clear(carry.counts, carried_dst_rows_ * sizeof(*carry.counts), context.stream());
      write_slabs(steps, first_dst_row, scratch, context);
      Window elements = window_of(problem_, nest_, element_size());
      elements.target += first_dst_row * elements.dst_row_unit;
      finish_carried(carry, elements, nest_.reduction, context.begin_writing());
    }
  }

  [[nodiscard]] std::unique_ptr<const Grouping> group(RunContext& context) const override {
    if (slab_steps_ < nest_.step_count() || format_.wide_keys ||
        format_.payload != Payload::src_row) {
      return nullptr;
    }
    Arena arena(context.scratch());
    const Scratch scratch = carve(arena);
    const Slab slab = slab_at(0, 0, format_.writer.window(), scratch);
    return keep_runs(find_runs(steps_of(problem_, nest_), slab, scratch, context), slab.skipped_key,
                     problem_.x.device.id, context.stream());
  }

 private:
  struct Scratch {
    Pairs pairs;
    /// The sort's second buffer, and then the list of runs.
    Pairs spare;
    std::int64_t* src_rows;
    RunCounts* counts;
    std::byte* sort;
    Sources sources;
    Carry carry;
  };

  [[nodiscard]] bool carries() const { return carried_dst_rows_ > 0; }
  [[nodiscard]] std::int64_t element_size() const { return size_of(nest_.reduction.element); }

  [[nodiscard]] std::int64_t choose_slab(std::int64_t group, const CallTraits& call) const {
    std::int64_t grain = nest_.reduction.is_stateless() || carries() ? 1 : group;
    if (block_steps_ > 0) grain = block_steps_;
    std::int64_t room = usable_bytes(call.scratch_limit);
    if (carries()) {
      room = room_to_carry(call);
      room -= std::min(carried_dst_rows_ * carried_bytes_per_dst_row(nest_), room / 2);
    }
    std::int64_t affordable = format_.steps_within(room);
    if (steps_are_finer(problem_, nest_) && nest_.row.extent >= kFewestColumns &&
        nest_.dst_rows.count < affordable) {
      affordable = std::min(affordable, std::max(kCachedColumnBytes / element_size(),
                                                 kFewestUpdatesPerRow * nest_.dst_rows.count));
    }
    const std::int64_t grains = ceil_div(nest_.step_count(), grain);
    const std::int64_t slabs = ceil_div(grains, std::max<std::int64_t>(affordable / grain, 1));
    return std::min(ceil_div(grains, slabs) * grain, nest_.step_count());
  }

  Scratch carve(Arena& arena) const {
    const auto take_pairs = [&] {
      return Pairs{{arena.take<std::byte>(slab_steps_ * format_.key_bytes()), format_.wide_keys},
                   arena.take<std::uint32_t>(slab_steps_)};
    };
    const auto take_carry = [&] {
      return Carry{arena.take<std::byte>(carried_dst_rows_ * running_bytes_per_dst_row(nest_)),
                   arena.take<std::int64_t>(carried_dst_rows_), carried_dst_rows_};
    };
    return {take_pairs(),
            take_pairs(),
            format_.payload == Payload::slot ? arena.take<std::int64_t>(slab_steps_) : nullptr,
            arena.take<RunCounts>(1),
            arena.take<std::byte>(static_cast<std::int64_t>(sort_bytes_)),
            format_.writer.carve(arena, slab_steps_),
            carries() ? take_carry() : Carry{}};
  }

  [[nodiscard]] Slab slab_at(std::int64_t first_step, std::int64_t first_dst_row,
                             const Window& window, const Scratch& scratch) const {
    return {first_step,
            static_cast<std::uint32_t>(std::min(slab_steps_, nest_.step_count() - first_step)),
            first_dst_row,
            format_.dst_row_count,
            format_.payload,
            window.values,
            window.src_row_unit,
            element_size(),
            scratch.src_rows,
            update_filter(problem_, nest_)};
  }

  void write_slabs(const Steps& steps, std::int64_t first_dst_row, const Scratch& scratch,
                   RunContext& context) const {
    Window window = format_.writer.window();
    window.target += first_dst_row * window.dst_row_unit;
    for (std::int64_t first = 0; first < steps.count; first += slab_steps_) {
      const Runs runs =
          find_runs(steps, slab_at(first, first_dst_row, window, scratch), scratch, context);
      context.take_verdict();
      format_.writer.write(runs, window, scratch.sources, scratch.carry, context.begin_writing());
    }
  }

  Runs find_runs(const Steps& steps, const Slab& slab, Scratch scratch,
                 const RunContext& context) const {
    if (block_steps_ == 0) {
      make_pairs(steps, slab, scratch.pairs, scratch.counts, context.refusal(), context.stream());
      sort_pairs(scratch.pairs, scratch.spare, slab.count, format_.key_bits, scratch.sort,
                 sort_bytes_, context.stream());
    }
    const Runs runs{
        scratch.pairs,
        scratch.src_rows,
        static_cast<std::uint32_t*>(scratch.spare.keys.words),
        scratch.spare.payloads,
        scratch.counts,
        slab.count,
        slab.count,
        static_cast<std::uint32_t>(std::min<std::int64_t>(slab.count, format_.dst_row_count)),
        long_run_};
    if (block_steps_ == 0) {
      list_runs(runs, slab.skipped_key, context.stream());
    } else {
      sort_in_blocks(steps, slab, static_cast<std::uint32_t>(block_steps_), runs, context.refusal(),
                     context.stream());
    }
    return runs;
  }

  /// 0 if nothing is carried.
  std::int64_t carried_dst_rows_;
  Format format_;
  /// 0 if the steps are sorted across the whole device.
  std::int64_t block_steps_ = 0;
  std::int64_t slab_steps_ = 0;
  std::uint32_t long_run_ = kNoLongRuns;
  std::size_t sort_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Method> plan_sort(const CallTraits& call) { return std::make_unique<Sort>(call); }

}  // namespace strew::cuda
