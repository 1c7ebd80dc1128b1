#include "backends/cpu/segments/normalize.hpp"

#include "backends/cpu/segments/ids.hpp"

namespace strew::cpu::segments {

using Kind = Statistic::Kind;

void normalize(const Context& context, const Buffers& buffers, const Window& window, Range steps) {
  const Layout& layout = context.layout;
  const SegmentKernels& kernels = context.kernels();
  const Output& output = layout.outputs[0];
  const Matrix data = layout.matrix(layout.data, window);
  const Matrix out = layout.matrix(output.out, window);
  const Matrix shifts = layout.matrix(output.shifts, window);
  const Matrix sums = layout.matrix(output.sums, window);
  const std::int64_t width = window.columns.size();
  const DType rounded = shifts.dtype;
  // Floats of 16 bits have no maps of their own, and go by way of doubles.
  const bool is_narrow = size_of(rounded) < 4;
  const bool is_cold = !context.entries_are_near;
  const Ids ids(context.ids());

  // Returns the results of the steps that land, in the type of `out`.
  const auto results = [&](std::byte* room, StepList landed, const std::uint32_t* listed) {
    const StepList slots{listed, 0, landed.count};
    const std::int64_t count = landed.count * width;
    const auto as = [&](DType to, std::byte* buffer, const std::byte* from, DType type) {
      return buffers.convert(buffer, to, from, type, count);
    };
    const auto look_up = [&](LookupMap map, const std::byte* from, const Matrix& table) {
      map(room, from, buffers.entries(buffers.centers, table, slots, width, is_cold));
      return room;
    };
    const auto combine = [&](BinaryMap map, const std::byte* from, DType type,
                             const Matrix& table) {
      const std::byte* entries = buffers.read(buffers.centers, table, slots, width, is_cold);
      map(buffers.widened, as(DType::float64, buffers.widened, from, type),
          as(DType::float64, buffers.spare, entries, table.dtype), count);
      return buffers.widened;
    };
    const std::byte* values = buffers.read(buffers.packed, data, landed, width);
    if (output.kind == Kind::log_softmax) {
      values = as(rounded, buffers.terms, combine(kernels.subtract, values, data.dtype, shifts),
                  DType::float64);
      return as(out.dtype, buffers.terms, combine(kernels.subtract, values, rounded, sums),
                DType::float64);
    }
    if (output.kind != Kind::quotients && is_narrow) {
      values = as(rounded, buffers.terms, combine(kernels.subtract, values, data.dtype, shifts),
                  DType::float64);
      kernels.power[1](
          buffers.widened, as(DType::float64, buffers.widened, values, rounded),
          Buffers::one_row(buffers.fill(buffers.spare, 0, DType::float64, count), count));
      values = as(rounded, room, buffers.widened, DType::float64);
    } else if (output.kind != Kind::quotients) {
      values = look_up(kernels.power[by_word(rounded)],
                       as(rounded, buffers.converted, values, data.dtype), shifts);
    }
    if (output.kind == Kind::powers) return values;
    if (out.dtype != rounded || is_narrow)
      return as(out.dtype, buffers.terms, combine(kernels.divide, values, rounded, sums),
                DType::float64);
    return static_cast<const std::byte*>(
        look_up(kernels.quotient[by_word(rounded)][by_word(sums.dtype)], values, sums));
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
      const bool is_direct = all.listed == nullptr && out.dtype == rounded && out.is_dense(width);
      const std::byte* values = results(is_direct ? out.from_row(some.begin).first : buffers.terms,
                                        all.part(rows), buffers.slots + rows.begin);
      if (rows.size() < some.size()) {
        buffers.write(out, consecutive(some), width,
                      buffers.read(buffers.spare, fill, consecutive(some), width));
      }
      buffers.write(out, all.part(rows), width, values);
    });
  });
}

}  // namespace strew::cpu::segments
