// Divides the segments, the steps or the tables among the threads. Each thread that writes has
// seen every id, or comes after others that have.

#include "backends/cpu/segments/methods.hpp"

#include <algorithm>

#include "backends/cpu/segments/fold_steps.hpp"
#include "backends/cpu/segments/grouping.hpp"
#include "backends/cpu/segments/ids.hpp"
#include "backends/cpu/segments/means.hpp"
#include "backends/cpu/segments/normalize.hpp"
#include "backends/cpu/segments/tables.hpp"
#include "backends/cpu/strategies/sorted_steps.hpp"
#include "base/float_mode.hpp"

namespace strew::cpu::segments {
namespace {

// Equal pieces of scratch, each of which `carve` takes from an arena.
class Pieces {
 public:
  Pieces() = default;
  template <class Carve>
  Pieces(Arena& arena, std::int64_t count, Carve carve) {
    Arena one;
    carve(one);
    bytes_ = static_cast<std::int64_t>(one.used());
    first_ = arena.take<std::byte>(count * bytes_);
  }
  Arena operator[](std::int64_t piece) const { return Arena(first_ + piece * bytes_); }

 private:
  std::byte* first_ = nullptr;
  std::int64_t bytes_ = 0;
};

class Run {
 public:
  // The ids are either sorted or not, so the two ways share their scratch.
  Run(const Context& context, const Schedule& schedule, const Workers& workers, Arena arena)
      : context_(context), layout_(context.layout), schedule_(schedule), workers_(workers) {
    const auto states = [&](std::int64_t slots, std::int64_t owners) {
      return [&, slots, owners](Arena& one) {
        States(one, context.recipe, slots, schedule.columns, owners);
      };
    };
    buffers_ = {arena, workers_.count(),
                [&](Arena& one) { Buffers(one, layout_, context.kernels()); }};
    Arena by_id = arena;
    cuts_ = by_id.take<std::int64_t>(workers_.count() + 1);
    tables_ = {by_id, schedule.copies, states(schedule.pass_slots, schedule.owners)};
    if (schedule.has_runs() || schedule.looks_for_runs) {
      batches_ = {arena, workers_.count(), states(schedule.batch_slots, 1)};
      if (schedule.method != Method::planned)
        offsets_ = arena.take<std::int64_t>(layout_.segments + 1);
    }
    if (schedule.method == Method::sort) {
      cursors_ = arena.take<std::uint32_t>(schedule.chunks * layout_.segments);
      order_ = arena.take<std::uint32_t>(layout_.steps + kListPadding);
    }
    bytes_ = std::max(arena.used(), by_id.used());
  }

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  void run() const {
    const Order order = schedule_.guess_order(Ids(context_.ids()));
    if (order == Order::long_runs && find_runs(context_.ids(), workers_, offsets_))
      return reduce_runs({offsets_});
    if (order == Order::short_runs && are_sorted(context_.ids(), workers_))
      return reduce_stretches();
    switch (schedule_.method) {
      case Method::offsets:
        copy_offsets(context_.problem.offsets.value(), layout_.steps, offsets_);
        return reduce_runs({offsets_});
      case Method::planned: {
        const SortedSteps& plan = *planned_runs(context_.problem, layout_.steps, layout_.id_stride);
        return reduce_runs({plan.offsets.data(), plan.order.empty() ? nullptr : plan.order.data()});
      }
      case Method::sort:
        sort_steps(context_.ids(), workers_, schedule_.chunks, cursors_, offsets_, order_);
        if (!context_.refused) reduce_runs({offsets_, order_});
        return;
      case Method::windows:
        return workers_.run(schedule_.windows, [&](int worker, std::int64_t window) {
          for_each_pass([&](Range pass) { reduce_by_id(worker, window, pass, pass, worker); });
        });
      case Method::by_step:
        return write_steps();
      default:
        for (std::int64_t window = 0; window < schedule_.windows && !context_.refused; ++window) {
          if (schedule_.method == Method::shares) reduce_in_shares(window);
          if (schedule_.method == Method::scan)
            for_each_pass([&](Range pass) { scan(window, pass); });
        }
    }
  }

 private:
  [[nodiscard]] Buffers buffers(int worker) const {
    Arena arena = buffers_[worker];
    return {arena, layout_, context_.kernels()};
  }

  [[nodiscard]] States states(Arena arena, std::int64_t slots, const Window& window,
                              std::int64_t owners = 1) const {
    return {arena, context_.recipe, slots, window.columns.size(), owners};
  }

  [[nodiscard]] Batch batch_by_id(const Buffers& own, std::int64_t number, Range pass,
                                  Range segments, std::int64_t copy, std::int64_t owner = 0) const {
    const Window window = schedule_.window(layout_, number);
    const States all = states(tables_[copy], schedule_.pass_slots, window, schedule_.owners);
    return {context_,
            own,
            window,
            segments,
            all.from_slot(segments.begin - pass.begin, owner),
            nullptr,
            schedule_.is_cold};
  }

  [[nodiscard]] Range all_steps() const { return {0, layout_.steps}; }

  // A sum of the result's own type can run in the output, once no refusal need leave that as it
  // was.
  [[nodiscard]] Batch in_output(Batch batch) const {
    const Output& output = layout_.outputs[0];
    // A table of its own is aligned, which many terms for each segment repay.
    const bool saves_time =
        batch.is_cold || (batch.width() > 1 && layout_.steps < 8 * layout_.segments);
    const bool may_write = batch.groups != nullptr || batch.stretch.has_value() ||
                           (saves_time && context_.problem.out_is_disposable);
    if (!may_write || !context_.problem.statistics.empty() || output.reduction.op != Op::add)
      return batch;
    const int main = context_.recipe.ingredients[0].main;
    const Matrix out = batch.matrix(output.out);
    if (batch.table(main).state == out.dtype && out.is_dense(batch.width()) &&
        batch.matrix(output.old).is_constant()) {
      batch.states.move(main, out.from_row(batch.segments.begin).first);
    }
    return batch;
  }

  // How many parts each window needs for the threads to have enough.
  [[nodiscard]] std::int64_t parts_per_window() const {
    const std::int64_t threads = workers_.count();
    return threads == 1 ? 1 : ceil_div(kPartsPerThread * threads, schedule_.windows);
  }

  template <class Visit>
  void for_each_pass(Visit visit) const {
    Range{0, layout_.segments}.for_each_piece(schedule_.pass_slots, [&](Range pass) {
      if (!context_.refused) visit(pass);
    });
  }

  void reduce_by_id(int worker, std::int64_t window, Range pass, Range segments, std::int64_t copy,
                    std::int64_t owner = 0) const {
    const Buffers own = buffers(worker);
    if (!segments.empty()) reduce(in_output(batch_by_id(own, window, pass, segments, copy, owner)));
  }

  void scan(std::int64_t window, Range pass) const {
    const std::int64_t parts = std::min(schedule_.owners, pass.size());
    Ids(context_.ids()).choose_cuts(pass, schedule_.columns, {cuts_, cuts_ + parts + 1});
    workers_.run(parts, [&](int worker, std::int64_t part) {
      reduce_by_id(worker, window, pass, {cuts_[part], cuts_[part + 1]}, 0, part);
    });
  }

  // A table whose order matters goes to one thread. The others are filled together, in a copy for
  // each stretch of the steps.
  void fill_in_shares(std::int64_t window, const TableList& tables) const {
    const Range all{0, layout_.segments};
    TableList ordered;
    TableList free;
    for (const int table : tables)
      (context_.recipe.tables[table].is_ordered() ? ordered : free).push_back(table);
    const std::int64_t stretches =
        free.empty() ? 0 : std::max(workers_.count() - ordered.size(), 1);
    workers_.run(ordered.size() + stretches, [&](int worker, std::int64_t part) {
      const Buffers own = buffers(worker);
      const std::int64_t stretch = part - ordered.size();
      const std::int64_t copy = std::max<std::int64_t>(stretch, 0);
      Batch batch = batch_by_id(own, window, all, all, copy);
      const TableList some = stretch < 0 ? TableList{ordered[static_cast<int>(part)]} : free;
      for (const int table : some) {
        start_table(batch, table, copy == 0);
        const int center = batch.table(table).center;
        if (center != kNoTable)
          batch.states.move(center, batch_by_id(own, window, all, all, 0).states.at(center));
      }
      fold_steps(batch, some, stretch < 0 ? all_steps() : all_steps().part(stretch, stretches));
    });
    if (stretches < 2) return;
    workers_.run(workers_.count(), [&](int worker, std::int64_t part) {
      const Buffers own = buffers(worker);
      const Range slots = all.part(part, workers_.count());
      const Batch total = batch_by_id(own, window, all, slots, 0);
      for (std::int64_t copy = 1; copy < stretches && !slots.empty(); ++copy) {
        const States other = batch_by_id(own, window, all, slots, copy).states;
        for (const int table : free) merge_table(total, other, table);
      }
    });
  }

  void reduce_in_shares(std::int64_t window) const {
    // The calling thread does the arithmetic between the tasks, and after them.
    const DefaultFloatMode mode;
    const Range all{0, layout_.segments};
    const Buffers own = buffers(0);
    reduce(batch_by_id(own, window, all, all, 0),
           [&](const TableList& tables) { fill_in_shares(window, tables); });
  }

  // Calls `visit(batch)` on each task's share of the segments. Its tables hold only `batch_slots`.
  template <class Offsets, class Visit>
  void for_each_share(Offsets offsets, Visit visit) const {
    std::int64_t parts = parts_per_window();
    // Long runs of single elements go faster side by side than in parts of their own.
    if (schedule_.columns == 1)
      parts = std::clamp(layout_.segments / (2 * kChainsAtOnce), ceil_div(parts, kPartsPerThread),
                         parts);
    workers_.run(schedule_.windows * parts, [&](int worker, std::int64_t task) {
      const Window window = schedule_.window(layout_, task / parts);
      const Range share = segments_of_part(offsets, layout_.segments, task % parts, parts);
      const Buffers own = buffers(worker);
      visit(Batch{context_, own, window, share,
                  states(batches_[worker], schedule_.batch_slots, window)});
    });
  }

  void reduce_runs(const Groups& groups) const {
    const std::int64_t* offsets = groups.offsets;
    for_each_share(offsets, [&](Batch batch) {
      batch.groups = &groups;
      if (schedule_.writes_means && batch.width() > 1) return write_means(batch);
      const Range share = batch.segments;
      for (std::int64_t next = share.begin; next < share.end; next = batch.segments.end) {
        const std::int64_t* first = offsets + next;
        const std::int64_t* most = offsets + std::min(share.end, next + schedule_.batch_slots);
        batch.segments = {
            next, std::lower_bound(first + 1, most, *first + schedule_.batch_steps) - offsets};
        reduce(in_output(batch));
      }
    });
  }

  // Sorted ids give each batch a stretch of the steps, which it takes by id.
  void reduce_stretches() const {
    const Ids ids(context_.ids());
    const auto start_of = [&](std::int64_t segment) { return ids.start_of(segment); };
    for_each_share(start_of, [&](Batch batch) {
      const Range share = batch.segments;
      Range steps{0, ids.start_of(share.begin)};
      share.for_each_piece(schedule_.batch_slots, [&](Range some) {
        steps = {steps.end, ids.start_of(some.end, steps.end)};
        batch.segments = some;
        batch.stretch = steps;
        reduce(in_output(batch));
      });
    });
  }

  void write_steps() const {
    const std::int64_t parts = parts_per_window();
    workers_.run(schedule_.windows * parts, [&](int worker, std::int64_t task) {
      normalize(context_, buffers(worker), schedule_.window(layout_, task / parts),
                all_steps().part(task % parts, parts));
    });
  }

  const Context& context_;
  const Layout& layout_;
  const Schedule& schedule_;
  const Workers& workers_;
  Pieces buffers_;
  Pieces tables_;
  Pieces batches_;
  std::int64_t* cuts_ = nullptr;
  std::int64_t* offsets_ = nullptr;
  std::uint32_t* cursors_ = nullptr;
  std::uint32_t* order_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace

std::size_t scratch_bytes(const Context& context, const Schedule& schedule) {
  return Run(context, schedule, schedule.workers, {}).bytes();
}

void run_method(const Context& context, const Schedule& schedule, std::byte* scratch) {
  Run(context, schedule, schedule.workers.at_hand(), Arena(scratch)).run();
}

}  // namespace strew::cpu::segments
