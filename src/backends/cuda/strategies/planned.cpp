#include "backends/cuda/strategies/planned.hpp"

#include <algorithm>

#include "backends/cuda/device/kept_memory.hpp"
#include "backends/cuda/device/runtime.hpp"
#include "backends/cuda/kernels/segments/launchers.hpp"
#include "backends/cuda/strategies/run_writer.hpp"
#include "backends/planned_steps.hpp"
#include "base/layout.hpp"

namespace strew::cuda {
namespace {

void carve_list(Arena& arena, Runs& runs) {
  runs.begins = arena.take<std::uint32_t>(runs.list_size);
  runs.ends = arena.take<std::uint32_t>(runs.list_size);
  runs.counts = arena.take<RunCounts>(1);
}

// Which runs are long depends on the call, and so does which updates are omitted. If any may be,
// the runs are listed anew, which reads the dst rows once; if not, the call is a single launch with
// no scratch.
class Planned final : public Method {
 public:
  explicit Planned(const CallTraits& call)
      : Method(call),
        kept_(static_cast<const KeptRuns&>(*problem_.plan->grouping)),
        writer_(problem_, nest_, Payload::src_row, false),
        long_run_(writer_.long_run(kept_.runs.pair_count, kept_.longest, call.limits)),
        scan_bytes_(problem_.omits_updates() ? scan_scratch_bytes(kept_.runs.pair_count) : 0) {}

  [[nodiscard]] std::string_view strategy() const override { return "planned"; }
  [[nodiscard]] std::string_view kernel() const override { return writer_.kernel(); }
  [[nodiscard]] std::size_t scratch_bytes() const override {
    Arena arena;
    carve(arena);
    return arena.used();
  }

  void run(RunContext& context) const override {
    Arena arena(context.scratch());
    const Scratch scratch = carve(arena);
    const Runs& runs = scratch.runs;
    if (problem_.omits_updates()) omit_updates(scratch, context.stream());
    if (lists_anew()) {
      clear(runs.counts, sizeof(RunCounts), context.stream());
      list_runs(runs, kept_.skipped_key, context.stream());
    }
    Window window = writer_.window();
    window.target += nest_.first_dst_row * window.dst_row_unit;
    window.dst_row_unit *= flat_dst_row_stride(problem_, nest_).value_or(0);
    window.values += nest_.first_src_row * window.src_row_unit;
    window.src_row_unit *= nest_.steps[0].src_row_stride;
    writer_.write(runs, window, scratch.sources, {}, context.begin_writing());
    kept_.memory->note_use(context.stream());
  }

 private:
  struct Scratch {
    Runs runs;
    Sources sources = {};
    std::uint32_t* ranks = nullptr;
    std::byte* scan = nullptr;
  };

  [[nodiscard]] bool lists_anew() const {
    return long_run_ != kNoLongRuns || problem_.omits_updates();
  }

  Scratch carve(Arena& arena) const {
    Scratch scratch{kept_.runs};
    Runs& runs = scratch.runs;
    runs.long_run = long_run_;
    if (lists_anew()) carve_list(arena, runs);
    scratch.sources = writer_.carve(arena, runs.pair_count);
    if (problem_.omits_updates()) {
      runs.sorted.keys.words = arena.take<std::uint32_t>(runs.pair_count);
      runs.sorted.payloads = arena.take<std::uint32_t>(runs.pair_count);
      scratch.ranks = arena.take<std::uint32_t>(runs.pair_count);
      scratch.scan = arena.take<std::byte>(static_cast<std::int64_t>(scan_bytes_));
    }
    return scratch;
  }

  // Fills the scratch's pairs with the plan's, less those that take no part.
  void omit_updates(const Scratch& scratch, cudaStream_t stream) const {
    const Runs& planned = kept_.runs;
    mark_kept(planned, update_filter(problem_, nest_),
              {nest_.first_src_row, nest_.steps[0].src_row_stride}, scratch.ranks, stream);
    scan_words(scratch.ranks, planned.pair_count, scratch.scan, scan_bytes_, stream);
    compact_pairs(planned, scratch.ranks, kept_.skipped_key, scratch.runs.sorted, stream);
  }

  const KeptRuns& kept_;
  RunWriter writer_;
  std::uint32_t long_run_;
  std::size_t scan_bytes_;
};

}  // namespace

std::unique_ptr<const Grouping> KeptRuns::paired_with(const View& index,
                                                      const AxisRule& rule) const {
  if (rule.extent >= kNoRow) return nullptr;
  const OnDevice current(device);
  auto kept = std::make_unique<KeptSources>();
  kept->memory = keep_memory(device, runs.pair_count * sizeof(std::uint32_t), stream);
  kept->sources = reinterpret_cast<std::uint32_t*>(kept->memory->data());
  find_sources({{bytes_of(index), index.strides[0]}, rule}, runs.sorted.payloads, runs.pair_count,
               kept->sources, stream);
  wait_for(stream);  // a plan must be whole before any other stream may use it
  return kept;
}

std::unique_ptr<const Grouping> keep_runs(const Runs& runs, std::int64_t skipped_key, int device,
                                          cudaStream_t stream) {
  auto kept = std::make_unique<KeptRuns>();
  kept->skipped_key = skipped_key;
  kept->device = device;
  kept->stream = stream;
  const StreamMemory longest(device, sizeof(kept->longest), stream);
  clear(longest.data(), sizeof(kept->longest), stream);
  find_longest(runs, reinterpret_cast<std::uint32_t*>(longest.data()), stream);
  download(&kept->longest, longest.data(), sizeof(kept->longest), stream);
  RunCounts counts{};
  download(&counts, runs.counts, sizeof(counts), stream);

  Runs& own = kept->runs = runs;
  own.list_size = own.most_runs = std::max(counts.short_runs, 1U);
  const auto carve = [&](Arena arena) {
    own.sorted.keys.words = arena.take<std::uint32_t>(own.pair_count);
    own.sorted.payloads = arena.take<std::uint32_t>(own.pair_count);
    carve_list(arena, own);
    if (skipped_key <= own.pair_count) kept->starts = arena.take<std::uint32_t>(skipped_key + 1);
    return arena.used();
  };
  kept->memory = keep_memory(device, carve({}), stream);
  carve(Arena(kept->memory->data()));
  constexpr std::size_t kWord = sizeof(std::uint32_t);
  copy_on_device(own.sorted.keys.words, runs.sorted.keys.words, own.pair_count * kWord, stream);
  copy_on_device(own.sorted.payloads, runs.sorted.payloads, own.pair_count * kWord, stream);
  copy_on_device(own.begins, runs.begins, own.list_size * kWord, stream);
  copy_on_device(own.ends, runs.ends, own.list_size * kWord, stream);
  copy_on_device(own.counts, runs.counts, sizeof(counts), stream);
  if (kept->starts != nullptr) {
    find_starts(own.sorted.keys, own.pair_count, static_cast<std::uint32_t>(skipped_key),
                kept->starts, stream);
  }
  return kept;
}

std::unique_ptr<Method> plan_from_plan(const CallTraits& call) {
  if (!follows_plan(call.problem, call.nest)) return nullptr;
  auto method = std::make_unique<Planned>(call);
  if (method->scratch_bytes() + Arena::kAlignment > call.scratch_limit) return nullptr;
  return method;
}

}  // namespace strew::cuda
