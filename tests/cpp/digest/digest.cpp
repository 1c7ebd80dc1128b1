#include <cmath>
#include <cstdint>
#include <iostream>
#include <limits>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "base/fail.hpp"
#include "base/formats.hpp"
#include "strew/strew.hpp"
#include "support/random_case.hpp"

// Prints a line for each of many seeded calls, with a hash of its result. Every build must print
// the same lines, whatever its compiler and processor.

namespace strew::testing {
namespace {

// FNV-1a.
class Hash {
 public:
  Hash& add(std::span<const std::byte> bytes) {
    for (const std::byte byte : bytes)
      value_ = (value_ ^ std::to_integer<std::uint64_t>(byte)) * 0x100000001B3U;
    return *this;
  }

  [[nodiscard]] std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 0xCBF29CE484222325U;
};

std::uint64_t hash_of(const Case& test) {
  Hash hash;
  for (const auto& buffer : test.buffers) hash.add(buffer);
  return hash.value();
}

// No choice here may change a result, so builds with other instruction sets can still be compared.
void vary_the_path(Options& options, std::mt19937_64& random) {
  static const std::vector<Isa> isas = available_isas();
  constexpr Strategy kStrategies[] = {Strategy::unset,     Strategy::split, Strategy::scan,
                                      Strategy::partition, Strategy::sort,  Strategy::last_writer,
                                      Strategy::merge};
  options.threads = random() % 4 == 0 ? 3 : 1;
  options.tuning = {.isa = isas[random() % isas.size()],
                    .strategy = kStrategies[random() % std::size(kStrategies)],
                    .eager_threads = true,
                    .cache_bytes = random() % 3 == 0 ? 2048 : 0};
}

constexpr std::uint64_t kFirstOfEdges = 10'000;
constexpr std::uint64_t kFirstOfCaches = kFirstOfEdges + 500;

void print_request(std::uint64_t seed) {
  const auto generate = seed >= kFirstOfCaches  ? random_cache
                        : seed >= kFirstOfEdges ? random_edges
                        : seed % 5 == 0         ? random_exact_sum
                        : seed % 7 == 0         ? random_messages
                                                : random_case;
  Case test = generate(seed, seed % 8 == 0 ? 10'000 : 1500);
  test.row.front().quirks.mean_divides_by_root = false;  // which older builds lack
  std::mt19937_64 random(seed);
  vary_the_path(test.request.options, random);
  if (generate == random_edges) test.request.options.tuning.strategy = Strategy::runs;
  // Apart from the result, so that a generator that differs is not taken for a kernel that does.
  const std::uint64_t inputs = hash_of(test);
  const auto refusal = run_or_refusal(test.request);
  unify_nans(test.request);
  std::cout << concat("seed ", seed, ": inputs ", inputs, ", result ", hash_of(test), ", ",
                      refusal.value_or(describe(test)), "\n");
}

// Some scores underflow in a softmax, and a few are not finite.
double random_score(std::mt19937_64& random) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const double specials[] = {0.0, -0.0, kInfinity, -kInfinity, std::nan(""), 1e-40, -740};
  if (random() % 300 == 0) return specials[random() % std::size(specials)];
  const double unit = static_cast<double>(random() >> 11U) * 0x1p-52 - 1;
  return std::ldexp(unit, static_cast<int>(random() % 8));
}

template <class Real>
void print_segments(DType dtype, std::uint64_t seed) {
  constexpr std::int64_t kRows = 200;
  constexpr std::int64_t kSegments = 30;
  std::mt19937_64 random(seed);
  const auto width = static_cast<std::int64_t>(1 + random() % 40);
  std::vector<std::int64_t> ids(kRows);
  for (std::int64_t& id : ids) id = static_cast<std::int64_t>(random() % kSegments);
  std::vector<Real> scores(kRows * width);
  for (Real& score : scores) score = convert<Real>(random_score(random));
  const View data(scores.data(), dtype, {kRows, width});
  Options options;
  vary_the_path(options, random);

  const auto print = [&](std::string_view name, DType type, std::int64_t rows, auto call) {
    std::vector<std::byte> bytes(rows * width * size_of(type));
    const MutableView out(bytes.data(), type, {rows, width});
    call(out);
    unify_nans(out);
    std::cout << concat("seed ", seed, ": result ", Hash().add(bytes).value(), ", ", name, " of ",
                        dtype, data.shape, "\n");
  };
  print("segment_softmax", dtype, kRows,
        [&](const MutableView& out) { segment_softmax(out, data, ids, kSegments, options); });
  print("segment_log_softmax", dtype, kRows,
        [&](const MutableView& out) { segment_log_softmax(out, data, ids, kSegments, options); });
  print("segment_argmax", DType::int64, kSegments,
        [&](const MutableView& out) { segment_argmax(out, data, ids, options); });
  print("segment_reduce", dtype, kSegments,
        [&](const MutableView& out) { segment_reduce(out, data, ids, Op::mean, options); });
  for (const Op op : {Op::std, Op::logsumexp}) {
    print("segment_reduce", dtype, kSegments,
          [&](const MutableView& out) { segment_reduce(out, data, ids, op, options); });
  }
}

void print_all() {
  for (std::uint64_t seed = 0; seed < kFirstOfCaches + 400; ++seed) print_request(seed);
  for (std::uint64_t seed = 0; seed < 25; ++seed) {
    print_segments<Half>(DType::float16, seed);
    print_segments<BFloat16>(DType::bfloat16, seed);
    print_segments<float>(DType::float32, seed);
    print_segments<double>(DType::float64, seed);
  }
}

}  // namespace
}  // namespace strew::testing

int main() {
  try {
    strew::testing::print_all();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
