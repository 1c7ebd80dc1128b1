#include "backends/cpu/segments/normalize.hpp"

#include "backends/cpu/segments/ids.hpp"

namespace strew::cpu::segments {

void normalize(const Context& context, const Buffers& buffers, const Window& window, Range steps) {
  const Layout& layout = context.layout;
  const SegmentKernels& kernels = context.kernels;
  const Output& output = layout.outputs[0];
  const Matrix data = layout.matrix(layout.data, window);
  const Matrix out = layout.matrix(output.out, window);
  const Matrix shifts = layout.matrix(output.shifts, window);
  const Matrix sums = layout.matrix(output.sums, window);
  const std::int64_t width = window.columns.size();
  const DType rounded = shifts.dtype;
  const Ids ids(context);

  // Returns the results of the steps that land, in the type of `out`.
  const auto results = [&](StepList landed, const std::uint32_t* listed) {
    const StepList slots{listed, 0, landed.count};
    const std::int64_t count = landed.count * width;
    const auto as_doubles = [&](std::byte* buffer, const std::byte* from, DType type) {
      return buffers.convert(buffer, DType::float64, from, type, count);
    };
    const std::byte* values = buffers.read(buffers.packed, data, landed, width);
    const std::byte* shift = buffers.read(buffers.centers, shifts, slots, width, true);
    if (output.kind == Statistic::Kind::softmax) {
      values = buffers.convert(buffers.converted, rounded, values, data.dtype, count);
      kernels.power[by_word(rounded)](buffers.terms, values, shift, count);
      values = buffers.terms;
    } else {
      kernels.subtract(buffers.converted, as_doubles(buffers.converted, values, data.dtype),
                       as_doubles(buffers.widened, shift, rounded), count);
      values = buffers.convert(buffers.terms, rounded, buffers.converted, DType::float64, count);
    }
    const std::byte* sum = buffers.read(buffers.centers, sums, slots, width, true);
    (output.kind == Statistic::Kind::softmax ? kernels.divide : kernels.subtract)(
        buffers.widened, as_doubles(buffers.widened, values, rounded),
        as_doubles(buffers.spare, sum, sums.dtype), count);
    return buffers.convert(buffers.terms, out.dtype, buffers.widened, DType::float64, count);
  };

  const Matrix fill = layout.matrix(output.old, window);
  const std::int64_t length = std::min(rows_per_block(width), kMostSelected);
  steps.for_each_piece(kMostSelected, [&](Range selected) {
    const StepList all = ids.select(selected, {0, layout.segments}, buffers.slots, buffers.steps);
    std::int64_t taken = 0;
    selected.for_each_piece(length, [&](Range some) {
      Range rows{taken, taken + (all.listed == nullptr ? some.size() : 0)};
      while (all.listed != nullptr && rows.end < all.count && all.listed[rows.end] < some.end)
        ++rows.end;
      taken = rows.end;
      const std::byte* values = results(all.part(rows), buffers.slots + rows.begin);
      if (rows.size() < some.size()) {
        Buffers::write(out, consecutive(some), width,
                       buffers.read(buffers.spare, fill, consecutive(some), width));
      }
      Buffers::write(out, all.part(rows), width, values);
    });
  });
}

}  // namespace strew::cpu::segments
