#include "backends/cpu/segments/terms.hpp"

namespace strew::cpu::segments {

using Of = Table::Of;

Terms::Terms(const Batch& batch, const Matrix& data, StepList steps, const std::uint32_t* slots)
    : batch_(batch),
      buffers_(batch.buffers),
      kernels_(batch.context.kernels()),
      data_(data),
      steps_(steps),
      slots_(slots),
      count_(steps.count * batch.width()) {}

ListedRows Terms::listed(const Table& table) {
  const std::int64_t width = table.has_columns ? batch_.width() : 1;
  const std::int64_t size = size_of(table.state);
  const Matrix terms{const_cast<std::byte*>(dense(table)), width * size, size, table.state};
  return Buffers::in_place(terms, consecutive({0, steps_.count}), width, false);
}

const std::byte* Terms::dense(const Table& table) {
  std::byte* terms = buffers_.terms;
  switch (table.of) {
    case Of::ones:
      return ones(table);
    case Of::keys:
      return keys(table);
    case Of::ranks:
      return ranks(keys(table), kFloats.contains(table.input));
    case Of::best_steps:
      return best_steps(table);
    case Of::steps:
      return ordered_steps(table);
    case Of::deviations:
      return without_nan(table, deviations(table));
    case Of::squares:
      kernels_.multiply(terms, deviations(table), deviations(table), count_);
      return without_nan(table, terms);
    case Of::powers:
      return without_nan(table, powers(table));
    default:
      return without_nan(table, input_as(table, table.state));
  }
}

const std::byte* Terms::input(const Table& table) {
  if (packed_ == nullptr) {
    // The processor follows ascending steps of narrow rows by itself.
    const bool is_cold = batch_.groups != nullptr || batch_.width() > 1;
    packed_ = buffers_.read(buffers_.packed, data_, steps_, batch_.width(), is_cold);
  }
  return buffers_.convert(buffers_.converted, table.input, packed_, data_.dtype, count_);
}

// Rows that fill vectors need no packing, and a map that reads them also prefetches as it goes.
ListedRows Terms::input_rows(const Table& table) {
  const std::int64_t width = batch_.width();
  const bool is_dense = steps_.listed == nullptr && data_.is_dense(width);
  if (is_dense || packed_ != nullptr || table.input != data_.dtype || width < kLookupLanes ||
      !data_.has_contiguous_rows(width)) {
    return Buffers::one_row(input(table), count_);
  }
  return Buffers::in_place(data_, steps_, width, true);
}

const std::byte* Terms::input_as(const Table& table, DType type) {
  if (const RowMap widen = kernels_.widen(type, table.input)) {
    widen(buffers_.widened, input_rows(table));
    return buffers_.widened;
  }
  return buffers_.convert(buffers_.widened, type, input(table), table.input, count_);
}

const std::byte* Terms::centers(const Table& table) const {
  return buffers_.read(buffers_.spare, batch_.states.matrix(table.center),
                       {slots_, 0, steps_.count}, batch_.width(), batch_.is_cold);
}

const std::byte* Terms::ranks(const std::byte* keys, bool has_gap) const {
  const std::uint32_t* steps = steps_.listed;
  if (steps == nullptr) {
    auto* numbers = reinterpret_cast<std::uint32_t*>(buffers_.flags);
    kernels_.count_from(numbers, static_cast<std::uint32_t>(steps_.first), 1, steps_.count);
    steps = numbers;
  }
  kernels_.rank(buffers_.widened, keys, steps, steps_.count, batch_.width(), has_gap);
  return buffers_.widened;
}

const std::byte* Terms::keys(const Table& table) {
  const KeyRule rule = table.key_rule();
  kernels_.to_keys[by_size(table.input)](buffers_.terms, input_rows(table), rule);
  if (table.zeros_tie)
    kernels_.tie_zeros[by_word(table.input)](buffers_.terms, count_, rule.gap - rule.offset);
  return buffers_.terms;
}

const std::byte* Terms::ones(const Table& table) {
  if (!table.skips_nan)
    return buffers_.fill(buffers_.flags, repeated(1, 4), DType::int32, steps_.count);
  const DType type = size_of(table.input) == 8 ? DType::float64 : DType::float32;
  const std::byte* values =
      buffers_.convert(buffers_.spare, type, input(table), table.input, count_);
  kernels_.is_number[by_word(type)](buffers_.flags, values, count_);
  return buffers_.flags;
}

const std::byte* Terms::without_nan(const Table& table, const std::byte* terms) {
  if (!table.skips_nan) return terms;
  const std::byte* is_number = ones(table);
  const std::byte* nothing = buffers_.fill(buffers_.spare, table.identity(), table.state, count_);
  kernels_.choose[by_size(table.state)](buffers_.terms, is_number, terms, nothing, count_);
  return buffers_.terms;
}

const std::byte* Terms::best_steps(const Table& table) {
  const std::byte* all = ranks(buffers_.fill(buffers_.terms, 0, DType::int32, count_), false);
  kernels_.differ[1](buffers_.flags, keys(table), centers(table), count_);
  const std::byte* nothing = buffers_.fill(buffers_.spare, table.identity(), table.state, count_);
  kernels_.choose[3](buffers_.terms, buffers_.flags, nothing, all, count_);
  return without_nan(table, buffers_.terms);
}

const std::byte* Terms::ordered_steps(const Table& table) const {
  const StepTerms rule = table.step_terms();
  auto* terms = reinterpret_cast<std::uint32_t*>(buffers_.terms);
  if (steps_.listed == nullptr) {
    kernels_.count_from(terms, rule.term_of(static_cast<std::uint32_t>(steps_.first)), rule.stride,
                        steps_.count);
  } else {
    for (std::int64_t i = 0; i < steps_.count; ++i) terms[i] = rule.term_of(steps_.listed[i]);
  }
  return buffers_.terms;
}

const std::byte* Terms::deviations(const Table& table) {
  if (deviations_about_ != table.center)
    kernels_.subtract(buffers_.centers, input_as(table, DType::float64), centers(table), count_);
  deviations_about_ = table.center;
  return buffers_.centers;
}

const std::byte* Terms::powers(const Table& table) {
  const DType rounded = batch_.table(table.center).state;
  const ListedRows shifts = buffers_.entries(
      buffers_.spare, batch_.states.matrix(table.center), {slots_, 0, steps_.count}, batch_.width(),
      batch_.groups == nullptr && !batch_.context.entries_are_near);
  kernels_.power[by_word(rounded)](buffers_.terms, input_as(table, rounded), shifts);
  return buffers_.convert(buffers_.widened, table.state, buffers_.terms, rounded, count_);
}

}  // namespace strew::cpu::segments
