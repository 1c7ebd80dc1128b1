#include "backends/cpu/backend.hpp"

#include <cstring>
#include <optional>
#include <vector>

#include "backends/cpu/copier.hpp"
#include "backends/cpu/machine.hpp"
#include "backends/cpu/messages/job.hpp"
#include "backends/cpu/passes/host_backend.hpp"
#include "backends/cpu/pipeline/sample.hpp"
#include "backends/cpu/pipeline/steps.hpp"
#include "backends/cpu/pipeline/values.hpp"
#include "backends/cpu/quantized/job.hpp"
#include "backends/cpu/segments/job.hpp"
#include "base/layout.hpp"
#include "base/recycling.hpp"
#include "strew/names.hpp"
#include "strew/runtime.hpp"

namespace strew::cpu {
namespace {

class CpuJob final : public Job, public Recycled<CpuJob> {
 public:
  CpuJob(const Problem& problem, const Options& options)
      : problem_(problem),
        isa_(isa_of(options.tuning)),
        kernels_(kernels_for(isa_)),
        counters_(options.tuning.counters) {
    if (problem.needs_copy()) copier_.emplace(*backend(), problem, options);
    if (problem.values.is_empty()) return;
    fold_ = kernels_.fold(schedule_.emplace(problem, options).nest.reduction);
    if (schedule_->counts_on_distribution) {
      for (const IndexDistribution distribution :
           {IndexDistribution::clustered, IndexDistribution::confined})
        alternatives_.emplace_back(problem, options, distribution);
    }
  }

  [[nodiscard]] std::size_t scratch_bytes() const override {
    std::size_t most = 0;
    const auto count = [&](const Schedule& schedule) {
      Arena arena;
      Scratch(problem_, schedule, arena);
      most = std::max(most, arena.used());
    };
    if (schedule_) count(*schedule_);
    std::ranges::for_each(alternatives_, count);
    return most;
  }

  void describe(Explanation& explanation) const override {
    explanation.backend = "cpu";
    explanation.isa = name_of(isa_);
    explanation.strategy = "none";
    explanation.kernel = "none";
    if (copier_) explanation.threads = copier_->threads();
    if (!schedule_) return;
    const Schedule& schedule = *suited_schedule();
    explanation.strategy = name_of(schedule.strategy);
    explanation.kernel = schedule.nest.reduction.exact ? "exact"
                         : schedule.tile.slots > 0     ? "accumulate"
                         : schedule.streams            ? "stream"
                                                       : "apply";
    explanation.threads = std::max(explanation.threads, schedule.workers.count());
    explanation.row_elements = schedule.nest.row.extent;
  }

  [[nodiscard]] IndexErrorCounts scan_index_errors(void* /*stream*/) const override {
    return strew::scan_index_errors(problem_);
  }

  void check(const Resources& resources) const override { check_ahead(resources, true); }

  void run(const Resources& resources, bool checked) const override {
    const Schedule* schedule = suited_schedule();
    if (!checked)
      check_ahead(resources, schedule == nullptr || schedule->guard == Guard::check_first);
    if (schedule == nullptr) return copy_x();
    with_context(*schedule, resources, [&](const RunContext& context) {
      const bool undoes = !checked && context.schedule.guard == Guard::undo;
      const auto bytes = static_cast<std::size_t>(undoes ? byte_count(problem_.out) : 0);
      if (undoes) std::memcpy(context.scratch.undo, problem_.out.data, bytes);
      run_strategy(context);
      if (undoes && context.refused) std::memcpy(problem_.out.data, context.scratch.undo, bytes);
    });
  }

  [[nodiscard]] std::unique_ptr<const Grouping> group(const Resources& resources) const override {
    std::unique_ptr<const Grouping> grouping;
    if (schedule_ && schedule_->strategy == Strategy::sort) {
      with_context(*schedule_, resources,
                   [&](const RunContext& context) { grouping = keep_sorted_steps(context); });
    }
    return grouping;
  }

 private:
  // Null if there is none. Sampling the indices needs no scratch.
  [[nodiscard]] const Schedule* suited_schedule() const {
    if (!schedule_) return nullptr;
    IndexDistribution distribution = IndexDistribution::random;
    if (!alternatives_.empty())
      with_context(*schedule_, {},
                   [&](const RunContext& context) { distribution = sample_distribution(context); });
    const auto found = std::ranges::find(alternatives_, distribution, &Schedule::distribution);
    return found == alternatives_.end() ? &*schedule_ : &*found;
  }

  // The strategies find refused destinations as they go, but never a refused row of the updates.
  void check_ahead(const Resources& resources, bool destinations_too) const {
    const bool rows = problem_.values.can_refuse();
    const bool destinations = destinations_too && problem_.can_refuse();
    if (!rows && !destinations) return;
    if (!schedule_) return static_cast<void>(strew::scan_index_errors(problem_));
    if (rows) with_context(*schedule_, resources, check_row_index);
    if (destinations) with_context(*schedule_, resources, check_indices);
  }

  void copy_x() const {
    if (copier_) copier_->copy();
  }

  static void run_strategy(const RunContext& context) {
    switch (context.schedule.strategy) {
      case Strategy::scan:
        return run_scan(context);
      case Strategy::partition:
        return run_partition(context);
      case Strategy::sort:
        return run_sort(context);
      case Strategy::last_writer:
        return run_last_writer(context);
      case Strategy::planned:
        return run_planned(context);
      case Strategy::merge:
        return run_merge(context);
      default:
        return run_split(context);
    }
  }

  template <class Body>
  void with_context(const Schedule& schedule, const Resources& resources, Body body) const {
    Arena arena(resources.scratch);
    const auto copy = [this] { copy_x(); };
    const RunContext context{problem_,  schedule, schedule.nest,
                             kernels_,  fold_,    Scratch(problem_, schedule, arena),
                             counters_, copy};
    body(context);
    if (context.refused) refuse_indices(problem_);
  }

  const Problem& problem_;
  const Isa isa_;
  const Kernels& kernels_;
  Counters* const counters_;
  std::optional<Copier> copier_;
  // Absent if there is nothing to scatter or gather.
  std::optional<Schedule> schedule_;
  // For the other distributions, where they call for another strategy.
  std::vector<Schedule> alternatives_;
  FoldKernels fold_{};
};

class CpuBackend final : public HostBackend {
 public:
  [[nodiscard]] std::unique_ptr<Job> prepare(const Problem& problem,
                                             const Options& options) const override {
    if (problem.scaling) return quantized::prepare(*this, problem, options);
    if (auto job = fuse(problem, options)) return job;
    return std::make_unique<CpuJob>(problem, options);
  }

  [[nodiscard]] std::unique_ptr<Job> fuse(const Problem& problem,
                                          const Options& options) const override {
    if (!problem.values.is_plain()) return messages::prepare(problem, options);
    return segments::prepare(problem, options);
  }
};

constexpr CpuBackend kBackend;

}  // namespace

const DeviceBackend* backend() { return &kBackend; }

}  // namespace strew::cpu
