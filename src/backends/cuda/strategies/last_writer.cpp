#include <algorithm>

#include "backends/cuda/device/runtime.hpp"
#include "backends/cuda/pipeline/geometry.hpp"
#include "backends/cuda/strategies/method.hpp"

namespace strew::cuda {
namespace {

class LastWriter final : public Method {
 public:
  using Method::Method;

  [[nodiscard]] std::string_view strategy() const override { return "elect"; }
  [[nodiscard]] std::string_view kernel() const override { return "last_writer"; }
  [[nodiscard]] std::size_t scratch_bytes() const override {
    return static_cast<std::size_t>(nest_.dst_rows.count) * sizeof(std::uint32_t);
  }

  void run(RunContext& context) const override {
    auto* winners = reinterpret_cast<std::uint32_t*>(context.scratch());
    const Steps steps = steps_of(problem_, nest_);
    clear(winners, scratch_bytes(), context.stream());
    find_last_writers(steps, winners, context.refusal(), context.stream());
    context.take_verdict();
    // Go through whichever list is shorter.
    const Selection selection{.kind = nest_.dst_rows.count <= steps.count
                                          ? Selection::Kind::winners
                                          : Selection::Kind::winning_steps,
                              .count = Divisor(std::min(nest_.dst_rows.count, steps.count)),
                              .winners = winners};
    move_rows(steps, window_to_copy(problem_, nest_), selection, {}, nullptr,
              context.begin_writing());
  }
};

}  // namespace

std::unique_ptr<Method> plan_last_writer(const CallTraits& call) {
  const std::int64_t steps = call.nest.step_count();
  const std::int64_t entries = call.nest.dst_rows.count;
  const Limits& limits = call.limits;
  if (call.nest.reduction.op != Op::set || steps > limits.largest_word) return nullptr;
  if (!call.problem.has_plain_updates()) return nullptr;
  if (entries > std::max(limits.free_table_entries, steps * limits.table_entries_per_step) ||
      static_cast<std::size_t>(entries) > call.scratch_limit / sizeof(std::uint32_t)) {
    return nullptr;
  }
  return std::make_unique<LastWriter>(call);
}

}  // namespace strew::cuda
