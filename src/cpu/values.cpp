#include "cpu/values.hpp"

#include <cstring>

#include "cpu/source.hpp"

// Updates are rows of `values`, or else messages: rows of another tensor, each times a weight.
// Those are looked up a block at a time, and built only where no kernel takes them as they are.

namespace strew::cpu {
namespace {

bool has_run_kernel(const Run& run) {
  return run.schedule.contiguous_rows && run.fold.fold_runs != nullptr;
}

void apply_rows(const Run& run, const Pairs& pairs, const Rows& to, const Rows& from,
                std::int64_t width) {
  const bool in_registers = has_run_kernel(run) && has_runs(run.schedule.strategy);
  transfer_rows(run, in_registers ? run.fold.fold_runs : run.fold.apply, pairs, to, from, width);
}

class Messages {
 public:
  Messages(const Run& run, const Pairs& pairs, const Rows& values)
      : run_(run),
        feed_(*run.problem.feed),
        pairs_{pairs.to, pairs.from, pairs.count, std::min(pairs.upcoming, kMostUpcoming)},
        last_known_(pairs.count + pairs.upcoming - 1),
        size_(size_of(run.nest.reduction.element)),
        sources_{values.base, feed_.gather.target.strides[0], values.stride, values.prefetch} {
    if (feed_.gather.components[0].rule.dtype == DType::int64) {
      find_sources(DType::int64);
    } else {
      find_sources(feed_.gather.components[0].rule.dtype);
    }
    if (!feed_.weights) return;
    const Rows weights{const_cast<std::byte*>(bytes_of(*feed_.weights)), feed_.weights->strides[0],
                       0, false};
    run.kernels.write_ramp(numbers_, pairs.count, {0, 1});
    run.copy({numbers_, pairs.from, pairs.count},
             {{weights_, size_, size_, false}, weights, 1, {}});
  }

  void start(const Rows& to, std::int64_t width) {
    if (any_skipped_ || feed_.weights) return transfer_built(run_.fold.start, to, width);
    transfer_rows(run_, run_.fold.start, {pairs_.to, rows_, pairs_.count}, to, sources_, width);
  }

  void apply(const Rows& to, std::int64_t width) {
    const Pairs pairs{pairs_.to, rows_, pairs_.count, pairs_.upcoming};
    if (any_skipped_ || (feed_.weights && !has_run_kernel(run_)))
      return transfer_built(run_.fold.apply, to, width);
    if (!feed_.weights) return apply_rows(run_, pairs, to, sources_, width);
    transfer_rows(run_, run_.fold.fold_runs, pairs, to, sources_, width, weights_);
  }

 private:
  static constexpr std::int64_t kLookupsAhead = 24;
  // Their sources are looked up twice, and wide rows need no more.
  static constexpr std::int64_t kMostUpcoming = 12;
  static constexpr std::int64_t kBuiltBytes = 8192;

  // Inlined, so that the usual dtype's loop holds no switch.
  STREW_INLINE void find_sources(DType dtype) {
    const Component& source = feed_.gather.components[0];
    const AxisRule rule = source.rule;
    const std::byte* indices = bytes_of(source.index);
    const std::int64_t stride = source.index.strides[0];
    const Pairs pairs{pairs_.to, pairs_.from, pairs_.count + pairs_.upcoming};
    bool any_skipped = false;
    const View& factors = feed_.weights ? *feed_.weights : source.index;
    const std::byte* weights = bytes_of(factors);
    const std::int64_t weight_stride = factors.strides[0];
    for (std::int64_t i = 0; i < pairs.count; ++i) {
      // Sorted steps reach their indices and weights in no order.
      const std::int64_t later = pairs.from[std::min(i + kLookupsAhead, last_known_)];
      __builtin_prefetch(indices + later * stride);
      __builtin_prefetch(weights + later * weight_stride);
      const Placement found = place(read_index(indices + pairs.from[i] * stride, dtype), 0, rule);
      rows_[i] = found.fate == Fate::inside ? found.coordinate : -1;
      any_skipped = any_skipped || found.fate != Fate::inside;
    }
    any_skipped_ = any_skipped;
  }

  void transfer_built(ApplyKernel kernel, const Rows& to, std::int64_t width) {
    alignas(64) std::byte built[kBuiltBytes];
    run_.kernels.write_ramp(numbers_, pairs_.count, {0, 1});
    Range{0, width}.for_each_piece(kBuiltBytes / size_, [&](Range columns) {
      const Rows rows{built, columns.size() * size_, size_, false};
      Range{0, pairs_.count}.for_each_piece(kBuiltBytes / rows.unit, [&](Range some) {
        build(rows, some, columns);
        transfer_rows(run_, kernel, {pairs_.to + some.begin, numbers_, some.size()},
                      from_column(to, columns.begin), rows, columns.size());
      });
    });
  }

  void build(const Rows& built, Range some, Range columns) {
    Block found;
    std::copy_n(rows_ + some.begin, some.size(), found.keys);
    std::copy_n(numbers_, some.size(), found.positions);
    const std::int64_t count =
        run_.kernels.keep(found.keys, found.positions, some.size(), 0, INT64_MAX);
    if (count < some.size())
      std::memset(built.base, 0, static_cast<std::size_t>(some.size() * built.unit));
    run_.copy({found.positions, found.keys, count},
              {built, from_column(sources_, columns.begin), columns.size(), {}});
    if (!feed_.weights) return;
    const Rows weights{weights_ + some.begin * size_, size_, 0, false};
    run_.multiply({numbers_, numbers_, some.size()}, {built, weights, columns.size(), {}});
  }

  static Rows from_column(Rows rows, std::int64_t column) {
    rows.base += column * rows.stride;
    return rows;
  }

  const Run& run_;
  const Feed& feed_;
  const Pairs pairs_;
  const std::int64_t last_known_;
  const std::int64_t size_;
  const Rows sources_;
  bool any_skipped_ = false;
  // For each pair: its source's row, or -1 if that is skipped; its weight; and its own number.
  std::int64_t rows_[kBlockSteps + kMostUpcoming];
  std::byte weights_[kBlockSteps * sizeof(double)];
  std::int64_t numbers_[kBlockSteps];
};

}  // namespace

void start_from_updates(const Run& run, const Pairs& pairs, const Rows& to, const Rows& values,
                        std::int64_t width) {
  if (run.problem.feed) return Messages(run, pairs, values).start(to, width);
  transfer_rows(run, run.fold.start, pairs, to, values, width);
}

void apply_updates(const Run& run, const Pairs& pairs, const Rows& to, const Rows& values,
                   std::int64_t width) {
  if (run.problem.feed) return Messages(run, pairs, values).apply(to, width);
  apply_rows(run, pairs, to, values, width);
}

}  // namespace strew::cpu
