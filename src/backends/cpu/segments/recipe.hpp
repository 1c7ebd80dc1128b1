#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/kernels/segments/kernels.hpp"
#include "backends/cpu/segments/layout.hpp"

namespace strew::cpu::segments {

inline constexpr int kNoTable = -1;
inline constexpr int kMostTables = 24;

/// When a table is filled.
enum class Phase : std::uint8_t {
  first,
  between,    ///< from other tables, and not from the steps
  second,     ///< from terms that depend on their segment's `center`
  on_demand,  ///< only if nothing else tells which segments are empty
};

/// The term of `Table::Of::steps` is `origin + step * stride`, in 32 bits: the lowest int32 plus
/// 1 + step, or for the first step the highest less the step. So the identity is no step's term.
struct StepTerms {
  std::uint32_t origin;
  std::uint32_t stride;

  [[nodiscard]] std::uint32_t term_of(std::uint32_t step) const { return origin + step * stride; }
  /// `UINT32_MAX` for the identity.
  [[nodiscard]] std::uint32_t step_of(std::uint32_t term) const { return (term - origin) * stride; }
};

/// One running value for each segment, or for each element of its row.
struct Table {
  /// The term that each element x contributes.
  enum class Of : std::uint8_t {
    values,
    ones,
    keys,        ///< see `KeyRule`
    ranks,       ///< x's key above its step
    best_steps,  ///< the rank of its step alone, if its key is the center
    steps,       ///< the step, so that the last or, if `reversed`, the first is the greatest
    deviations,  ///< x - center
    squares,     ///< their squares
    powers,      ///< exp(x - center)
    // In `Phase::between`:
    means,   ///< the center over the count
    shifts,  ///< `shift_for` the maximum, whose key is the center
    given,   ///< `Output::shifts`
  };

  Of of = Of::values;
  /// What the data is converted to before all else.
  DType input = DType::float32;
  DType state = DType::float32;
  Op op = Op::add;
  bool skips_nan = false;
  bool reversed = false;
  bool zeros_tie = false;
  bool has_columns = true;
  int center = kNoTable;
  int counts = kNoTable;
  /// The output whose old values, or given shifts, the table starts from.
  const Output* start = nullptr;
  Phase phase = Phase::first;

  friend bool operator==(const Table&, const Table&) = default;

  /// Whether the order of the terms changes the result.
  [[nodiscard]] bool is_ordered() const { return kFloats.contains(state); }
  /// The bits of the op's identity, repeated to fill 8 bytes.
  [[nodiscard]] std::uint64_t identity() const;
  [[nodiscard]] StepTerms step_terms() const {
    return reversed ? StepTerms{INT32_MAX, UINT32_MAX} : StepTerms{0x80000001, 1};
  }
  /// For the data, or with `for_old_values` for those that the table starts from.
  [[nodiscard]] KeyRule key_rule(bool for_old_values = false) const;
};

/// The tables from which an output is finished.
struct Ingredients {
  int main = kNoTable;
  int second = kNoTable;
  /// If this is absent or unfilled, the empty segments are those whose `witness` has the identity.
  int counts = kNoTable;
  /// Absent where no result depends on whether its segment is empty.
  int witness = kNoTable;
};

/// What the outputs need. Those that need the same table share it: a mean and a variance have
/// `values` and `ones`, and the second adds `means`, `deviations` and `squares`.
struct Recipe {
  /// Nothing if an output has an op, a type or a rule that the kernels lack.
  static std::optional<Recipe> of(const Layout& layout, const SegmentKernels& kernels);

  std::vector<Table> tables;
  /// For each output.
  std::vector<Ingredients> ingredients;
};

/// `bits`, the lowest `size` bytes of which count, repeated to fill 8 bytes.
std::uint64_t repeated(std::uint64_t bits, std::int64_t size);

}  // namespace strew::cpu::segments
