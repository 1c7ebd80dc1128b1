// Built once per instruction set, with STREW_ISA naming it.

#include "backends/cpu/kernels/segments/kernels.hpp"

#include "backends/cpu/kernels/segments/folds.hpp"
#include "backends/cpu/kernels/segments/ids.hpp"
#include "backends/cpu/kernels/segments/maps.hpp"
#include "backends/cpu/kernels/segments/moves.hpp"

namespace strew::cpu::STREW_ISA {

using namespace segment_kernels;

extern const SegmentKernels kSegmentKernels{
    .folds = term_folds,
    .select = {select<std::int32_t>, select<std::int64_t>},
    .find_runs = {find_runs<std::int32_t>, find_runs<std::int64_t>},
    .list_slots = list_slots,
    .gather = gather,
    .repeat = repeat,
    .fill = fill,
    .count_from = count_from,
    .convert = converter,
    .to_keys = {Keys<std::uint8_t>::encode, Keys<std::uint16_t>::encode,
                Keys<std::uint32_t>::encode, Keys<std::uint64_t>::encode},
    .from_keys = {Keys<std::uint8_t>::decode, Keys<std::uint16_t>::decode,
                  Keys<std::uint32_t>::decode, Keys<std::uint64_t>::decode},
    .tie_zeros = {tie_zeros<std::int32_t>, tie_zeros<std::int64_t>},
    .rank = rank,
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
    .variance = variance,
    .power = {power<float>, power<double>}};

}  // namespace strew::cpu::STREW_ISA
