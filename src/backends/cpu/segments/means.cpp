#include "backends/cpu/segments/means.hpp"

#include "backends/cpu/tally.hpp"

namespace strew::cpu::segments {

bool is_mean_of_rows(const Layout& layout, const Recipe& recipe) {
  const Output& output = layout.outputs[0];
  const Reduction& reduction = output.reduction;
  if (layout.outputs.size() > 1 || output.kind != Statistic::Kind::fold ||
      reduction.op != Op::mean || reduction.self_count != 0 || reduction.mean.narrows_sum) {
    return false;
  }
  const Table& sums = recipe.tables[recipe.ingredients[0].main];
  const auto has_float_rows = [](const Operand& operand) {
    return operand.dtype == DType::float32 && operand.stride == sizeof(float);
  };
  return sums.state == DType::float64 && !sums.skips_nan && sums.start == nullptr &&
         has_float_rows(layout.data) && has_float_rows(output.out) && output.old.unit == 0 &&
         output.old.stride == 0;
}

void write_means(const Batch& batch) {
  const Context& context = batch.context;
  const Output& output = context.layout.outputs[0];
  const Matrix data = batch.matrix(context.layout.data);
  const Matrix out = batch.matrix(output.out).from_row(batch.segments.begin);
  const Runs runs{batch.groups->offsets + batch.segments.begin, batch.segments.size(), 0};
  const std::int64_t steps = runs.offsets[runs.count] - runs.offsets[0];
  context.kernels().mean_rows(
      {out.first, out.unit, read_as<std::uint32_t>(batch.matrix(output.old).first),
       batch.buffers.widened},
      runs,
      {data.first, data.unit, batch.groups->order, steps, batch.width(), !context.data_is_near});
  tally(context.counters, &Counters::elements, steps * batch.width());
  tally(context.counters, &Counters::vector_elements, steps * batch.width());
}

}  // namespace strew::cpu::segments
