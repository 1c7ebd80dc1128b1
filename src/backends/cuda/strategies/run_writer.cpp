#include "backends/cuda/strategies/run_writer.hpp"

#include "backends/cuda/pipeline/geometry.hpp"
#include "base/layout.hpp"

namespace strew::cuda {
namespace {

// A type with arithmetic that has the same size.
DType carrier_of(DType opaque) {
  for (const DType type : {DType::uint8, DType::uint16, DType::uint32, DType::uint64}) {
    if (size_of(type) == size_of(opaque)) return type;
  }
  return DType::complex128;
}

// A gathered update may be scaled, so it cannot be copied. But any fold of one update, without the
// old value, gives that update.
Reduction fold_of_one(DType element) {
  return {.op = Op::mul,
          .element = kOpaque.contains(element) ? carrier_of(element) : element,
          .include_self = false};
}

}  // namespace

RunWriter::RunWriter(const Problem& problem, const LoopNest& nest, Payload payload, bool carries)
    : problem_(problem),
      nest_(nest),
      payload_(payload),
      is_listed_(!problem.values.is_plain() || carries),
      is_plain_(has_aligned_elements(problem, nest) && (is_listed_ || payload != Payload::slot)),
      reduction_(is_set() && is_listed_ ? fold_of_one(nest.reduction.element) : nest.reduction) {}

std::string_view RunWriter::kernel() const { return is_set() ? "last_writer" : "accumulate"; }

std::int64_t RunWriter::weight_bytes() const {
  return problem_.values.scale ? size_of(reduction_.element) : 0;
}

std::int64_t RunWriter::step_bytes() const {
  return is_listed_ ? std::int64_t{sizeof(std::int64_t)} + weight_bytes() : 0;
}

Sources RunWriter::carve(Arena& arena, std::int64_t steps) const {
  if (!is_listed_) return {};
  return {arena.take<std::int64_t>(steps),
          weight_bytes() > 0 ? arena.take<std::byte>(steps * weight_bytes()) : nullptr};
}

std::uint32_t RunWriter::long_run(std::int64_t steps, std::int64_t longest,
                                  const Limits& limits) const {
  const std::int64_t window_bytes = window_elements(nest_) * size_of(reduction_.element);
  return is_plain_ && !is_set() ? limits.long_run_among(steps, longest, window_bytes) : kNoLongRuns;
}

Window RunWriter::window() const {
  if (copies()) return window_to_copy(problem_, nest_);
  const bool wide =
      is_plain_ && has_wide_lanes(reduction_) && row_alignment(problem_, nest_) == kWidestLane;
  return window_of(problem_, nest_, wide ? kWidestLane : size_of(reduction_.element));
}

void RunWriter::list(const Runs& runs, const Sources& sources, cudaStream_t stream) const {
  Steps rows{};
  if (!problem_.values.is_plain()) {
    rows = tuples_of(row_gather(problem_));
    rows.components[0].dst_row_stride = value_row_bytes(problem_, nest_);
  }
  const Weights weights{problem_.values.scales(), static_cast<unsigned>(weight_bytes())};
  list_sources(runs, rows, nest_.edges(), weights, sources, stream);
}

void RunWriter::write(const Runs& runs, Window window, const Sources& sources, const Carry& carry,
                      Queue queue) const {
  if (copies()) {
    const Selection last{
        .kind = Selection::Kind::runs, .count = Divisor(runs.most_runs), .runs = runs};
    move_rows({}, window, last, {}, nullptr, queue);
    return;
  }
  if (payload_ == Payload::value) {
    window.values = reinterpret_cast<std::byte*>(runs.sorted.payloads);
    window.src_row_unit = sizeof(std::uint32_t);
  }
  if (is_listed_) list(runs, sources, queue.stream);
  fold_runs(runs, window,
            {reduction_, payload_ == Payload::value, is_plain_, sources, is_set(), carry}, queue);
  if (carry.running != nullptr) tally_runs(runs, carry, queue);
}

}  // namespace strew::cuda
