#include "backends/cpu/segments/finish.hpp"

#include <algorithm>
#include <cstring>

#include "spec/exp_log.hpp"
#include "spec/statistic.hpp"

namespace strew::cpu::segments {
namespace {

using Kind = Statistic::Kind;
using Of = Table::Of;

double* doubles_in(std::byte* buffer) { return reinterpret_cast<double*>(buffer); }

// Only -0s add up to -0, and only the lowest keys have that maximum. So unless a row of terms began
// with the identity, a segment's first state has it only if the segment is empty.
bool first_column_tells(const Batch& batch, const Table& table) {
  if (!table.has_columns) return true;
  if (table.skips_nan) return false;
  // Every rank lies above the identity, and so does the key of every float.
  if (table.of == Of::ranks || table.of == Of::best_steps) return true;
  if (table.of == Of::keys && kFloats.contains(table.input)) return true;
  return batch.groups == nullptr && !batch.context.met_identity && table.op != Op::mul &&
         table.identity() != 0;
}

}  // namespace

const std::byte* counts_as_doubles(const Batch& batch, int counts, Range slots) {
  const Buffers& buffers = batch.buffers;
  const std::byte* each = buffers.repeat(buffers.flags, batch.states.at(counts, slots.begin),
                                         slots.size(), batch.width() / batch.states.width(counts));
  // Signed numbers convert several times as fast.
  const DType type = batch.context.layout.steps <= INT32_MAX ? DType::int32 : DType::uint32;
  return buffers.convert(buffers.centers, DType::float64, each, type, slots.size() * batch.width());
}

Finisher::Finisher(const Batch& batch, std::size_t output)
    : batch_(batch),
      buffers_(batch.buffers),
      kernels_(batch.context.kernels()),
      output_(batch.context.layout.outputs[output]),
      needs_(batch.context.recipe.ingredients[output]),
      out_(batch.matrix(output_.out).from_row(batch.segments.begin)),
      old_(batch.matrix(output_.old).from_row(batch.segments.begin)) {
  choose_witness(needs_.witness);
}

// Another thread may yet meet the identity, so the question is asked only once.
void Finisher::choose_witness(int table) {
  witness_ = table;
  marks_rows_ = table != kNoTable && first_column_tells(batch_, batch_.table(table));
}

bool Finisher::has_identity(Range slots) const {
  const Table& table = batch_.table(witness_);
  return kernels_.contains[by_word(table.state)](batch_.states.at(witness_, slots.begin),
                                                 slots.size() * batch_.states.width(witness_),
                                                 table.identity());
}

bool Finisher::does_without_counts() {
  const Table& table = batch_.table(witness_);
  const bool is_integer_sum = table.identity() == 0;
  const std::span fill(old_.first, static_cast<std::size_t>(size_of(old_.dtype)));
  const bool gives_its_fill = is_integer_sum && old_.is_constant() &&
                              std::ranges::count(fill, std::byte{0}) == std::ssize(fill);
  if (!gives_its_fill && marks_rows_) return true;
  // Runs tell the empty ones at less cost than a search of wide rows does.
  const bool searches =
      batch_.groups == nullptr || table.skips_nan || batch_.width() <= kNarrowColumns;
  if (gives_its_fill || (searches && !has_identity({0, batch_.segments.size()}))) {
    choose_witness(kNoTable);
    return true;
  }
  return false;
}

void Finisher::use_counts() {
  if (needs_.counts != kNoTable) choose_witness(needs_.counts);
}

// The output itself, unless that may hold old values that are yet to be read.
std::byte* Finisher::room(Range slots) const {
  const bool is_free = old_.is_constant() && out_.is_dense(batch_.width());
  return is_free ? out_.from_row(slots.begin).first : buffers_.converted;
}

const std::byte* Finisher::rounded(const std::byte* doubles, Range slots) const {
  return buffers_.convert(room(slots), out_.dtype, doubles, DType::float64, elements(slots));
}

const std::byte* Finisher::picked_rows(Range slots) const {
  const auto* states = reinterpret_cast<std::uint32_t*>(batch_.states.at(needs_.main, slots.begin));
  const StepTerms rule = batch_.table(needs_.main).step_terms();
  // An empty segment reads row 0, for nothing.
  for (std::int64_t i = 0; i < slots.size(); ++i) {
    const std::uint32_t step = rule.step_of(states[i]);
    buffers_.steps[i] = step == UINT32_MAX ? 0 : step;
  }
  return buffers_.read(room(slots), batch_.matrix(batch_.context.layout.data),
                       {buffers_.steps, 0, slots.size()}, batch_.width(), true);
}

const std::byte* Finisher::means(Range slots) const {
  const std::int64_t count = elements(slots);
  const std::byte* sums = batch_.states.at(needs_.main, slots.begin);
  DType type = batch_.table(needs_.main).state;
  if (output_.reduction.mean.narrows_sum) {
    sums = buffers_.convert(buffers_.converted, out_.dtype, sums, type, count);
    type = out_.dtype;
  }
  sums = buffers_.convert(buffers_.widened, DType::float64, sums, type, count);
  if (out_.dtype == DType::float32 && batch_.width() >= 4 && output_.reduction.self_count == 0 &&
      batch_.states.width(needs_.counts) == 1) {
    const auto* counts =
        reinterpret_cast<std::uint32_t*>(batch_.states.at(needs_.counts, slots.begin));
    kernels_.float_means(room(slots), sums, counts, slots.size(), batch_.width());
    return room(slots);
  }
  const std::byte* counts = counts_as_doubles(batch_, needs_.counts, slots);
  if (output_.reduction.self_count > 0) {
    const auto less = bits_as<std::uint64_t>(-static_cast<double>(output_.reduction.self_count));
    kernels_.subtract(buffers_.centers, counts,
                      buffers_.fill(buffers_.spare, less, DType::float64, count), count);
  }
  kernels_.divide(buffers_.terms, sums, counts, count);
  return rounded(buffers_.terms, slots);
}

const std::byte* Finisher::variances(Range slots) const {
  const std::int64_t count = elements(slots);
  const std::byte* deviations = batch_.states.at(needs_.second, slots.begin);
  const std::byte* counts = counts_as_doubles(batch_, needs_.counts, slots);
  kernels_.variance(buffers_.terms, batch_.states.at(needs_.main, slots.begin), deviations, counts,
                    static_cast<double>(output_.ddof), count);
  if (output_.kind == Kind::std) kernels_.root(buffers_.terms, buffers_.terms, count);
  return rounded(buffers_.terms, slots);
}

const std::byte* Finisher::logarithms(Range slots) const {
  const double* sums = doubles_in(batch_.states.at(needs_.main, slots.begin));
  const double* shifts = doubles_in(batch_.states.at(needs_.second, slots.begin));
  double* results = doubles_in(buffers_.terms);
  for (std::int64_t i = 0, count = elements(slots); i < count; ++i)
    results[i] = logarithm(sums[i]) + shifts[i];
  return rounded(buffers_.terms, slots);
}

const std::byte* Finisher::folded(Range slots) const {
  const Table& table = batch_.table(needs_.main);
  const std::byte* states = batch_.states.at(needs_.main, slots.begin);
  if (table.of == Of::steps) return picked_rows(slots);
  if (table.of == Of::keys) {
    kernels_.from_keys[by_size(out_.dtype)](room(slots), states, elements(slots), table.key_rule());
    return room(slots);
  }
  if (output_.reduction.op == Op::mean) return means(slots);
  return buffers_.convert(room(slots), out_.dtype, states, table.state, elements(slots));
}

// In a table, or in their `room`.
const std::byte* Finisher::results(Range slots) const {
  const std::byte* states = batch_.states.at(needs_.main, slots.begin);
  switch (output_.kind) {
    case Kind::count:
      states = buffers_.repeat(buffers_.flags, states, slots.size(),
                               batch_.width() / batch_.states.width(needs_.main));
      return buffers_.convert(room(slots), out_.dtype, states, DType::uint32, elements(slots));
    case Kind::var:
    case Kind::std:
      return variances(slots);
    case Kind::logsumexp:
      return logarithms(slots);
    case Kind::argmin:
    case Kind::argmax:
      kernels_.step_of_rank(room(slots), states, elements(slots));
      return room(slots);
    default:
      return folded(slots);
  }
}

// Flags of the elements that do not keep the old value; null if that is all of them.
const std::byte* Finisher::reached(Range slots) const {
  const int number = witness_ != kNoTable ? witness_ : needs_.main;
  const Table& table = batch_.table(number);
  const std::int64_t width = marks_rows_ ? 1 : batch_.states.width(number);
  const std::int64_t count = slots.size() * width;
  const std::byte* start = nullptr;
  if (witness_ != kNoTable) {
    if (!has_identity(slots)) return nullptr;
    start = buffers_.fill(buffers_.spare, table.identity(), table.state, count);
  } else {
    // A NaN that no update reached would lose bits on its way through a wider float.
    if (table.start == nullptr || !table.is_ordered() || table.state == old_.dtype) return nullptr;
    start = buffers_.convert(buffers_.spare, table.state,
                             buffers_.read(buffers_.packed, old_, consecutive(slots), width),
                             old_.dtype, count);
  }
  const std::byte* states =
      buffers_.read(buffers_.centers, batch_.states.matrix(number), consecutive(slots), width);
  kernels_.differ[by_word(table.state)](buffers_.flags, states, start, count);
  return buffers_.repeat(buffers_.spare, buffers_.flags, slots.size(), batch_.width() / width);
}

void Finisher::fill_empty_rows(Range slots) const {
  const Matrix marks = batch_.states.matrix(witness_);
  if (marks.unit < kLineBytes / 2 && !has_identity(slots)) return;
  const std::uint64_t identity = batch_.table(witness_).identity();
  std::int64_t count = 0;
  const auto list = [&]<class Mark>(Mark empty) {
    for (std::int64_t slot = slots.begin; slot < slots.end; ++slot) {
      buffers_.steps[count] = static_cast<std::uint32_t>(slot);
      count += read_as<Mark>(marks.from_row(slot).first) == empty ? 1 : 0;
    }
  };
  size_of(marks.dtype) == 8 ? list(identity) : list(static_cast<std::uint32_t>(identity));
  if (count == 0) return;
  const StepList empty{buffers_.steps, 0, count};
  buffers_.write(out_, empty, batch_.width(),
                 buffers_.read(buffers_.packed, old_, empty, batch_.width()));
}

void Finisher::finish() const {
  const std::int64_t width = batch_.width();
  // Rows are better marked one by one than element by element.
  const bool goes_by_row = marks_rows_ && width > 1 && old_.is_constant();
  Range{0, batch_.segments.size()}.for_each_piece(rows_per_block(width), [&](Range slots) {
    const std::byte* values = results(slots);
    if (const std::byte* flags = goes_by_row ? nullptr : reached(slots)) {
      std::byte* chosen =
          out_.is_dense(width) ? out_.from_row(slots.begin).first : buffers_.widened;
      const std::byte* old = buffers_.read(buffers_.packed, old_, consecutive(slots), width);
      kernels_.choose[by_size(out_.dtype)](chosen, flags, values, old, elements(slots));
      values = chosen;
    }
    buffers_.write(out_, consecutive(slots), width, values);
    if (goes_by_row) fill_empty_rows(slots);
  });
}

}  // namespace strew::cpu::segments
