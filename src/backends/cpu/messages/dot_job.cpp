// Each thread takes a stretch of the edges, and lists their rows a block at a time.

#include <algorithm>
#include <cstring>

#include "backends/cpu/machine.hpp"
#include "backends/cpu/messages/job.hpp"
#include "base/layout.hpp"

namespace strew::cpu::messages {
namespace {

using segments::Ids;
using segments::kMostSelected;

class DotJob final : public EdgeJob {
 public:
  DotJob(const Problem& problem, const Options& options, DotKernel kernel)
      : EdgeJob(problem, options, 2 * problem.values.extent(0)), kernel_(kernel) {}

  [[nodiscard]] std::size_t scratch_bytes() const override { return 0; }

  void describe(Explanation& explanation) const override {
    describe_as(explanation, Strategy::split, "dots");
  }

  void run(const Resources& resources, bool checked) const override {
    if (!checked && !problem_.out_is_disposable) check(resources);
    const Ends own = ends();
    DotBlock whole{.out = static_cast<std::byte*>(problem_.out.data),
                   .out_dtype = problem_.out.dtype,
                   .a = rows_of(problem_.values),
                   .b = rows_of(problem_.target),
                   .heads = elements_per_row(problem_.out),
                   .length = problem_.target.shape.back(),
                   .gate = gate_rows()};
    if (Ids(own.sources()).look_sorted()) whole.a.ahead = 0;
    if (Ids(own.targets()).look_sorted()) whole.b.ahead = 0;

    for_each_part([&](std::int64_t part, std::int64_t parts) {
      const Range share = Range{0, problem_.values.extent(0)}.part(part, parts);
      share.for_each_piece(kMostSelected, [&](Range edges) { write_block(whole, own, edges); });
    });
    if (own.refused) refuse_indices(problem_);
    count_elements();
  }

 private:
  void write_block(DotBlock block, const Ends& own, Range edges) const {
    const std::int64_t count = edges.size();
    const std::int64_t row_bytes = block.heads * size_of(block.out_dtype);
    segments::SelectedList a_rows;
    segments::SelectedList b_rows;
    const bool all_land_in_a = list_rows(own.sources(), edges, a_rows.data());
    const bool all_land_in_b = list_rows(own.targets(), edges, b_rows.data());
    std::fill_n(a_rows.begin() + count, kListPadding, 0);
    std::fill_n(b_rows.begin() + count, kListPadding, 0);

    // A skipped edge reads row 0, and then gets its zeros.
    segments::SelectedList skipped;
    std::int64_t skips = 0;
    for (std::int64_t i = 0; !(all_land_in_a && all_land_in_b) && i < count; ++i) {
      if (a_rows[i] != kSkipped && b_rows[i] != kSkipped) continue;
      a_rows[i] = b_rows[i] = 0;
      skipped[skips++] = static_cast<std::uint32_t>(i);
    }
    block.out += edges.begin * row_bytes;
    block.a_rows = a_rows.data();
    block.b_rows = b_rows.data();
    block.count = count;
    if (problem_.gate) block.gate.weights.first += edges.begin * block.gate.weights.unit;
    kernel_(block);
    for (std::int64_t i = 0; i < skips; ++i)
      std::memset(block.out + skipped[i] * row_bytes, 0, static_cast<std::size_t>(row_bytes));
  }

  const DotKernel kernel_;
};

}  // namespace

std::unique_ptr<Job> prepare_dots(const Problem& problem, const Options& options) {
  const MutableView& out = problem.out;
  const std::int64_t heads = elements_per_row(out);
  const bool is_dense = same_layout(out, MutableView(out.data, out.dtype, out.shape));
  const auto& gate = problem.gate;
  const std::int64_t gate_heads = gate ? elements_per_row(gate->weights) : 1;
  if (problem.reduction.exact || !is_dense || (gate && gate->is_reversed) ||
      (gate_heads != 1 && gate_heads != heads) || problem.values.dtype != problem.target.dtype)
    return nullptr;
  const DotKernel kernel =
      kernels_for(isa_of(options.tuning)).messages->dot(problem.values.dtype, gate.has_value());
  return kernel == nullptr ? nullptr : std::make_unique<DotJob>(problem, options, kernel);
}

}  // namespace strew::cpu::messages
