#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "c_api/options.hpp"
#include "case.hpp"
#include "support/odd_float_mode.hpp"
#include "tally.hpp"

// Makes each case's call on the reference back end and on the tuned one, and compares all memory.

namespace strew::fuzz {
namespace {

struct Outcome {
  strew_status status;
  std::string message;

  friend bool operator==(const Outcome&, const Outcome&) = default;
};

Outcome outcome_of(strew_status status) {
  return {status, status == STREW_OK ? "accepted" : strew_last_error()};
}

void require(bool holds, const Case& test, const std::string& promise) {
  if (holds) return;
  const strew_options& given = test.options;
  const Tuning& tuning = c_api::tuning_for_tests;
  std::fprintf(stderr,
               "%s: %s\n%s%snegative %d, bounds %d, accumulator %d, nan %d, exclude_self %d, "
               "threads %ld, scratch_limit %zu, strategy %d, cache_bytes %ld\n",
               test.name.c_str(), promise.c_str(), test.details.c_str(),
               test.tensors.describe().c_str(), given.negative, given.bounds, given.accumulator,
               given.nan, given.exclude_self, given.threads, given.scratch_limit,
               static_cast<int>(tuning.strategy), tuning.cache_bytes);
  std::abort();
}

struct Prepared {
  explicit Prepared(const Case& test) : outcome(outcome_of(test.prepare(&size, &executor))) {}
  Prepared(const Prepared&) = delete;
  Prepared& operator=(const Prepared&) = delete;
  ~Prepared() { strew_destroy_executor(executor); }

  // The workspace is dirty, unaligned, and not a byte too long.
  [[nodiscard]] Outcome execute(std::size_t offset) const {
    if (outcome.status != STREW_OK) return outcome;
    std::vector<std::uint8_t> workspace(offset + size, 0xA5);
    return outcome_of(strew_execute(workspace.data() + offset, size, executor, nullptr));
  }

  std::size_t size = 0;
  strew_executor* executor = nullptr;
  Outcome outcome;
};

Outcome run(const Case& test) {
  return test.run ? outcome_of(test.run()) : Prepared(test).execute(0);
}

void tally_paths(const Case& test) {
  const Prepared call(test);
  strew_explanation found{.struct_size = sizeof found};
  if (test.tensors.have_plan()) tally("with a plan");
  if (call.executor == nullptr || strew_explain(call.executor, &found) != STREW_OK) return;
  tally(std::string("kernel: ") + found.kernel);
  if (found.threads > 1) tally(std::string("threaded: ") + found.strategy);
}

void require_agreement(const Outcome& expected, const Outcome& actual, const Case& test) {
  require(actual == expected, test,
          "the reference says \"" + expected.message + "\", not \"" + actual.message + '"');
  require(actual.status != STREW_ERROR_INTERNAL, test, "an internal error: " + actual.message);
}

void compare_first_phases(Case& test) {
  const Prepared tuned(test);
  test.options.backend = STREW_BACKEND_REFERENCE;
  require_agreement(Prepared(test).outcome, tuned.outcome, test);
  if (tuned.outcome.status == STREW_OK) tally("too large to run");
}

// In one phase or two, and in any float mode.
Outcome run_tuned(const Case& test, const Tensors::Contents& before) {
  Choices& choose = test.choose;
  const testing::OddFloatMode mode(choose.below(testing::OddFloatMode::kCount));
  const Prepared call(test);
  require(test.tensors.hold(before), test, "the first phase wrote");
  const bool two_phases = call.executor != nullptr && choose.chance(50);
  Outcome outcome = two_phases ? call.execute(choose.below(8)) : run(test);
  require(mode.still_holds(), test, "the caller's float mode was changed");
  return outcome;
}

void compare_results(Case& test) {
  Tensors& tensors = test.tensors;
  const Tensors::Contents before = tensors.contents();
  test.options.backend = STREW_BACKEND_REFERENCE;
  const Outcome expected = run(test);
  const Tensors::Contents after = tensors.contents();
  const bool refused = expected.status != STREW_OK;
  require(tensors.inputs_hold(before), test, "the reference changed an input");
  require(!refused || after == before, test, "the reference wrote, and then refused");

  test.options.backend = 0;
  tensors.restore(before);
  const Outcome actual = run_tuned(test, before);
  require_agreement(expected, actual, test);
  require(tensors.hold(after, test.computes && !refused), test,
          refused ? "a refused call wrote" : "the bits are not the reference's");

  if (actual.status == STREW_ERROR_INDEX) tally("refused an index");
  if (actual.status == STREW_ERROR_TYPE) tally("refused a type");
  if (actual.status == STREW_ERROR_VALUE) tally("refused a value");
  if (refused) return;
  tally("accepted");
  if (after == before) return;
  tally("wrote: " + test.name);
  tensors.restore(before);
  tally_paths(test);
}

// Small calls take the threads and strategies of large ones.
Tuning choose_tuning(Choices& choose, const strew_options& options) {
  auto forced = static_cast<Strategy>(choose.between(1, static_cast<int>(Strategy::planned)));
  if (options.accumulator == STREW_ACCUMULATOR_EXACT && choose.chance(50)) forced = Strategy::merge;
  return {.strategy = choose.chance(60) ? forced : Strategy::unset,
          .eager_threads = choose.chance(85),
          .cache_bytes = choose.one_of({0, 0, 256, 2048})};
}

}  // namespace
}  // namespace strew::fuzz

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  return std::atexit(strew::fuzz::report_tally);
}

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

// Half of the inputs are new, or the corpus would drift to a few operators and strategies.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  strew::fuzz::Noise noise{seed};
  if (noise() % 2 == 0) return LLVMFuzzerMutate(data, size, most);
  for (std::uint8_t& byte : std::span(data, most)) byte = static_cast<std::uint8_t>(noise());
  return most;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace strew::fuzz;
  Choices choose({data, size});
  Case test(choose);
  strew::c_api::tuning_for_tests = choose_tuning(choose, test.options);
  choose.chance(15) ? make_segment_call(test) : make_requests(test);
  tally("cases");
  test.tensors.are_real() && test.is_small ? compare_results(test) : compare_first_phases(test);
  return 0;
}
