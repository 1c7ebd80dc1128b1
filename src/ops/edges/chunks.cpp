#include "ops/edges/chunks.hpp"

#include <algorithm>
#include <cmath>

#include "base/execution_options.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "ops/edges/operands.hpp"
#include "runtime/passes.hpp"

namespace strew::edges {
namespace {

constexpr Operator kGather{.name = "gather", .direction = Direction::gather};
constexpr Operator kScatter{.name = "scatter", .native = true};
constexpr std::int64_t kSkipped = -1;

// A chunk's stages take memory too, so the chunks grow with the root of the work.
std::int64_t elements_per_chunk(std::int64_t total) {
  constexpr double kElementsPerChunkOfStages = 8192;
  const double balanced = std::sqrt(static_cast<double>(total) * kElementsPerChunkOfStages);
  return std::max(kLeastChunk, static_cast<std::int64_t>(balanced));
}

View zeros(Program& program, const Dims& shape) {
  return program.constant(Scalar(std::uint8_t{0}), shape);
}

}  // namespace

Chunks::Chunks(Program& program, const Request& request, const Problem& problem)
    : program_(program),
      problem_(problem),
      options_(execution_options(request.options)),
      messages_(problem.values.loop_shape()),
      sources_(index_of(request.source_index, problem.values.rows.value().rule)),
      targets_(index_of(request.indices, problem.components[0].rule)),
      can_skip_(problem.values.can_skip() || problem.can_skip()) {
  if (can_skip_) mark_skipped();
}

Chunks::Index Chunks::index_of(const View& entries, const AxisRule& rule) const {
  Index index{entries, options_};
  index.options.negative = rule.negative;
  index.options.bounds = rule.bounds;
  return index;
}

void Chunks::gather(const MutableView& out, const View& table, const Index& index) {
  program_.add({.row = &kGather,
                .out = out,
                .x = table,
                .indices = index.entries,
                .options = index.options,
                .out_is_disposable = true});
}

void Chunks::mark_skipped() {
  const Dims edges{messages_[0]};
  const MutableView targets = program_.temporary(DType::int64, edges);
  targets_.options.fill_value = Scalar(kSkipped);
  gather(targets, counting(program_, problem_.target.shape[0]), targets_);
  const MutableView lands = program_.temporary(DType::uint8, edges);
  gather(lands, program_.constant(Scalar(std::uint8_t{1}), {problem_.values.shape[0]}), sources_);
  fill_where_equal(program_, targets, lands, zeros(program_, edges), Scalar(kSkipped));
  targets_ = {targets, options_};
  targets_.options.negative = Negative::drop;
  targets_.options.bounds = Bounds::drop;
}

Dims Chunks::longest_chunk(Cut cut) const {
  Dims longest = messages_;
  const std::int64_t edges = messages_[0];
  const std::int64_t total = element_count(messages_);
  if (total == 0) return longest;
  if (cut == Cut::edges) {
    longest[0] = std::min(edges, ceil_div(elements_per_chunk(total), total / edges));
    return longest;
  }
  // The weights are that large already.
  std::int64_t room = std::max(elements_per_chunk(total) / edges, problem_.values.heads());
  for (int axis = messages_.size() - 1; axis > 0; --axis) {
    longest[axis] = std::min(room, messages_[axis]);
    room /= longest[axis];
  }
  return longest;
}

void Chunks::for_each(Cut cut, FunctionRef<void()> visit) {
  const Dims longest = longest_chunk(cut);
  Dims counts = longest;
  for (int axis = 0; axis < counts.size(); ++axis)
    counts[axis] = messages_[axis] == 0 ? 1 : ceil_div(messages_[axis], longest[axis]);
  shape_ = longest;
  for (std::int64_t chunk = 0; chunk < element_count(counts); ++chunk) {
    first_ = unravel(chunk, counts);
    for (int axis = 0; axis < counts.size(); ++axis) {
      first_[axis] *= longest[axis];
      shape_[axis] = std::min(longest[axis], messages_[axis] - first_[axis]);
    }
    taken_ = 0;
    visit();
  }
}

View Chunks::cut_from(int first_axis, View whole) const {
  for (int axis = first_axis; axis < whole.rank(); ++axis) {
    if (shape_[axis] == messages_[axis] || whole.shape[axis] == 1) continue;
    whole.data = bytes_of(whole) + first_[axis] * whole.strides[axis];
    whole.shape[axis] = shape_[axis];
    whole.plan = nullptr;
  }
  return whole;
}

// The first chunk is the largest.
MutableView Chunks::temporary(DType dtype, Dims shape) {
  shape[0] = shape_[0];
  if (taken_ == temporaries_.size()) temporaries_.push_back(program_.temporary(dtype, shape));
  MutableView reused = temporaries_[taken_++];
  reused.shape = shape;
  reused.strides = row_major_strides(shape, dtype);
  return reused;
}

MutableView Chunks::rows(const View& table, End end, DType dtype) {
  const Index& index = end == End::source ? sources_ : targets_;
  const MutableView picked = temporary(table.dtype, shape_);
  gather(picked, columns_of(table), {part_of(index.entries), index.options});
  return widened(picked, dtype);
}

MutableView Chunks::widened(const MutableView& rows, DType dtype) {
  if (dtype == rows.dtype) return rows;
  const MutableView wide = temporary(dtype, shape_);
  cast(program_, wide, rows);
  return wide;
}

void Chunks::scale(const MutableView& rows, const View& weights) {
  program_.add(elementwise(rows, rows, part_of(weights), Op::mul, options_));
}

MutableView Chunks::passing(DType dtype) {
  const Gate& gate = problem_.gate.value();
  const MutableView flags = temporary(dtype, shape_);
  program_.add(copy_request(flags, program_.constant(scalar_of(dtype, 0)), options_));
  const DType real = gate.factors.dtype;
  const MutableView messages =
      rows(gate.factors, gate.is_reversed ? End::target : End::source, real);
  scale(messages, gate.weights);
  const auto pass = [&](const View& wanted, Equality equality) {
    fill_where_equal(program_, flags, messages, wanted, scalar_of(dtype, 1), equality);
  };
  const End other = gate.is_reversed ? End::source : End::target;
  pass(gate.extremes ? rows(*gate.extremes, other, real) : messages, Equality::numeric);
  if (gate.extremes && gate.nan_passes)
    pass(program_.constant(nan_of(real), shape_), Equality::identity);
  return flags;
}

void Chunks::zero_unless_passing(const MutableView& terms) {
  if (!problem_.gate) return;
  const MutableView flags = passing(DType::uint8);
  fill_where_equal(program_, terms, flags, zeros(program_, shape_), scalar_of(terms.dtype, 0));
}

void Chunks::zero_skipped(const MutableView& per_edge) {
  if (!can_skip_) return;
  View targets = targets_.entries;
  while (targets.rank() < per_edge.rank()) targets = expand_dims(targets, 1);
  fill_where_equal(program_, per_edge, broadcast_to(targets, per_edge.shape, "the edges"),
                   program_.constant(Scalar(kSkipped), per_edge.shape),
                   scalar_of(per_edge.dtype, 0));
}

void Chunks::fold(const MutableView& out, const View& start, const View& rows, Op op,
                  Options options) {
  options.negative = targets_.options.negative;
  options.bounds = targets_.options.bounds;
  program_.add({.row = &kScatter,
                .out = writable(columns_of(out)),
                .x = columns_of(start),
                .indices = part_of(targets_.entries),
                .updates = rows,
                .op = op,
                .options = options,
                .out_is_disposable = true});
}

}  // namespace strew::edges
