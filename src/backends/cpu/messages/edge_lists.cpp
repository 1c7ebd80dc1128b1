#include "backends/cpu/messages/edge_lists.hpp"

#include <algorithm>
#include <array>

#include "backends/cpu/machine.hpp"
#include "backends/cpu/segments/grouping.hpp"
#include "backends/cpu/strategies/sorted_steps.hpp"
#include "base/layout.hpp"
#include "spec/index_errors.hpp"
#include "strew/runtime.hpp"

namespace strew::cpu::messages {
namespace {

using segments::Ids;
using segments::IdSource;
using segments::kMostSelected;
using Block = std::array<std::uint32_t, kMostSelected + kListPadding>;

// Calls `visit(edges)` on blocks of at most `kMostSelected`.
template <class Visit>
void for_each_block(const Workers& workers, std::int64_t count, Visit visit) {
  const std::int64_t parts = std::min<std::int64_t>(workers.count(), ceil_div(count, 1 << 14));
  workers.run(parts, [&](int, std::int64_t part) {
    Range{0, count}.part(part, parts).for_each_piece(kMostSelected, visit);
  });
}

// Returns whether none is skipped.
bool list_all_rows(const IdSource& source, const Workers& workers, std::uint32_t* rows) {
  const Ids ids(source);
  std::atomic<bool> all_land = true;
  for_each_block(workers, source.steps, [&](Range edges) {
    Block block;
    if (!list_rows(ids, source.rule.extent, edges, block.data())) all_land = false;
    std::copy_n(block.begin(), edges.size(), rows + edges.begin);
  });
  return all_land;
}

template <class Bits>
void reorder(void* to, const StridedArray from, const std::uint32_t* order, std::int64_t count,
             const Workers& workers) {
  for_each_block(workers, count, [=](Range some) {
    auto* const ordered = static_cast<Bits*>(to);
    const StridedArray entries = from;
    const std::uint32_t* const places = order;
#pragma GCC unroll 8
    for (std::int64_t i = some.begin; i < some.end; ++i)
      ordered[i] = read_as<Bits>(entries[places[i]]);
  });
}

void reorder_rows(std::uint32_t* to, const std::uint32_t* from, const std::uint32_t* order,
                  std::int64_t count, const Workers& workers) {
  reorder<std::uint32_t>(to, {reinterpret_cast<const std::byte*>(from), sizeof(*from)}, order,
                         count, workers);
}

// Single weights are best put in order in a pass of their own: the rows would push them out of the
// cache, and each would then cost a line from memory.
bool has_single_weights(const Problem& problem) {
  const GatheredUpdates& values = problem.values;
  return values.scale && values.heads() == 1 && values.scale->strides[0] != 0 && !problem.gate;
}

const SortedSteps* runs_of_plan(const Problem& problem) {
  return planned_runs(problem, problem.values.extent(0), problem.components[0].index.strides[0]);
}

}  // namespace

bool Ends::fit_lists(const Problem& problem) {
  const auto fits = [](std::int64_t extent) { return extent > 0 && extent < INT32_MAX; };
  return fits(problem.values.extent(0)) && fits(problem.values.shape[0]) &&
         fits(problem.components[0].rule.extent);
}

IdSource Ends::sources() const {
  const GatheredUpdates::Rows& rows = problem.values.rows.value();
  return {bytes_of(rows.index),
          rows.index.strides[0],
          rows.index.shape[0],
          rows.rule,
          kernels,
          counters,
          refused};
}

IdSource Ends::targets() const {
  const Component& own = problem.components[0];
  return {bytes_of(own.index),
          own.index.strides[0],
          problem.values.extent(0),
          own.rule,
          kernels,
          counters,
          refused};
}

void Ends::check(const Workers& workers) const {
  const auto read = [&](const IdSource& source) {
    const Ids ids(source);
    for_each_block(workers, source.steps, [&](Range edges) {
      Block unused;
      list_rows(ids, source.rule.extent, edges, unused.data());
    });
  };
  if (problem.values.can_refuse()) read(sources());
  if (problem.can_refuse()) read(targets());
  if (refused) refuse_indices(problem);
}

bool list_rows(const Ids& ids, std::int64_t extent, Range edges, std::uint32_t* rows) {
  Block list;
  const segments::StepList landed = ids.select(edges, {0, extent}, rows, list.data());
  if (landed.listed == nullptr) return true;
  // From the back, so that no row is overwritten before it has moved.
  std::int64_t next = landed.count - 1;
  for (std::int64_t edge = edges.end - 1; edge >= edges.begin; --edge)
    rows[edge - edges.begin] = next >= 0 && list[next] == edge ? rows[next--] : kSkipped;
  return false;
}

bool EdgeLister::is_planned(const Problem& problem) { return runs_of_plan(problem) != nullptr; }

EdgeLister::EdgeLister(const Problem& problem, const Workers& workers, Arena arena)
    : problem_(problem),
      workers_(workers),
      targets_(problem.components[0].rule.extent),
      // The cursors of all but the first fit the room that the other lists need anyway.
      chunks_(std::min<std::int64_t>(workers.count(), 1 + problem.values.extent(0) / targets_)) {
  const GatheredUpdates& values = problem.values;
  const std::int64_t entries = values.extent(0) + kListPadding;
  const SortedSteps* plan = runs_of_plan(problem);
  if (plan != nullptr) {
    planned_ = {plan->offsets.data(), nullptr, plan->order.empty() ? nullptr : plan->order.data()};
    const PlannedIndex* partner = problem.plan->partner;
    if (partner != nullptr && partner == values.rows.value().plan &&
        !problem.plan->partner_rows.empty()) {
      planned_.sources = problem.plan->partner_rows.data();
    }
  }
  const bool makes_runs = plan == nullptr || (!is_paired() && values.can_skip());
  if (makes_runs) {
    offsets_ = arena.take<std::int64_t>(targets_ + 1);
    edges_ = arena.take<std::uint32_t>(entries);
  }
  if (!is_paired()) sources_ = arena.take<std::uint32_t>(entries);
  scratch_bytes_ = arena.used();
  const auto share = [&]<class T>(T*& list, std::int64_t count) {
    Arena rest = arena;
    list = rest.take<T>(count);
    scratch_bytes_ = std::max(scratch_bytes_, rest.used());
  };
  if (plan == nullptr) share(cursors_, chunks_ * targets_);
  if (!makes_runs && planned_.edges == nullptr) return;
  if (!is_paired()) share(given_sources_, entries);
  if (has_single_weights(problem)) share(weights_, entries * size_of(values.scale.value().dtype));
}

ListedEdges EdgeLister::list(const Ends& ends) const {
  const EdgeRuns runs = is_paired() ? planned_ : find_runs(ends);
  if (runs.edges == nullptr || !has_single_weights(problem_)) return {runs};
  const std::int64_t size = size_of(problem_.values.scale.value().dtype);
  const auto move = size == 8   ? reorder<std::uint64_t>
                    : size == 4 ? reorder<std::uint32_t>
                                : reorder<std::uint16_t>;
  move(weights_, problem_.values.scales(), runs.edges, runs.offsets[targets_], workers_);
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
  if (runs.edges != nullptr) reorder_rows(sources_, given_sources_, runs.edges, count, workers_);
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

// Empty too if one of the rows is skipped, since the runs would then have gaps.
std::vector<std::uint32_t> strew::cpu::SortedSteps::rows_of(const View& index,
                                                            const AxisRule& rule) const {
  if (offsets.empty() || rule.extent == 0 || rule.extent >= INT32_MAX) return {};
  std::atomic<bool> refused = false;
  std::vector<std::uint32_t> rows(index.shape[0] + kListPadding);
  messages::list_all_rows({bytes_of(index), index.strides[0], index.shape[0], rule,
                           kernels_for(active_isa()), nullptr, refused},
                          {}, rows.data());
  if (!order.empty()) {
    const std::vector<std::uint32_t> given = rows;
    messages::reorder_rows(rows.data(), given.data(), order.data(), offsets.back(), {});
  }
  const auto end = rows.begin() + offsets.back();
  std::fill(end, rows.end(), 0);
  if (std::find(rows.begin(), end, messages::kSkipped) != end) return {};
  return rows;
}
