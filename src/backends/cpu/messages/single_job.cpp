// A message of one element is no larger than its entry in a list of edges. So without a plan it is
// faster to build them all, and leave the rest to a plain scatter, than to sort the edges.

#include "backends/cpu/backend.hpp"
#include "backends/cpu/messages/edge_lists.hpp"
#include "backends/cpu/messages/job.hpp"
#include "base/layout.hpp"
#include "base/scratch_limit.hpp"

namespace strew::cpu::messages {
namespace {

using segments::kMostSelected;

template <class Real>
void build(std::byte* messages, const GatheredUpdates& values, const std::uint32_t* rows,
           Range edges) {
  static constexpr Real kOne = 1;
  const StridedArray x{bytes_of(values), values.strides[0]};
  const StridedArray weights =
      values.scale ? values.scales() : StridedArray{reinterpret_cast<const std::byte*>(&kOne), 0};
#pragma GCC unroll 4
  for (std::int64_t edge = edges.begin; edge < edges.end; ++edge) {
    write_at(messages + edge * sizeof(Real),
             read_as<Real>(x[rows[edge - edges.begin]]) * read_as<Real>(weights[edge]));
  }
}

class SingleJob final : public EdgeJob {
 public:
  SingleJob(const Problem& problem, Options options)
      : EdgeJob(problem, options, problem.values.extent(0)), scatter_(problem) {
    scatter_.values = GatheredUpdates{};
    scatter_.values = View(nullptr, problem.values.dtype, problem.values.loop_shape());
    options.scratch_limit -= message_bytes();
    scatter_job_ = backend()->prepare(scatter_, options);
  }

  [[nodiscard]] std::size_t scratch_bytes() const override {
    return message_bytes() + scatter_job_->scratch_bytes();
  }

  void describe(Explanation& explanation) const override {
    move_scatter(nullptr);
    scatter_job_->describe(explanation);
    explanation.kernel = "messages/single";
  }

  void run(const Resources& resources, bool checked) const override {
    const Ends own = ends();
    const auto build_some = problem_.values.dtype == DType::float32 ? build<float> : build<double>;
    for_each_part([&](std::int64_t part, std::int64_t parts) {
      const Range share = Range{0, problem_.values.extent(0)}.part(part, parts);
      share.for_each_piece(kMostSelected, [&](Range edges) {
        segments::SelectedList rows;
        if (list_rows(own.sources(), edges, rows.data()))
          build_some(resources.scratch, problem_.values, rows.data(), edges);
      });
    });
    if (own.refused) refuse_indices(problem_);
    move_scatter(resources.scratch);
    scatter_job_->run({resources.scratch + message_bytes(), nullptr}, checked);
  }

 private:
  [[nodiscard]] std::size_t message_bytes() const {
    return Arena::rounded(static_cast<std::size_t>(byte_count(scatter_.values)));
  }

  void move_scatter(const std::byte* messages) const {
    scatter_.x.data = problem_.x.data;
    scatter_.target.data = scatter_.out.data = problem_.out.data;
    scatter_.components[0].index.data = problem_.components[0].index.data;
    scatter_.values.data = messages;
  }

  mutable Problem scatter_;
  std::unique_ptr<Job> scatter_job_;
};

}  // namespace

std::unique_ptr<Job> prepare_singles(const Problem& problem, const Options& options) {
  const GatheredUpdates& values = problem.values;
  const Op op = problem.reduction.op;
  // Only these ops may change the bits of a NaN, as a product with 1 does.
  const bool computes = op == Op::add || op == Op::mean || op == Op::min || op == Op::max;
  if (elements_per_row(values) != 1 || !computes || problem.gate || values.can_skip() ||
      EdgeLister::is_planned(problem) || options.tuning.strategy != Strategy::unset ||
      (values.dtype != DType::float32 && values.dtype != DType::float64) ||
      !can_spare(options.scratch_limit, values.extent(0) * size_of(values.dtype))) {
    return nullptr;
  }
  return std::make_unique<SingleJob>(problem, options);
}

}  // namespace strew::cpu::messages
