#include "backends/cpu/segments/job.hpp"

#include "backends/cpu/machine.hpp"
#include "backends/cpu/segments/grouping.hpp"
#include "backends/cpu/segments/ids.hpp"
#include "backends/cpu/segments/methods.hpp"
#include "spec/index_errors.hpp"
#include "spec/pointers.hpp"
#include "strew/names.hpp"

namespace strew::cpu::segments {
namespace {

std::string_view kernel_name(Method method, Order order) {
  if (order != Order::unsorted)
    return order == Order::long_runs ? "terms/sorted" : "terms/stretches";
  switch (method) {
    case Method::offsets:
      return "terms/offsets";
    case Method::planned:
      return "terms/planned";
    case Method::sort:
      return "terms/sort";
    case Method::windows:
      return "terms/windows";
    case Method::shares:
      return "terms/shares";
    case Method::scan:
      return "terms/scan";
    case Method::by_step:
      return "terms/by_step";
  }
  return {};
}

class SegmentJob final : public Job {
 public:
  SegmentJob(const Problem& problem, const Options& options, Layout layout, Recipe recipe,
             const Schedule& schedule)
      : problem_(problem),
        isa_(isa_of(options.tuning)),
        kernels_(kernels_for(isa_)),
        counters_(options.tuning.counters),
        layout_(std::move(layout)),
        recipe_(std::move(recipe)),
        schedule_(schedule) {
    schedule_.workers.start();
  }

  [[nodiscard]] std::size_t scratch_bytes() const override {
    return segments::scratch_bytes(context(), schedule_);
  }

  void describe(Explanation& explanation) const override {
    const Context probing = context();
    const Order order = schedule_.guess_order(Ids(probing.ids()));
    const bool has_runs = order != Order::unsorted || schedule_.has_runs();
    explanation.backend = "cpu";
    explanation.isa = name_of(isa_);
    explanation.strategy = name_of(schedule_.method == Method::planned ? Strategy::planned
                                   : has_runs                          ? Strategy::runs
                                                                       : Strategy::tables);
    explanation.kernel = kernel_name(schedule_.method, order);
    explanation.threads = schedule_.workers.count();
    explanation.row_elements = layout_.width;
  }

  [[nodiscard]] IndexErrorCounts scan_index_errors(void* /*stream*/) const override {
    if (!problem_.offsets) return strew::scan_index_errors(problem_);
    check_pointers(*problem_.offsets, layout_.steps, "indptr");
    const PointerLine offsets = line_at(*problem_.offsets, 0);
    return {.skipped = layout_.steps - (offsets[offsets.size - 1] - offsets[0])};
  }

  void check(const Resources& /*resources*/) const override {
    if (problem_.offsets) return check_pointers(*problem_.offsets, layout_.steps, "indptr");
    if (!problem_.can_refuse()) return;
    const Context checking = context();
    check_ids(checking.ids(), schedule_.workers.at_hand());
    if (checking.refused) refuse_indices(problem_);
  }

  void run(const Resources& resources, bool /*checked*/) const override {
    const Context running = context();
    run_method(running, schedule_, resources.scratch);
    if (running.refused) refuse_indices(problem_);
  }

 private:
  [[nodiscard]] Context context() const {
    return {problem_,
            layout_,
            recipe_,
            kernels_,
            counters_,
            schedule_.data_is_near,
            schedule_.entries_are_near};
  }

  const Problem& problem_;
  const Isa isa_;
  const Kernels& kernels_;
  Counters* const counters_;
  const Layout layout_;
  const Recipe recipe_;
  const Schedule schedule_;
};

}  // namespace

std::unique_ptr<Job> prepare(const Problem& problem, const Options& options) {
  if (!Schedule::may_pay(problem, options)) return nullptr;
  std::optional<Layout> layout = Layout::of(problem);
  if (!layout) return nullptr;
  const SegmentKernels& kernels = *kernels_for(isa_of(options.tuning)).segments;
  std::optional<Recipe> recipe = Recipe::of(*layout, kernels);
  if (!recipe) return nullptr;
  const std::optional<Schedule> schedule =
      Schedule::of(problem, *layout, *recipe, kernels, options);
  if (!schedule) return nullptr;
  return std::make_unique<SegmentJob>(problem, options, std::move(*layout), std::move(*recipe),
                                      *schedule);
}

}  // namespace strew::cpu::segments
