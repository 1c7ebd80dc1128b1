#include "backends/cpu/messages/job.hpp"

#include <algorithm>

#include "backends/cpu/machine.hpp"
#include "backends/cpu/schedule/budget.hpp"
#include "backends/cpu/tally.hpp"
#include "base/layout.hpp"
#include "strew/names.hpp"

namespace strew::cpu::messages {
namespace {

double nanoseconds_for(std::int64_t rows, std::int64_t row_bytes) {
  return static_cast<double>(rows) * (1 + static_cast<double>(row_bytes) / 32);
}

}  // namespace

std::unique_ptr<Job> prepare(const Problem& problem, const Options& options) {
  const GatheredUpdates& values = problem.values;
  const Strategy forced = options.tuning.strategy;
  if (values.is_empty() || !Ends::fit_lists(problem) ||
      (forced != Strategy::unset && forced != Strategy::runs)) {
    return nullptr;
  }
  bool is_readable = has_contiguous_rows(values) && has_contiguous_rows(problem.target) &&
                     (!values.scale || has_contiguous_rows(*values.scale));
  if (const auto& gate = problem.gate) {
    is_readable = is_readable && gate->extremes && has_contiguous_rows(*gate->extremes) &&
                  has_contiguous_rows(gate->factors) && has_contiguous_rows(gate->weights);
  }
  if (!is_readable) return nullptr;
  if (problem.takes_dots) return prepare_dots(problem, options);
  if (auto job = prepare_singles(problem, options)) return job;
  return prepare_fold(problem, options);
}

EdgeJob::EdgeJob(const Problem& problem, const Options& options, std::int64_t rows_moved)
    : problem_(problem),
      isa_(isa_of(options.tuning)),
      kernels_(kernels_for(isa_)),
      counters_(options.tuning.counters),
      cache_bytes_(core_cache_for(options)),
      shared_cache_bytes_(shared_cache_for(options)),
      width_(elements_per_row(problem.values)),
      workers_(options, nanoseconds_for(rows_moved, width_ * size_of(problem.values.dtype))),
      part_workers_(Workers::for_free_parts(
          options, nanoseconds_for(rows_moved, width_ * size_of(problem.values.dtype)))) {
  part_workers_.start();
}

void EdgeJob::for_each_part(FunctionRef<void(std::int64_t, std::int64_t)> task) const {
  const Workers workers = part_workers_.at_hand();
  const std::int64_t parts = workers.count() == 1 ? 1 : 2 * kPartsPerThread * workers.count();
  workers.run(parts, [&](int /*worker*/, std::int64_t part) { task(part, parts); });
}

IndexErrorCounts EdgeJob::scan_index_errors(void* /*stream*/) const {
  return strew::scan_index_errors(problem_);
}

void EdgeJob::check(const Resources& /*resources*/) const { ends().check(workers_); }

void EdgeJob::describe_as(Explanation& explanation, Strategy strategy,
                          std::string_view kernel) const {
  explanation.backend = "cpu";
  explanation.isa = name_of(isa_);
  explanation.strategy = name_of(strategy);
  explanation.kernel = kernel;
  explanation.threads = part_workers_.count();
  explanation.row_elements = width_;
}

NodeRows EdgeJob::rows_of(const View& table) const {
  const std::int64_t bytes = width_ * size_of(table.dtype);
  const bool is_near = table.shape[0] * std::abs(table.strides[0]) <= cache_bytes_;
  // Narrow rows gain nothing from the whole distance, as a core can await only so many lines.
  const std::int64_t ahead = std::min(kBytesAhead / (bytes + kLineBytes) + 1, kMostPairsAhead / 5);
  return {bytes_of(table), table.strides[0], is_near ? 0 : std::min(ahead, kListPadding)};
}

GateRows EdgeJob::gate_rows() const {
  if (!problem_.gate) return {};
  const Gate& gate = *problem_.gate;
  const NodeRows factors = rows_of(gate.factors);
  const NodeRows extremes = rows_of(gate.extremes.value());
  return {gate.is_reversed ? extremes : factors, gate.is_reversed ? factors : extremes,
          weights_of(gate.weights), gate.nan_passes};
}

void EdgeJob::count_elements() const {
  const std::int64_t elements = problem_.values.extent(0) * width_;
  tally(counters_, &Counters::elements, elements);
  if (width_ >= 4) tally(counters_, &Counters::vector_elements, elements);
}

EdgeWeights weights_of(const View& scale) {
  return {bytes_of(scale), scale.strides[0],
          elements_per_row(scale) > 1 ? size_of(scale.dtype) : 0};
}

}  // namespace strew::cpu::messages
