#include "backends/cpu/pipeline/values.hpp"

#include "backends/cpu/pipeline/steps.hpp"

// The one place where the CPU turns steps into the addresses and factors of `GatheredUpdates`.
// Picked rows are looked up a block at a time, and their products are stored only where no kernel
// can scale as it folds.

namespace strew::cpu {
namespace {

template <class Visit>
void with_bits(std::int64_t size, Visit visit) {
  if (size == 8) return visit(std::uint64_t{});
  if (size == 4) return visit(std::uint32_t{});
  return size == 2 ? visit(std::uint16_t{}) : visit(std::uint8_t{});
}

bool has_run_kernel(const RunContext& context) {
  return context.schedule.contiguous_rows && context.fold.fold_runs != nullptr;
}

void apply_rows(const RunContext& context, const Pairs& pairs, const Rows& to, const Rows& from,
                std::int64_t width) {
  const bool in_registers = has_run_kernel(context) && has_runs(context.schedule.strategy);
  transfer_rows(context, in_registers ? context.fold.fold_runs : context.fold.apply, pairs, to,
                from, width);
}

// Writes the rows of some steps. False if any of them needs a policy, and is then negative.
bool resolve_plain_rows(const RunContext& context, const RowIndex& index, Range steps,
                        std::int64_t* rows) {
  const AxisRule& rule = index.rule;
  const std::int64_t wrap = rule.negative == Negative::from_end ? rule.extent : 0;
  const IndexSpan entries{
      index.entries[steps.begin], index.entries.stride, rule.dtype, wrap, rule.extent - 1, 1};
  return !context.kernels.resolve(rows, steps.size(), {0, 0}, &entries, 1);
}

class GatheredBlock {
 public:
  GatheredBlock(const RunContext& context, const Pairs& pairs, const Rows& values)
      : context_(context),
        updates_(context.problem.values),
        pairs_{pairs.to, pairs.from, pairs.count, std::min(pairs.upcoming, kMostUpcoming)},
        last_known_(pairs.count + pairs.upcoming - 1),
        size_(size_of(context.nest.reduction.element)),
        base_rows_{values.base, updates_.strides[0], values.stride, values.prefetch} {
    const bool by_element = context.nest.reduction.omits_nan;
    if (by_element) number_edges();
    find_rows();
    if (by_element) add_columns(pairs.from);
    if (updates_.scale) look_up(updates_.scales(), size_, pairs.count, weights_);
  }

  void start(const Rows& to, std::int64_t width) {
    if (updates_.scale) return transfer_built(context_.fold.init, to, width);
    transfer_rows(context_, context_.fold.init, {pairs_.to, rows_, pairs_.count}, to, base_rows_,
                  width);
  }

  void apply(const Rows& to, std::int64_t width) {
    const Pairs pairs{pairs_.to, rows_, pairs_.count, pairs_.upcoming};
    if (!updates_.scale) return apply_rows(context_, pairs, to, base_rows_, width);
    if (!has_run_kernel(context_)) return transfer_built(context_.fold.apply, to, width);
    transfer_rows(context_, context_.fold.fold_runs, pairs, to, base_rows_, width, weights_);
  }

 private:
  // Upcoming pairs are looked up twice, and wide rows need no more to prefetch for.
  static constexpr std::int64_t kMostUpcoming = 32;
  static constexpr std::int64_t kBuiltBytes = 8192;

  // Copies the first pairs' entries of a vector. Sorted steps reach them in no order.
  template <class Bits>
  void look_up_as(const StridedArray entries, std::int64_t count, std::byte* found) const {
    const std::int64_t* steps = pairs_.from;
    const std::int64_t last = last_known_;
    for (std::int64_t i = 0; i < count; ++i) {
      prefetch_line(entries[steps[std::min(i + kMostPairsAhead, last)]]);
      write_at(found + i * sizeof(Bits), read_as<Bits>(entries[steps[i]]));
    }
  }

  void look_up(StridedArray entries, std::int64_t size, std::int64_t count,
               std::byte* found) const {
    with_bits(size, [&]<class Bits>(Bits) { look_up_as<Bits>(entries, count, found); });
  }

  // Makes `pairs_.from` the edges of the elements that it names.
  void number_edges() {
    const EdgeNumbering edges = context_.nest.edges();
    pairs_.upcoming = 0;
    last_known_ = pairs_.count - 1;
    for (std::int64_t i = 0; i < pairs_.count; ++i) numbers_[i] = edges.edge(pairs_.from[i]);
    pairs_.from = numbers_;
  }

  // Makes `rows_` the byte offsets of those elements.
  void add_columns(const std::int64_t* src_rows) {
    const EdgeNumbering edges = context_.nest.edges();
    for (std::int64_t i = 0; i < pairs_.count; ++i) {
      rows_[i] = rows_[i] * base_rows_.unit + edges.column(src_rows[i]);
    }
    base_rows_.unit = 1;
  }

  void find_rows() {
    RowIndex index = updates_.row_index();
    const std::int64_t count = pairs_.count + pairs_.upcoming;
    const std::int64_t size = size_of(index.rule.dtype);
    std::byte entries[sizeof(rows_)];
    look_up(index.entries, size, count, entries);
    index.entries = {entries, size};
    if (resolve_plain_rows(context_, index, {0, count}, rows_)) return;
    for (std::int64_t i = 0; i < count; ++i) rows_[i] = index[i].coordinate;
  }

  void transfer_built(ApplyKernel kernel, const Rows& to, std::int64_t width) {
    alignas(64) std::byte built[kBuiltBytes];
    const auto kernel_of = [&](Op op) {
      return context_.kernels.fold({.op = op, .element = context_.nest.reduction.element}).apply;
    };
    const ApplyKernel copy = kernel_of(Op::set);
    const ApplyKernel multiply = kernel_of(Op::mul);
    context_.kernels.write_ramp(numbers_, pairs_.count, {0, 1});
    Range{0, width}.for_each_piece(kBuiltBytes / size_, [&](Range columns) {
      const Rows rows{built, columns.size() * size_, size_, false};
      Range{0, pairs_.count}.for_each_piece(kBuiltBytes / rows.unit, [&](Range some) {
        const Rows weights{weights_ + some.begin * size_, size_, 0, false};
        copy({numbers_, rows_ + some.begin, some.size()},
             {rows, from_column(base_rows_, columns.begin), columns.size(), {}});
        multiply({numbers_, numbers_, some.size()}, {rows, weights, columns.size(), {}});
        transfer_rows(context_, kernel, {pairs_.to + some.begin, numbers_, some.size()},
                      from_column(to, columns.begin), rows, columns.size());
      });
    });
  }

  static Rows from_column(Rows rows, std::int64_t column) {
    rows.base += column * rows.stride;
    return rows;
  }

  const RunContext& context_;
  const GatheredUpdates& updates_;
  Pairs pairs_;
  std::int64_t last_known_;
  const std::int64_t size_;
  Rows base_rows_;
  // For each pair: its row of the base, its weight, and its edge or its own number.
  std::int64_t rows_[kBlockSteps + kMostUpcoming];
  std::byte weights_[kBlockSteps * sizeof(double)];
  std::int64_t numbers_[kBlockSteps];
};

}  // namespace

void start_from_updates(const RunContext& context, const Pairs& pairs, const Rows& to,
                        const Rows& values, std::int64_t width) {
  if (!context.problem.values.is_plain())
    return GatheredBlock(context, pairs, values).start(to, width);
  transfer_rows(context, context.fold.init, pairs, to, values, width);
}

void apply_updates(const RunContext& context, const Pairs& pairs, const Rows& to,
                   const Rows& values, std::int64_t width) {
  if (!context.problem.values.is_plain())
    return GatheredBlock(context, pairs, values).apply(to, width);
  apply_rows(context, pairs, to, values, width);
}

void check_row_index(const RunContext& context) {
  const RowIndex index = context.problem.values.row_index();
  const Range edges{0, context.problem.values.extent(0)};
  const std::int64_t parts = parts_to_check(context, edges);
  context.schedule.workers.run(parts, [&](int, std::int64_t part) {
    edges.part(part, parts).for_each_piece(kBlockSteps, [&](Range some) {
      alignas(64) std::int64_t rows[kBlockSteps];
      if (resolve_plain_rows(context, index, some, rows)) return;
      for (std::int64_t i = 0; i < some.size(); ++i) {
        if (rows[i] < 0 && index[some.begin + i].outcome == IndexOutcome::refused)
          context.refused = true;
      }
    });
  });
}

}  // namespace strew::cpu
