#include "c_api/options.hpp"

#include "c_api/structs.hpp"
#include "strew/runtime.hpp"

namespace strew::c_api {
namespace {

// The C numbers are fixed for ever. While C++ shares them a cast converts, and the library's own
// checks refuse the unknown ones.
template <class Enum>
constexpr bool same(int number, Enum value) {
  return number == static_cast<int>(value);
}

static_assert(same(STREW_OP_SET, Op::set) && same(STREW_OP_ADD, Op::add) &&
              same(STREW_OP_SUB, Op::sub) && same(STREW_OP_MUL, Op::mul) &&
              same(STREW_OP_DIV, Op::div) && same(STREW_OP_MIN, Op::min) &&
              same(STREW_OP_MAX, Op::max) && same(STREW_OP_MEAN, Op::mean) &&
              same(STREW_OP_AND, Op::bit_and) && same(STREW_OP_OR, Op::bit_or) &&
              same(STREW_OP_XOR, Op::bit_xor) && same(STREW_OP_FIRST, Op::first) &&
              same(STREW_OP_COUNT, Op::count) && same(STREW_OP_VAR, Op::var) &&
              same(STREW_OP_STD, Op::std) && same(STREW_OP_LOGSUMEXP, Op::logsumexp) &&
              same(STREW_OP_ARGMIN, Op::argmin) && same(STREW_OP_ARGMAX, Op::argmax));
static_assert(same(STREW_NEGATIVE_FROM_END, Negative::from_end) &&
              same(STREW_NEGATIVE_DROP, Negative::drop) &&
              same(STREW_NEGATIVE_OUT_OF_RANGE, Negative::out_of_range));
static_assert(same(STREW_BOUNDS_ERROR, Bounds::error) && same(STREW_BOUNDS_DROP, Bounds::drop) &&
              same(STREW_BOUNDS_CLAMP, Bounds::clamp) && same(STREW_BOUNDS_CROP, Bounds::crop) &&
              same(STREW_BOUNDS_PERIODIC, Bounds::periodic));
static_assert(same(STREW_ACCUMULATOR_AUTO, Accumulator::automatic) &&
              same(STREW_ACCUMULATOR_ELEMENT, Accumulator::element) &&
              same(STREW_ACCUMULATOR_FLOAT16, Accumulator::float16) &&
              same(STREW_ACCUMULATOR_BFLOAT16, Accumulator::bfloat16) &&
              same(STREW_ACCUMULATOR_FLOAT32, Accumulator::float32) &&
              same(STREW_ACCUMULATOR_FLOAT64, Accumulator::float64) &&
              same(STREW_ACCUMULATOR_COMPLEX64, Accumulator::complex64) &&
              same(STREW_ACCUMULATOR_COMPLEX128, Accumulator::complex128) &&
              same(STREW_ACCUMULATOR_EXACT, Accumulator::exact));
static_assert(same(STREW_NAN_PROPAGATE, Nan::propagate) && same(STREW_NAN_SKIP, Nan::skip));
static_assert(same(STREW_BACKEND_REFERENCE, Backend::reference));

bool to_flag(std::int64_t value, std::string_view name) {
  if (value != 0 && value != 1) fail_value(name, " is ", value, ", but must be 0 or 1");
  return value == 1;
}

}  // namespace

int LentThreads::concurrency() const { return get_num_threads(); }

Options to_options(const strew_options* options, std::optional<DType> element,
                   LentThreads& threads) {
  if (options == nullptr) return {};
  const strew_options given = read_struct(options, "options");
  Options result{.negative = static_cast<Negative>(given.negative),
                 .bounds = static_cast<Bounds>(given.bounds),
                 .accumulator = static_cast<Accumulator>(given.accumulator),
                 .include_self = !to_flag(given.exclude_self, "exclude_self"),
                 .nan = static_cast<Nan>(given.nan),
                 .threads = to_int(given.threads, "threads"),
                 .backend = static_cast<Backend>(given.backend),
                 .stream = given.stream,
                 .index_status = given.index_status,
                 .include_zeros = to_flag(given.include_zeros, "include_zeros"),
                 .segment_axis = to_int(given.segment_axis, "segment_axis"),
                 .ddof = given.ddof,
                 .tuning = tuning_for_tests};
  if (element && given.fill_value != nullptr)
    result.fill_value = Scalar(*element, given.fill_value);
  if (given.scratch_limit != 0) result.scratch_limit = given.scratch_limit;
  if (given.parallel_for != nullptr) {
    threads = LentThreads(given.parallel_for, given.pool);
    result.executor = &threads;
  }
  return result;
}

}  // namespace strew::c_api
