#include "backends/cpu/accumulate/zero_sum.hpp"

#include <algorithm>
#include <atomic>

#include "backends/cpu/kernels/prefetch.hpp"
#include "backends/cpu/passes/traverse.hpp"
#include "backends/cpu/schedule/schedule.hpp"

namespace strew::cpu {
namespace {

template <class Bits>
bool contains(const View& view, Bits wanted, const Options& options) {
  std::atomic<bool> found = false;
  for_each_span<1>(view.shape, {view.strides}, options, [&, first = bytes_of(view)](Span<1> span) {
    std::int64_t matches = 0;
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < span.count; ++i)
      matches += read_as<Bits>(first + span.offset(0, i)) == wanted ? 1 : 0;
    if (matches > 0) found = true;
  });
  return found;
}

class ZeroSum final : public Job {
 public:
  ZeroSum(const Problem& problem, const Options& options, PrepareJob prepare)
      : problem_(problem),
        options_(options),
        plain_(problem),
        with_state_(prepare(problem, options)) {
    plain_.reduction.include_self = true;
    plain_job_ = prepare(plain_, options);
    workers_for(std::max(element_count(problem.values.shape), element_count(problem.out.shape)),
                options)
        .start();
  }

  [[nodiscard]] std::size_t scratch_bytes() const override {
    return std::max(plain_job_->scratch_bytes(), with_state_->scratch_bytes());
  }

  void describe(Explanation& explanation) const override { first_job().describe(explanation); }

  [[nodiscard]] IndexErrorCounts scan_index_errors(void* stream) const override {
    return with_state_->scan_index_errors(stream);
  }

  void check(const Resources& resources) const override { with_state_->check(resources); }

  void run(const Resources& resources, bool checked) const override {
    const Job& job = first_job();
    job.run(resources, checked);
    if (&job == with_state_.get()) return;
    const DType dtype = problem_.out.dtype;
    if ((dtype == DType::float32 && may_have_lost_a_sign<std::uint32_t>()) ||
        (dtype == DType::float64 && may_have_lost_a_sign<std::uint64_t>())) {
      with_state_->run(resources, true);
    }
  }

 private:
  [[nodiscard]] const Job& first_job() const {
    const std::span old(bytes_of(problem_.x), size_of(problem_.x.dtype));
    if (std::ranges::count(old, std::byte{0}) < std::ssize(old)) return *with_state_;
    plain_.x.data = problem_.x.data;
    plain_.out.data = problem_.out.data;
    plain_.target.data = problem_.target.data;
    plain_.values.data = problem_.values.data;
    for (int c = 0; c < plain_.components.size(); ++c)
      plain_.components[c].index.data = problem_.components[c].index.data;
    return *plain_job_;
  }

  template <class Bits>
  [[nodiscard]] bool may_have_lost_a_sign() const {
    constexpr Bits kNegativeZero = Bits{1} << (8 * sizeof(Bits) - 1);
    return contains(problem_.out, Bits{0}, options_) &&
           contains(without_repeats(problem_.values), kNegativeZero, options_);
  }

  const Problem& problem_;
  const Options options_;
  mutable Problem plain_;
  std::unique_ptr<Job> with_state_;
  std::unique_ptr<Job> plain_job_;
};

}  // namespace

bool may_sum_into_zeros(const Problem& problem) {
  const Reduction& sum = problem.reduction;
  if (sum.op != Op::add || sum.include_self || sum.is_wide() || sum.exact) return false;
  constexpr DTypeSet kTypes = kIntegers | DTypeSet{DType::float32, DType::float64};
  // Wide rows spend little on their state, and much on a second look at the updates.
  return kTypes.contains(sum.element) && problem.has_plain_updates() && problem.needs_copy() &&
         is_constant(problem.x) &&
         problem.count_of(problem.window) * size_of(sum.element) < kLineBytes;
}

std::unique_ptr<Job> prepare_zero_sum(const Problem& problem, const Options& options,
                                      PrepareJob prepare) {
  return std::make_unique<ZeroSum>(problem, options, prepare);
}

}  // namespace strew::cpu
