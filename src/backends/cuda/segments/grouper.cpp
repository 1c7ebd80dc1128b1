#include "backends/cuda/segments/grouper.hpp"

#include <bit>

#include "backends/cuda/passes/pointers.hpp"
#include "base/layout.hpp"

namespace strew::cuda {
namespace {

// Whether `count` entries of an index that `plan` has checked are all of the plan's, in order.
bool runs_along(const PlannedIndex* plan, const RowIndex& index, std::int64_t count) {
  return plan != nullptr && element_count(plan->indices.shape) == count &&
         (count == 1 || index.entries.stride == size_of(plan->indices.dtype));
}

const KeptRuns* kept_runs_of(const Problem& problem, const SegmentLayout& layout) {
  if (!runs_along(problem.plan, layout.ids(), layout.steps())) return nullptr;
  return static_cast<const KeptRuns*>(problem.plan->grouping.get());
}

const KeptSources* kept_sources_of(const Problem& problem, const SegmentLayout& layout) {
  const auto& rows = problem.values.rows;
  if (!rows || !runs_along(rows->plan, problem.values.row_index(), layout.steps()) ||
      rows->plan != problem.plan->partner) {
    return nullptr;
  }
  return static_cast<const KeptSources*>(problem.plan->pairing.get());
}

}  // namespace

Grouper::Grouper(const Problem& problem, const SegmentLayout& layout, const Limits& limits)
    : problem_(problem),
      layout_(layout),
      steps_(static_cast<std::uint32_t>(layout.steps())),
      segments_(static_cast<std::uint32_t>(layout.segments())),
      kept_(kept_runs_of(problem, layout)),
      paired_(kept_ != nullptr ? kept_sources_of(problem, layout) : nullptr),
      long_run_(limits.long_run_among(steps_, kept_ != nullptr ? kept_->longest : steps_,
                                      layout.width() * size_of(problem.values.dtype))),
      sort_bytes_(sorts() ? sort_scratch_bytes(steps_, false, key_bits()) : 0) {}

std::string_view Grouper::strategy() const {
  if (sorts()) return "sort";
  return kept_ != nullptr ? "planned" : "runs";
}

// Skipped steps take the key after the last segment.
int Grouper::key_bits() const { return static_cast<int>(std::bit_width(segments_)); }

std::size_t Grouper::scratch_bytes() const {
  Arena arena;
  carve(arena);
  return arena.used();
}

Grouper::Scratch Grouper::carve(Arena& arena) const {
  const auto words = [&](std::int64_t count) { return arena.take<std::uint32_t>(count); };
  Scratch scratch;
  if (kept_ == nullptr || kept_->starts == nullptr) scratch.starts = words(segments_ + 1);
  if (long_run_ != kNoLongRuns) scratch.long_list = words(1 + steps_ / long_run_);
  if (sorts()) {
    scratch.pairs = {{words(steps_), false}, words(steps_)};
    scratch.spare = {{words(steps_), false}, words(steps_)};
    scratch.sort = arena.take<std::byte>(static_cast<std::int64_t>(sort_bytes_));
  } else if (!problem_.values.is_plain() && !is_paired()) {
    scratch.sources = words(steps_);
  }
  return scratch;
}

Pairs Grouper::sort_steps(Scratch scratch, RunContext& context) const {
  pair_steps(layout_.ids(), steps_, scratch.pairs, context.refusal(), context.stream());
  sort_pairs(scratch.pairs, scratch.spare, steps_, key_bits(), scratch.sort, sort_bytes_,
             context.stream());
  return scratch.pairs;
}

SegmentRuns Grouper::group(RunContext& context) const {
  Arena arena(context.scratch());
  Scratch scratch = carve(arena);
  cudaStream_t stream = context.stream();
  SegmentRuns runs{segments_, steps_,    scratch.starts,   nullptr,
                   nullptr,   long_run_, scratch.long_list};
  if (problem_.offsets) {
    copy_starts(pointers_of(*problem_.offsets, steps_), scratch.starts, stream);
    return runs;
  }
  const Pairs sorted = sorts() ? sort_steps(scratch, context) : kept_->runs.sorted;
  if (scratch.starts != nullptr) {
    find_starts(sorted.keys, steps_, segments_, scratch.starts, stream);
  } else {
    runs.starts = kept_->starts;
  }
  if (sorts() || !problem_.plan->is_from_offsets) runs.steps = sorted.payloads;
  if (is_paired()) {
    runs.sources = paired_->sources;
  } else if (!problem_.values.is_plain()) {
    // The sorted keys have served, and the sources take their place.
    if (sorts()) scratch.sources = static_cast<std::uint32_t*>(sorted.keys.words);
    find_sources(problem_.values.row_index(), runs.steps, steps_, scratch.sources, stream);
    runs.sources = scratch.sources;
  }
  context.take_verdict();
  return runs;
}

void Grouper::note_use(cudaStream_t stream) const {
  if (kept_ != nullptr) kept_->memory->note_use(stream);
  if (paired_ != nullptr) paired_->memory->note_use(stream);
}

}  // namespace strew::cuda
