#include "ops/edges/chunks.hpp"

#include <algorithm>
#include <cmath>

#include "base/execution_options.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "lowering/lower.hpp"
#include "runtime/passes.hpp"

namespace strew::edges {
namespace {

// Only a dot product can meet an index that no earlier call has checked, so errors have its words.
constexpr std::string_view kAdvice = "pass bounds=\"drop\" to skip such edges";
constexpr Operator kAtSources{.name = "gather",
                              .direction = Direction::gather,
                              .advice = kAdvice,
                              .target_name = "a",
                              .indices_name = "a_index"};
constexpr Operator kAtTargets{.name = "gather",
                              .direction = Direction::gather,
                              .advice = kAdvice,
                              .target_name = "b",
                              .indices_name = "b_index"};
constexpr Operator kIntoTargets{.name = "scatter", .op = Op::add};

// A chunk's stages take memory too, so the chunks grow with the root of the work.
std::int64_t elements_per_chunk(std::int64_t total) {
  constexpr double kElementsPerChunkOfStages = 8192;
  const double balanced = std::sqrt(static_cast<double>(total) * kElementsPerChunkOfStages);
  return std::max<std::int64_t>(1 << 16, static_cast<std::int64_t>(balanced));
}

View along_rows(View per_edge, const Dims& shape) {
  while (per_edge.rank() < shape.size()) per_edge = expand_dims(per_edge, 1);
  return broadcast_to(per_edge, shape, "the edges");
}

}  // namespace

Chunks::Chunks(Program& program, const Request& validated, const Problem& problem)
    : program_(program),
      problem_(problem),
      options_(execution_options(validated.options)),
      messages_(problem.values.loop_shape()),
      sources_(check(kAtSources, validated.source_index, problem.values.shape[0],
                     lowering::options_for_sources(validated))),
      targets_(check(kAtTargets, validated.indices, problem.target.shape[0], validated.options)) {}

Chunks::Index Chunks::check(const Operator& gather, const View& index, std::int64_t extent,
                            Options options) {
  Index checked{index, options_, {}};
  checked.options.negative = options.negative;
  checked.options.bounds = options.bounds;
  const MutableView lands = program_.temporary(DType::uint8, index.shape);
  program_.add({.row = &gather,
                .out = lands,
                .x = program_.constant(Scalar(std::uint8_t{1}), {extent}),
                .indices = index,
                .options = checked.options});
  checked.lands = lands;
  return checked;
}

void Chunks::for_each(FunctionRef<void()> visit, bool at_once) {
  const std::int64_t edges = messages_[0];
  const std::int64_t total = element_count(messages_);
  const std::int64_t longest =
      at_once || total == 0 ? edges : ceil_div(elements_per_chunk(total), total / edges);
  for (first_ = 0; first_ < edges; first_ += longest) {
    length_ = std::min(longest, edges - first_);
    taken_ = 0;
    visit();
  }
}

View Chunks::part_of(View whole) const {
  whole.data = bytes_of(whole) + first_ * whole.strides[0];
  whole.shape[0] = length_;
  whole.plan = nullptr;
  return whole;
}

// The first chunk is the longest.
MutableView Chunks::temporary(DType dtype, Dims shape) {
  shape[0] = length_;
  if (taken_ == temporaries_.size()) temporaries_.push_back(program_.temporary(dtype, shape));
  MutableView reused = temporaries_[taken_++];
  reused.shape = shape;
  return reused;
}

MutableView Chunks::rows(const View& table, End end, DType dtype) {
  const Index& index = end == End::source ? sources_ : targets_;
  const MutableView picked = temporary(table.dtype, table.shape);
  program_.add({.row = &kAtSources,
                .out = picked,
                .x = table,
                .indices = part_of(index.entries),
                .options = index.options,
                .out_is_disposable = true});
  if (dtype == table.dtype) return picked;
  const MutableView wide = temporary(dtype, table.shape);
  cast(program_, wide, picked);
  return wide;
}

void Chunks::scale(const MutableView& rows, const View& weights) {
  program_.add(elementwise(rows, rows, part_of(weights), Op::mul, options_));
}

void Chunks::mark_passing(const MutableView& flags, const Gate& gate) {
  const DType dtype = gate.factors.dtype;
  const Scalar one = scalar_of(flags.dtype, 1);
  const MutableView messages =
      rows(gate.factors, gate.is_reversed ? End::target : End::source, dtype);
  scale(messages, gate.weights);
  if (!gate.extremes) return fill_where_equal(program_, flags, messages, messages, one);
  fill_where_equal(program_, flags, messages,
                   rows(*gate.extremes, gate.is_reversed ? End::source : End::target, dtype), one);
  if (!gate.nan_passes) return;
  fill_where_equal(program_, flags, messages, program_.constant(nan_of(dtype), flags.shape), one,
                   Equality::identity);
}

MutableView Chunks::flags(DType dtype) {
  const MutableView flags = temporary(dtype, messages_);
  const View start = program_.constant(scalar_of(dtype, problem_.gate ? 0 : 1));
  program_.add(copy_request(flags, start, options_));
  if (problem_.gate) mark_passing(flags, *problem_.gate);
  const auto drop_skipped = [&](const Index& index) {
    fill_where_equal(program_, flags, along_rows(part_of(index.lands), flags.shape),
                     program_.constant(Scalar(std::uint8_t{0}), flags.shape), scalar_of(dtype, 0));
  };
  if (problem_.values.can_skip()) drop_skipped(sources_);
  if (problem_.can_skip()) drop_skipped(targets_);
  return flags;
}

void Chunks::zero_unless_flagged(const MutableView& terms) {
  if (!problem_.gate && !problem_.values.can_skip() && !problem_.can_skip()) return;
  const MutableView marks = flags(DType::uint8);
  fill_where_equal(program_, terms, marks, program_.constant(Scalar(std::uint8_t{0}), terms.shape),
                   scalar_of(terms.dtype, 0));
}

void Chunks::add_to(const MutableView& table, const View& rows, Accumulator accumulator) {
  Request adding{.row = &kIntoTargets,
                 .out = table,
                 .x = table,
                 .indices = part_of(targets_.entries),
                 .updates = rows,
                 .options = targets_.options,
                 .out_is_disposable = true};
  adding.options.accumulator = accumulator;
  program_.add(adding);
}

}  // namespace strew::edges
