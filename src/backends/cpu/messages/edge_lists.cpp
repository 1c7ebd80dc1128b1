#include "backends/cpu/messages/edge_lists.hpp"

#include <algorithm>

#include "backends/cpu/segments/grouping.hpp"
#include "backends/cpu/strategies/sorted_steps.hpp"

namespace strew::cpu::messages {
namespace {

using segments::Ids;
using segments::IdSource;

const SortedSteps* runs_of_plan(const Problem& problem) {
  return planned_runs(problem, problem.values.extent(0), problem.components[0].index.strides[0]);
}

}  // namespace

bool EdgeLister::is_planned(const Problem& problem) { return runs_of_plan(problem) != nullptr; }

EdgeLister::EdgeLister(const Problem& problem, const Workers& workers, bool moves_weights,
                       Arena arena)
    : problem_(problem),
      workers_(workers),
      targets_(problem.components[0].rule.extent),
      // The cursors of all but the first fit the room that the other lists need anyway.
      chunks_(std::min<std::int64_t>(workers.count(), 1 + problem.values.extent(0) / targets_)),
      moves_weights_(moves_weights) {
  const GatheredUpdates& values = problem.values;
  const std::int64_t entries = values.extent(0) + kListPadding;
  const SortedSteps* plan = runs_of_plan(problem);
  if (plan != nullptr) {
    planned_ = {plan->offsets.data(), nullptr, plan->order.empty() ? nullptr : plan->order.data()};
    const PlannedIndex* partner = problem.plan->partner;
    if (partner != nullptr && partner == values.rows.value().plan)
      pairing_ = static_cast<const Pairing*>(problem.plan->pairing.get());
    if (is_paired()) planned_.sources = pairing_->sources.data();
  }
  const bool makes_runs = plan == nullptr || (!is_paired() && values.can_skip());
  if (makes_runs) {
    offsets_ = arena.take<std::int64_t>(targets_ + 1);
    edges_ = arena.take<std::uint32_t>(entries);
  }
  if (!is_paired()) sources_ = arena.take<std::uint32_t>(entries);
  const std::int64_t weight_bytes = moves_weights ? byte_count(values.scale.value()) : 0;
  if (moves_weights && is_paired() && !pairing_->by_chunk.empty())
    weights_by_chunk_ = arena.take<std::byte>(weight_bytes);
  scratch_bytes_ = arena.used();
  const auto share = [&]<class T>(T*& list, std::int64_t count) {
    Arena rest = arena;
    list = rest.take<T>(count);
    scratch_bytes_ = std::max(scratch_bytes_, rest.used());
  };
  if (plan == nullptr) share(cursors_, chunks_ * targets_);
  if (!makes_runs && planned_.edges == nullptr) return;
  if (!is_paired()) share(given_sources_, entries);
  if (moves_weights) share(weights_, weight_bytes);
}

ListedEdges EdgeLister::list(const Ends& ends) const {
  const EdgeRuns runs = is_paired() ? planned_ : find_runs(ends);
  if (runs.edges == nullptr || !moves_weights_) return {runs};
  const std::int64_t size = size_of(problem_.values.scale.value().dtype);
  const std::int64_t count = runs.offsets[targets_];
  if (weights_by_chunk_ == nullptr) {
    reorder(weights_, problem_.values.scales(), size, runs.edges, count, workers_);
  } else {
    reorder(weights_by_chunk_, problem_.values.scales(), size, pairing_->by_chunk.data(), count,
            workers_);
    reorder(weights_, {weights_by_chunk_, size}, size, pairing_->from_chunks.data(), count,
            workers_);
  }
  return {{runs.offsets, runs.sources}, weights_};
}

EdgeRuns EdgeLister::find_runs(const Ends& ends) const {
  EdgeRuns runs = planned_;
  if (runs.offsets == nullptr) {
    const IdSource targets = ends.targets();
    runs.offsets = offsets_;
    if (!Ids(targets).look_sorted() || !segments::find_runs(targets, workers_, offsets_)) {
      segments::sort_steps(targets, workers_, chunks_, cursors_, offsets_, edges_);
      if (ends.refused) return {};
      runs.edges = edges_;
      std::fill_n(edges_ + offsets_[targets_], kListPadding, 0);
    }
  }
  const std::int64_t count = runs.offsets[targets_];
  const bool all_land =
      list_all_rows(ends.sources(), workers_, runs.edges != nullptr ? given_sources_ : sources_);
  if (ends.refused) return {};
  if (runs.edges != nullptr) reorder(sources_, given_sources_, runs.edges, count, workers_);
  std::fill_n(sources_ + count, kListPadding, 0);
  runs.sources = sources_;
  return all_land ? runs : without_skipped(runs);
}

// Entries only move towards the front, so the lists may be this one's own.
EdgeRuns EdgeLister::without_skipped(const EdgeRuns& runs) const {
  std::int64_t kept = 0;
  for (std::int64_t target = 0, i = 0; target < targets_; ++target) {
    const std::int64_t end = runs.offsets[target + 1];
    offsets_[target] = kept;
    for (; i < end; ++i) {
      const std::uint32_t source = sources_[i];
      edges_[kept] = runs.edges != nullptr ? runs.edges[i] : static_cast<std::uint32_t>(i);
      sources_[kept] = source;
      kept += source != kSkipped ? 1 : 0;
    }
  }
  offsets_[targets_] = kept;
  std::fill_n(sources_ + kept, kListPadding, 0);
  std::fill_n(edges_ + kept, kListPadding, 0);
  return {offsets_, sources_, edges_};
}

}  // namespace strew::cpu::messages
