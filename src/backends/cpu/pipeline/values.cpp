#include "backends/cpu/pipeline/values.hpp"

#include "backends/cpu/pipeline/source.hpp"

// Updates are rows of `values`, or else messages: rows of another tensor, each times a weight.
// Those are looked up a block at a time, and built only where no kernel takes them as they are.

namespace strew::cpu {
namespace {

template <class Visit>
void with_bits(std::int64_t size, Visit visit) {
  if (size == 8) return visit(std::uint64_t{});
  if (size == 4) return visit(std::uint32_t{});
  return size == 2 ? visit(std::uint16_t{}) : visit(std::uint8_t{});
}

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
    const bool by_element = run.nest.reduction.omits_nan;
    if (by_element) number_edges();
    find_sources();
    if (by_element) add_columns(pairs.from);
    if (feed_.weights) look_up(*feed_.weights, pairs.count, weights_);
  }

  void start(const Rows& to, std::int64_t width) {
    if (feed_.weights) return transfer_built(run_.fold.start, to, width);
    transfer_rows(run_, run_.fold.start, {pairs_.to, rows_, pairs_.count}, to, sources_, width);
  }

  void apply(const Rows& to, std::int64_t width) {
    const Pairs pairs{pairs_.to, rows_, pairs_.count, pairs_.upcoming};
    if (!feed_.weights) return apply_rows(run_, pairs, to, sources_, width);
    if (!has_run_kernel(run_)) return transfer_built(run_.fold.apply, to, width);
    transfer_rows(run_, run_.fold.fold_runs, pairs, to, sources_, width, weights_);
  }

 private:
  // Their sources are looked up twice, and wide rows need no more.
  static constexpr std::int64_t kMostUpcoming = 32;
  static constexpr std::int64_t kBuiltBytes = 8192;

  // Copies the first pairs' entries of a vector. Sorted steps reach them in no order.
  template <class Bits>
  void look_up_as(const View& vector, std::int64_t count, std::byte* found) const {
    const std::byte* entries = bytes_of(vector);
    const std::int64_t stride = vector.strides[0];
    const std::int64_t* steps = pairs_.from;
    const std::int64_t last = last_known_;
    for (std::int64_t i = 0; i < count; ++i) {
      prefetch_line(entries + steps[std::min(i + kMostPairsAhead, last)] * stride);
      write_at(found + i * sizeof(Bits), read_as<Bits>(entries + steps[i] * stride));
    }
  }

  void look_up(const View& vector, std::int64_t count, std::byte* found) const {
    with_bits(size_of(vector.dtype),
              [&]<class Bits>(Bits) { look_up_as<Bits>(vector, count, found); });
  }

  // Makes `pairs_.from` the edges of the elements that it names.
  void number_edges() {
    const EdgeNumbering edges = run_.nest.edges();
    pairs_.upcoming = 0;
    last_known_ = pairs_.count - 1;
    for (std::int64_t i = 0; i < pairs_.count; ++i) numbers_[i] = edges.edge(pairs_.from[i]);
    pairs_.from = numbers_;
  }

  // Makes `rows_` the byte offsets of those elements.
  void add_columns(const std::int64_t* positions) {
    const EdgeNumbering edges = run_.nest.edges();
    for (std::int64_t i = 0; i < pairs_.count; ++i) {
      rows_[i] = rows_[i] * sources_.unit + edges.column(positions[i]);
    }
    sources_.unit = 1;
  }

  void find_sources() {
    const Component& source = feed_.gather.components[0];
    const AxisRule& rule = source.rule;
    const std::int64_t count = pairs_.count + pairs_.upcoming;
    const std::int64_t size = size_of(rule.dtype);
    std::byte indices[sizeof(rows_)];
    look_up(source.index, count, indices);
    const IndexRun plain{indices, size, rule.dtype, 0, rule.extent - 1, 1};
    if (!run_.kernels.resolve(rows_, count, {0, 0}, &plain, 1)) return;
    for (std::int64_t i = 0; i < count; ++i) {
      rows_[i] = place(read_index(indices + i * size, rule.dtype), 0, rule).coordinate;
    }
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
    run_.copy({numbers_, rows_ + some.begin, some.size()},
              {built, from_column(sources_, columns.begin), columns.size(), {}});
    const Rows weights{weights_ + some.begin * size_, size_, 0, false};
    run_.multiply({numbers_, numbers_, some.size()}, {built, weights, columns.size(), {}});
  }

  static Rows from_column(Rows rows, std::int64_t column) {
    rows.base += column * rows.stride;
    return rows;
  }

  const Run& run_;
  const Feed& feed_;
  Pairs pairs_;
  std::int64_t last_known_;
  const std::int64_t size_;
  Rows sources_;
  // For each pair: its source's row, its weight, and its edge or its own number.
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
