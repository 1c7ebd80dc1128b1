#include <algorithm>

#include "backends/cuda/device/runtime.hpp"
#include "backends/cuda/pipeline/geometry.hpp"
#include "backends/cuda/strategies/method.hpp"

namespace strew::cuda {
namespace {

class Election final : public Method {
 public:
  explicit Election(const Brief& brief) : problem_(brief.problem), nest_(brief.nest) {}

  [[nodiscard]] std::string_view strategy() const override { return "elect"; }
  [[nodiscard]] std::string_view kernel() const override { return "last_writer"; }
  [[nodiscard]] std::size_t scratch_bytes() const override {
    return static_cast<std::size_t>(nest_.keys.count) * sizeof(std::uint32_t);
  }

  void run(Pass& pass) const override {
    auto* winners = reinterpret_cast<std::uint32_t*>(pass.scratch());
    const Steps steps = steps_of(problem_, nest_);
    clear(winners, scratch_bytes(), pass.stream());
    elect_writers(steps, winners, pass.refusal(), pass.stream());
    pass.take_verdict();
    // Go through whichever list is shorter.
    const Selection selection{.kind = nest_.keys.count <= steps.count
                                          ? Selection::Kind::winners
                                          : Selection::Kind::winning_steps,
                              .count = Divisor(std::min(nest_.keys.count, steps.count)),
                              .winners = winners};
    move_rows(steps, window_to_copy(problem_, nest_), selection, {}, nullptr, pass.begin_writing());
  }

 private:
  const Problem& problem_;
  const LoopNest& nest_;
};

}  // namespace

std::unique_ptr<Method> plan_election(const Brief& brief) {
  const std::int64_t steps = brief.nest.step_count();
  const std::int64_t entries = brief.nest.keys.count;
  const Limits& limits = brief.limits;
  if (brief.nest.reduction.op != Op::set || steps > limits.largest_word) return nullptr;
  if (!brief.problem.has_plain_updates()) return nullptr;
  if (entries > std::max(limits.free_election_entries, steps * limits.election_entries_per_step) ||
      static_cast<std::size_t>(entries) > brief.scratch_limit / sizeof(std::uint32_t)) {
    return nullptr;
  }
  return std::make_unique<Election>(brief);
}

}  // namespace strew::cuda
