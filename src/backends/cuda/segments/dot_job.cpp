#include "backends/cuda/pipeline/checked_job.hpp"
#include "backends/cuda/segments/job.hpp"
#include "backends/cuda/segments/layout.hpp"
#include "base/layout.hpp"

namespace strew::cuda {
namespace {

// One launch, and no scratch: no two edges share an element of the result.
class DotJob final : public CheckedJob {
 public:
  using CheckedJob::CheckedJob;

  [[nodiscard]] std::size_t scratch_bytes() const override { return 0; }

  void describe(Explanation& explanation) const override {
    explanation.backend = "cuda";
    explanation.strategy = "direct";
    explanation.kernel = "dots";
    explanation.row_elements = elements_per_row(problem_.values);
  }

 private:
  void enqueue(RunContext& context) const override {
    context.check_indices();
    take_dots(dots(), {context.stream(), status_});
  }

  [[nodiscard]] Dots dots() const {
    const MutableView& out = problem_.out;
    const Component& targets = problem_.components[0];
    Axes heads;
    for (int axis = 1; axis < out.rank(); ++axis) heads.push_back(axis);
    const auto rows_of = [&](const View& view) { return matrix_of(view, view.strides[0], heads); };

    Dots dots{};
    dots.edge_count = out.shape[0];
    dots.length = problem_.target.shape.back();
    dots.sources = problem_.values.row_index();
    dots.targets = {{bytes_of(targets.index), targets.index.strides[0]}, targets.rule};
    dots.out = rows_of(out);
    dots.at_sources = rows_of(problem_.values);
    dots.at_targets = rows_of(problem_.target);
    dots.strides.at_sources = problem_.values.strides.back();
    dots.strides.at_targets = problem_.target.strides.back();
    if (const auto& gate = problem_.gate) {
      const GateEnds ends(*gate);
      dots.gate = gate_matrices(*gate, heads);
      dots.strides.gate_at_sources = ends.at_sources.strides.back();
      dots.strides.gate_at_targets = ends.at_targets.strides.back();
      dots.strides.gate_weights = gate->weights.strides.back();
    }
    dots.columns =
        merge_columns({out.shape.begin() + 1, out.shape.end()},
                      {&dots.out, &dots.at_sources, &dots.at_targets, &dots.gate.at_sources,
                       &dots.gate.at_targets, &dots.gate.weights});
    return dots;
  }
};

}  // namespace

std::unique_ptr<Job> fuse_dots(const Problem& problem, const Options& options) {
  if (options.tuning.strategy != Strategy::unset || problem.reduction.exact ||
      problem.values.is_empty()) {
    return nullptr;
  }
  return std::make_unique<DotJob>(problem, options);
}

}  // namespace strew::cuda
