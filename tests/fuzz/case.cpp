#include "case.hpp"

#include <algorithm>
#include <cmath>

namespace strew::fuzz {
namespace {

void last_to_first(void* /*pool*/, std::int32_t count, strew_task task, void* context) {
  while (count > 0) task(context, --count);
}

}  // namespace

Case::Case(Choices& choices)
    : choose(choices),
      tensors(choices),
      elements(choose.below(256) == 0 && choose.chance(30)
                   ? 70'000
                   : choose.one_of({8, 8, 40, 40, 40, 200, 200, 200, 1200, 4000})) {
  // Its bytes are a bool too.
  static constexpr std::uint8_t kFill[16] = {1, 60, 3, 64, 5, 6, 7, 63, 9, 10, 11, 12, 13, 14, 15};
  const auto set_or_not = [this](int last) {
    return choose.oddly(choose.chance(50) ? 0 : static_cast<int>(choose.between(1, last)));
  };
  options.struct_size = sizeof options;
  options.negative = set_or_not(STREW_NEGATIVE_OUT_OF_RANGE);
  options.bounds = set_or_not(STREW_BOUNDS_PERIODIC);
  options.accumulator = choose.chance(15)   ? STREW_ACCUMULATOR_EXACT
                        : choose.chance(10) ? set_or_not(STREW_ACCUMULATOR_COMPLEX128)
                                            : set_or_not(STREW_ACCUMULATOR_ELEMENT);
  options.nan = set_or_not(STREW_NAN_SKIP);
  options.exclude_self = choose.oddly(choose.chance(15) ? 1 : 0);
  options.include_zeros = choose.oddly(choose.chance(15) ? 1 : 0);
  options.ddof = choose.oddly(choose.one_of<std::int64_t>({0, 0, 1, 2}));
  options.fill_value = choose.chance(50) ? kFill : nullptr;
  options.threads = choose.oddly(choose.one_of<std::int64_t>({1, 2, 3, 5, 8}));
  if (options.threads > 8 || choose.chance(90)) options.parallel_for = last_to_first;
  options.scratch_limit = choose.oddly(choose.one_of<std::size_t>({0, 0, 0, 1, 16384, 65536}));
}

Shape Case::shape(int rank, double most) {
  Shape extents;
  for (int axis = 0; axis < rank; ++axis) {
    const double share = axis == rank - 1 || choose.chance(40) ? 1 : choose.below(100) / 100.0;
    const auto longest = static_cast<std::int64_t>(std::pow(std::max(most, 1.0), share));
    const std::int64_t extent = choose.chance(1) ? 0 : choose.between(1, longest + (rank < 4));
    most /= static_cast<double>(std::max<std::int64_t>(extent, 1));
    extents.push_back(choose.is_odd() ? choose.extreme() & INT64_MAX : extent);
  }
  choose.shuffle(extents);
  return extents;
}

DType Case::dtype(DTypeSet types) {
  std::vector<DType> members;
  for (int number = 1; number <= static_cast<int>(DType::bytes16); ++number) {
    if (types.contains(static_cast<DType>(number))) members.push_back(static_cast<DType>(number));
  }
  return members.empty() ? DType::float32 : members[choose.below(std::ssize(members))];
}

DType Case::dtype_for(strew_op op, DTypeSet types) {
  const bool takes_any = op == STREW_OP_SET || op == STREW_OP_FIRST || op == STREW_OP_COUNT;
  const bool compares = op == STREW_OP_MIN || op == STREW_OP_MAX || op >= STREW_OP_ARGMIN;
  if (!takes_any && choose.chance(90)) {
    types = types - (compares ? kOpaque - DTypeSet{DType::time64} : kOpaque);
  }
  const bool needs_float = op == STREW_OP_DIV || (op >= STREW_OP_VAR && op <= STREW_OP_LOGSUMEXP) ||
                           options.accumulator > STREW_ACCUMULATOR_ELEMENT;
  if (choose.chance(needs_float ? 90 : 25)) types = types - (kAllTypes - kFloats - kComplex);
  return dtype(types);
}

}  // namespace strew::fuzz
