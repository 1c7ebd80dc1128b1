#include "backends/cuda/pipeline/geometry.hpp"
#include "backends/cuda/strategies/method.hpp"

namespace strew::cuda {
namespace {

// No more indices than a block has lanes to move.
constexpr std::int64_t kMostStepsCheckedByEachBlock = 1024;

Movement movement_of(const Problem& problem) {
  const DType element = problem.reduction.element;
  return {problem.direction == Direction::gather, problem.reduction.op, kSigned.contains(element),
          repeated(problem.fill.data(), element)};
}

bool has_atomic(const Reduction& reduction) {
  const Op op = reduction.op;
  return kIntegers.contains(reduction.element) && size_of(reduction.element) >= 4 &&
         reduction.include_self &&
         (op == Op::add || op == Op::sub || op == Op::min || op == Op::max);
}

class Direct final : public Method {
 public:
  using Method::Method;

  [[nodiscard]] std::string_view strategy() const override {
    return copies() ? "direct" : "atomic";
  }
  [[nodiscard]] std::string_view kernel() const override { return "apply"; }
  [[nodiscard]] std::size_t scratch_bytes() const override { return 0; }

  void run(RunContext& context) const override {
    const Steps steps = steps_of(problem_, nest_);
    Selection selection{.count = Divisor(steps.count)};
    if (context.refusal() != nullptr && !context.may_write_unchecked()) {
      // A copy of `x` would come before the kernel's own verdict.
      if (steps.count <= kMostStepsCheckedByEachBlock && !problem_.needs_copy()) {
        selection.kind = Selection::Kind::all_or_none;
      } else {
        context.check_indices();
      }
    }
    const Window window = copies() ? window_to_copy(problem_, nest_)
                                   : window_of(problem_, nest_, size_of(nest_.reduction.element));
    move_rows(steps, window, selection, movement_of(problem_), context.refusal(),
              context.begin_writing());
    context.take_verdict();
  }

 private:
  [[nodiscard]] bool copies() const { return nest_.reduction.op == Op::set; }
};

}  // namespace

std::unique_ptr<Method> plan_direct(const CallTraits& call) {
  if (!call.problem.has_plain_updates()) return nullptr;
  const LoopNest& nest = call.nest;
  const bool copies = nest.reduction.op == Op::set && !nest.has_order();
  const bool atomic = call.limits.use_atomics && has_atomic(nest.reduction) &&
                      has_aligned_elements(call.problem, nest);
  return copies || atomic ? std::make_unique<Direct>(call) : nullptr;
}

}  // namespace strew::cuda
