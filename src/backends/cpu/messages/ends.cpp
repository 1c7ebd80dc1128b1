#include "backends/cpu/messages/ends.hpp"

#include <algorithm>

#include "backends/cpu/kernels/messages/kernels.hpp"
#include "backends/cpu/segments/grouping.hpp"
#include "backends/cpu/tally.hpp"
#include "base/layout.hpp"
#include "spec/index_errors.hpp"

namespace strew::cpu::messages {
namespace {

using segments::Ids;
using segments::IdSource;
using segments::kMostSelected;
using segments::SelectedList;

// Calls `visit(edges)` on blocks of at most `kMostSelected`.
template <class Visit>
void for_each_block(const Workers& workers, std::int64_t count, Visit visit) {
  const std::int64_t parts = std::min<std::int64_t>(workers.count(), ceil_div(count, 1 << 14));
  workers.run(parts, [&](int, std::int64_t part) {
    Range{0, count}.part(part, parts).for_each_piece(kMostSelected, visit);
  });
}

template <class Bits>
void reorder_as(void* to, const StridedArray from, const std::uint32_t* order, std::int64_t count,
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
  if (problem.values.can_refuse()) segments::check_ids(sources(), workers);
  if (problem.can_refuse()) segments::check_ids(targets(), workers);
  if (refused) refuse_indices(problem);
}

bool list_rows(const IdSource& index, Range edges, std::uint32_t* rows) {
  const Ids ids(index);
  const std::int64_t extent = index.rule.extent;
  if (ids.is_plain() && index.kernels.messages->plain_rows[ids.kernel()](rows, ids.span(edges).data,
                                                                         edges.size(), extent)) {
    tally(index.counters, &Counters::steps_resolved, edges.size());
    return true;
  }
  SelectedList slots;
  SelectedList list;
  const segments::StepList landed = ids.select(edges, {0, extent}, slots.data(), list.data());
  std::fill_n(rows, edges.size(), kSkipped);
  for (std::int64_t i = 0; i < landed.count; ++i)
    rows[landed.listed != nullptr ? list[i] - edges.begin : i] = slots[i];
  return landed.count == edges.size();
}

bool list_all_rows(const IdSource& index, const Workers& workers, std::uint32_t* rows) {
  std::atomic<bool> all_land = true;
  for_each_block(workers, index.steps, [&](Range edges) {
    if (!list_rows(index, edges, rows + edges.begin)) all_land = false;
  });
  return all_land;
}

void reorder(void* to, StridedArray from, std::int64_t size, const std::uint32_t* order,
             std::int64_t count, const Workers& workers) {
  const auto move = size == 8   ? reorder_as<std::uint64_t>
                    : size == 4 ? reorder_as<std::uint32_t>
                                : reorder_as<std::uint16_t>;
  move(to, from, order, count, workers);
}

}  // namespace strew::cpu::messages
