#include "backends/cpu/segments/recipe.hpp"

#include <algorithm>

namespace strew::cpu::segments {
namespace {

using Kind = Statistic::Kind;
using Of = Table::Of;

constexpr DTypeSet kReal = kIntegers | kFloats | DTypeSet{DType::boolean};
constexpr DTypeSet kFloatStates{DType::float32, DType::float64};

DType integer_state(DType element) { return size_of(element) == 8 ? DType::int64 : DType::int32; }

// Adds the tables of one output. Each function returns false if the kernels cannot serve.
class RecipeWriter {
 public:
  RecipeWriter(Recipe& recipe, const Layout& layout, const Output& output)
      : tables_(recipe.tables),
        needs_(recipe.ingredients.emplace_back()),
        output_(output),
        data_(layout.data.dtype),
        result_(output.out.dtype),
        skips_nan_(output.skips_nan && kFloats.contains(data_)) {}

  bool write(const SegmentKernels& kernels) {
    const bool orders_times = data_ == DType::time64;  // its ops are checked, and only order them
    const bool reads_values = output_.kind != Kind::count && !picks_a_row() && !orders_times;
    if (size_of(data_) > 8 || (!kReal.contains(data_) && (reads_values || output_.skips_nan)))
      return false;
    const bool converts = output_.kind != Kind::count && output_.kind != Kind::argmin &&
                          output_.kind != Kind::argmax && data_ != result_;
    if (converts && (picks_a_row() || (kernels.convert(result_, data_) == nullptr &&
                                       kernels.widen(result_, data_) == nullptr)))
      return false;
    switch (output_.kind) {
      case Kind::fold:
        return fold();
      case Kind::count:
        needs_.main = needs_.counts = needs_.witness = counts();
        return true;
      case Kind::var:
      case Kind::std:
        return variance();
      case Kind::logsumexp:
        return log_sum_exp();
      case Kind::argmin:
      case Kind::argmax:
        return position();
      case Kind::sum_of_powers:
        return sum_of_powers();
      default:
        return kFloats.contains(output_.shifts.dtype) && kFloats.contains(output_.sums.dtype);
    }
  }

 private:
  [[nodiscard]] bool picks_a_row() const {
    const Op op = output_.reduction.op;
    return output_.kind == Kind::fold && (op == Op::set || op == Op::first);
  }

  int add(Table table) {
    for (Table& other : tables_) {
      Table same = table;
      same.phase = other.phase;
      if (same != other) continue;
      other.phase = std::min(other.phase, table.phase);
      return static_cast<int>(&other - tables_.data());
    }
    tables_.push_back(table);
    return static_cast<int>(tables_.size()) - 1;
  }

  int counts(Phase phase = Phase::first) {
    return add({.of = Of::ones,
                .input = data_,
                .state = DType::int32,
                .skips_nan = skips_nan_,
                .has_columns = skips_nan_,
                .phase = phase});
  }

  int values(Op op, DType state, const Output* start = nullptr) {
    return add(
        {.input = result_, .state = state, .op = op, .skips_nan = skips_nan_, .start = start});
  }

  [[nodiscard]] Table keys(DType input, bool minimum) const {
    return {.of = Of::keys,
            .input = input,
            .state = integer_state(input),
            .op = Op::max,
            .skips_nan = skips_nan_,
            .reversed = minimum,
            .zeros_tie = output_.zeros_tie && kFloats.contains(input)};
  }

  int about(int center, Of of, DType input, DType state) {
    return add({.of = of,
                .input = input,
                .state = state,
                .skips_nan = skips_nan_,
                .center = center,
                .phase = Phase::second});
  }

  bool fold() {
    const Reduction& reduction = output_.reduction;
    const Op op = reduction.op;
    if (picks_a_row()) {
      needs_.main = needs_.witness = add({.of = Of::steps,
                                          .state = DType::int32,
                                          .op = Op::max,
                                          .reversed = op == Op::first,
                                          .has_columns = false});
      return !skips_nan_ && (op == Op::set || !reduction.include_self);
    }
    const Output* start = reduction.include_self ? &output_ : nullptr;
    const bool is_float = kFloats.contains(result_);
    if (op == Op::min || op == Op::max) {
      // Whether a stored NaN gives way would depend on the order of the updates.
      if (is_float && reduction.nan.replaces_stored_nan && (start != nullptr || !skips_nan_))
        return false;
      Table table = keys(result_, op == Op::min);
      table.start = start;
      needs_.main = add(table);
      if (start == nullptr) needs_.witness = needs_.main;
      if (start == nullptr && !is_float) needs_.counts = counts(Phase::on_demand);
      return true;
    }
    const bool has_op = op == Op::add || (is_float && (op == Op::mul || op == Op::mean));
    if (!has_op || reduction.exact || reduction.mean.divides_by_root ||
        (is_float && !kFloatStates.contains(reduction.running))) {
      return false;
    }
    const DType state = is_float ? reduction.running : integer_state(result_);
    needs_.main = values(op == Op::mul ? op : Op::add, state, start);
    // Even the identity, which a skipped NaN becomes, would change an old value that is a NaN.
    if (op == Op::mean || (start != nullptr && skips_nan_)) {
      needs_.counts = needs_.witness = counts();
    } else if (start == nullptr) {
      needs_.witness = needs_.main;
      needs_.counts = counts(Phase::on_demand);
    }
    return true;
  }

  bool variance() {
    needs_.counts = needs_.witness = counts();
    const int means = add({.of = Of::means,
                           .state = DType::float64,
                           .center = values(Op::add, DType::float64),
                           .counts = needs_.counts,
                           .phase = Phase::between});
    needs_.second = about(means, Of::deviations, result_, DType::float64);
    needs_.main = about(means, Of::squares, result_, DType::float64);
    return true;
  }

  bool log_sum_exp() {
    needs_.witness = add(keys(result_, false));
    needs_.second = add({.of = Of::shifts,
                         .state = DType::float64,
                         .center = needs_.witness,
                         .phase = Phase::between});
    needs_.main = about(needs_.second, Of::powers, result_, DType::float64);
    return true;
  }

  bool position() {
    Table table = keys(data_, output_.kind == Kind::argmin);
    if (table.state == DType::int64) {
      table.center = add(table);
      table.phase = Phase::second;
    }
    table.of = table.center == kNoTable ? Of::ranks : Of::best_steps;
    table.state = DType::int64;
    needs_.main = needs_.witness = add(table);
    return true;
  }

  bool sum_of_powers() {
    const DType rounded = output_.shifts.dtype;
    const int shifts =
        add({.of = Of::given, .state = rounded, .start = &output_, .phase = Phase::between});
    needs_.main = about(shifts, Of::powers, data_, output_.reduction.running);
    return kFloatStates.contains(rounded) && kFloatStates.contains(output_.reduction.running) &&
           !output_.reduction.exact;
  }

  std::vector<Table>& tables_;
  Ingredients& needs_;
  const Output& output_;
  const DType data_;
  const DType result_;
  const bool skips_nan_;
};

}  // namespace

std::uint64_t repeated(std::uint64_t bits, std::int64_t size) {
  if (size == 8) return bits;
  const std::uint64_t mask = (std::uint64_t{1} << 8 * size) - 1;
  return (bits & mask) * (UINT64_MAX / mask);
}

std::uint64_t Table::identity() const {
  const bool is_wide = size_of(state) == 8;
  if (op == Op::mul) return is_wide ? bits_as<std::uint64_t>(1.0) : 0x3F8000003F800000;
  // -0 adds nothing, not even to -0. It has the bits of the lowest integer.
  if (op == Op::add && !kFloats.contains(state)) return 0;
  return is_wide ? 0x8000000000000000 : 0x8000000080000000;
}

KeyRule Table::key_rule(bool for_old_values) const {
  const std::int64_t size = size_of(input);
  const std::uint64_t sign = std::uint64_t{1} << (size == 8 ? 63U : 31U);
  const auto word = [](std::uint64_t bits) { return static_cast<std::int64_t>(bits); };
  KeyRule rule{.top = word(sign - 1)};
  if (!kFloats.contains(input)) {
    rule.flip = word((reversed ? UINT64_MAX : 0) ^
                     (kUnsigned.contains(input) || input == DType::boolean ? sign : 0));
    // NaT is the lowest time, and must win.
    rule.offset = input == DType::time64 && !reversed ? 1 : 0;
    return rule;
  }
  const std::uint64_t infinity = input == DType::float64   ? 0x7FF0000000000000
                                 : input == DType::float16 ? 0x7C000000
                                                           : 0x7F800000;
  const std::uint64_t offset = ~infinity - sign;
  rule.flip = reversed ? word(sign) : 0;
  rule.magnitude = word(sign - 1);
  rule.offset = word(offset);
  // An old value that no update beats must come back with all its bits, so its NaNs stay apart.
  if (for_old_values) return rule;
  const std::uint64_t quiet_nan = infinity | infinity >> 1U;
  rule.gap = start == nullptr ? 1 : 0;
  rule.top = word(infinity - offset);
  rule.nan = word(skips_nan ? sign : quiet_nan - offset + rule.gap);
  return rule;
}

std::optional<Recipe> Recipe::of(const Layout& layout, const SegmentKernels& kernels) {
  Recipe recipe;
  for (const Output& output : layout.outputs) {
    if (!RecipeWriter(recipe, layout, output).write(kernels)) return std::nullopt;
  }
  if (recipe.tables.size() > kMostTables) return std::nullopt;
  return recipe;
}

}  // namespace strew::cpu::segments
