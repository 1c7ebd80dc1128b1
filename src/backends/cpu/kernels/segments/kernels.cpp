// Built once per instruction set, with STREW_ISA naming it.

#include "backends/cpu/kernels/segments/kernels.hpp"

#include "backends/cpu/kernels/segments/by_run.hpp"
#include "backends/cpu/kernels/segments/by_slot.hpp"
#include "backends/cpu/kernels/segments/float_rows.hpp"
#include "backends/cpu/kernels/segments/ids.hpp"
#include "backends/cpu/kernels/segments/key_folds.hpp"
#include "backends/cpu/kernels/segments/maps.hpp"
#include "backends/cpu/kernels/segments/means.hpp"
#include "backends/cpu/kernels/segments/moves.hpp"
#include "backends/cpu/kernels/segments/power.hpp"
#include "backends/cpu/kernels/segments/runs.hpp"
#include "backends/cpu/kernels/segments/single_ranks.hpp"

namespace strew::cpu::STREW_ISA {

namespace {

using namespace segment_kernels;

template <class State, class Combine>
constexpr TermFolds kFolds{{BySlot<State, Combine>::template stream<std::int32_t>,
                            BySlot<State, Combine>::template stream<std::int64_t>},
                           BySlot<State, Combine>::listed,
                           ByRun<State, Combine>::run};

template <class State, class Combine, class Stored = State>
constexpr TermFolds kSlotFolds{{BySlot<State, Combine, Stored>::template stream<std::int32_t>,
                                BySlot<State, Combine, Stored>::template stream<std::int64_t>},
                               BySlot<State, Combine, Stored>::listed,
                               nullptr};

template <class Bits>
void greatest_single_keys(const RowTables& tables, const Runs& runs, const ListedRows& data) {
  using Singles =
      SinglesByRun<typename Keys<Bits>::Key, IntegerExtreme<true>, typename Keys<Bits>::Of>;
  Singles::run(tables.states, runs, data, {tables.rule});
}

void sum_singles(const RowTables& tables, const Runs& runs, const ListedRows& data) {
  SinglesByRun<double, Add, AsItIs, float>::run(tables.states, runs, data, {});
}

const TermFolds* widening_folds(DType state, DType stored) {
  if (state == DType::float64 && stored == DType::float32) return &kSlotFolds<double, Add, float>;
  if (state != DType::float32) return nullptr;
  if (stored == DType::float16) return &kSlotFolds<float, Add, Half>;
  return stored == DType::bfloat16 ? &kSlotFolds<float, Add, BFloat16> : nullptr;
}

const TermFolds& term_folds(Op op, DType state) {
  using Greatest = IntegerExtreme<true>;
  if (op == Op::max)
    return state == DType::int32 ? kFolds<std::int32_t, Greatest> : kFolds<std::int64_t, Greatest>;
  if (op == Op::mul) return state == DType::float32 ? kFolds<float, Mul> : kFolds<double, Mul>;
  if (state == DType::int32) return kFolds<std::uint32_t, Add>;
  if (state == DType::int64) return kFolds<std::uint64_t, Add>;
  return state == DType::float32 ? kFolds<float, Add> : kFolds<double, Add>;
}

}  // namespace

extern const SegmentKernels kSegmentKernels{
    .folds = term_folds,
    .widening_folds = widening_folds,
    .key_folds = {&kSlotFolds<std::int32_t, GreatestKey<std::uint32_t>>,
                  &kSlotFolds<std::int64_t, GreatestKey<std::uint64_t>>},
    .rank_folds = &kSlotFolds<std::int64_t, GreatestRank, std::int32_t>,
    .sum_rows = float_rows::fold<float_rows::Sum>,
    .sum_deviations = float_rows::fold<float_rows::Deviations>,
    .greatest_keys = float_rows::fold<float_rows::Greatest>,
    .greatest_ranks = float_rows::fold<float_rows::Rank>,
    .greatest_single_keys = {greatest_single_keys<std::uint32_t>,
                             greatest_single_keys<std::uint64_t>},
    .greatest_single_ranks = greatest_single_ranks,
    .sum_singles = sum_singles,
    .mean_rows = mean_rows,
    .select = {select<std::int32_t>, select<std::int64_t>},
    .find_runs = {find_runs<std::int32_t>, find_runs<std::int64_t>},
    .ascend = {ascend<std::int32_t>, ascend<std::int64_t>},
    .list_slots = list_slots,
    .gather = gather,
    .scatter = scatter,
    .repeat = repeat<>,
    .fill = fill,
    .count_from = count_from,
    .convert = converter,
    .widen = widener,
    .to_keys = {Keys<std::uint8_t>::encode, Keys<std::uint16_t>::encode,
                Keys<std::uint32_t>::encode, Keys<std::uint64_t>::encode},
    .from_keys = {Keys<std::uint8_t>::decode, Keys<std::uint16_t>::decode,
                  Keys<std::uint32_t>::decode, Keys<std::uint64_t>::decode},
    .tie_zeros = {tie_zeros<std::int32_t>, tie_zeros<std::int64_t>},
    .rank = rank<>,
    .step_of_rank = step_of_rank,
    .contains = {contains<std::uint32_t>, contains<std::uint64_t>},
    .differ = {differ<std::uint32_t>, differ<std::uint64_t>},
    .is_number = {is_number<float>, is_number<double>},
    .choose = {choose<std::int8_t>, choose<std::int16_t>, choose<std::int32_t>,
               choose<std::int64_t>},
    .subtract = combine_doubles<Sub>,
    .multiply = combine_doubles<Mul>,
    .divide = combine_doubles<Div>,
    .root = root,
    .float_means = float_means,
    .variance = variance,
    .power = {power<float>, power<double>},
    .quotient = {{quotient<float, float>, quotient<float, double>},
                 {quotient<double, float>, quotient<double, double>}}};

}  // namespace strew::cpu::STREW_ISA
