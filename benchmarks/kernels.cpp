// The CPU kernels on one thread and on data that stays in cache, for each instruction set that
// this machine has. A name reads op/type/instruction set/row width.

#include <benchmark/benchmark.h>

#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "strew/names.hpp"
#include "strew/strew.hpp"

namespace {

using strew::DType;
using strew::Isa;
using strew::Op;

constexpr std::int64_t kUpdateElements = std::int64_t{1} << 16;
constexpr std::int64_t kUpdatesPerRow = 8;

// Repeated, this byte is a normal number of moderate size in every floating type.
constexpr std::byte kFill{0x3c};

// `Op::unset` stands for the gather.
void time_kernel(benchmark::State& state, Op op, DType dtype, Isa isa) {
  const std::int64_t width = state.range(0);
  const std::int64_t steps = kUpdateElements / width;
  const std::int64_t rows = steps / kUpdatesPerRow;
  const std::int64_t row_bytes = width * strew::size_of(dtype);

  std::vector<std::byte> x_memory(static_cast<std::size_t>(rows * row_bytes), kFill);
  std::vector<std::byte> update_memory(static_cast<std::size_t>(steps * row_bytes), kFill);
  const strew::MutableView x(x_memory.data(), dtype, {rows, width});
  const strew::MutableView updates(update_memory.data(), dtype, {steps, width});

  std::mt19937_64 random(static_cast<std::uint64_t>(width));
  std::uniform_int_distribution<std::int64_t> any_row(0, rows - 1);
  std::vector<std::int64_t> index(static_cast<std::size_t>(steps));
  for (std::int64_t& row : index) row = any_row(random);

  const strew::Options options{.threads = 1, .tuning = {.isa = isa}};
  while (state.KeepRunning()) {
    if (op == Op::unset) {
      strew::gather(updates, x, index, 0, options);
    } else {
      strew::scatter(x, x, index, updates, op, 0, options);
    }
    benchmark::ClobberMemory();
  }
  state.SetItemsProcessed(state.iterations() * steps * width);
  state.SetBytesProcessed(state.iterations() * steps * row_bytes);
}

void add_benchmark(Op op, DType dtype, Isa isa) {
  std::string name(op == Op::unset ? "gather" : strew::name_of(op));
  for (const std::string_view part : {strew::name_of(dtype), strew::name_of(isa)}) {
    name.append("/").append(part);
  }
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the registry owns it
  auto* family = benchmark::RegisterBenchmark(name.c_str(), time_kernel, op, dtype, isa);
  family->Unit(benchmark::kMicrosecond)->MinTime(0.05);
  for (const std::int64_t width : {1, 3, 8, 64, 768}) family->Arg(width);
}

}  // namespace

int main(int argc, char** argv) {
  for (const Isa isa : strew::available_isas()) {
    for (const Op op : {Op::add, Op::max}) {
      for (const DType dtype :
           {DType::float16, DType::bfloat16, DType::float32, DType::float64, DType::int32}) {
        add_benchmark(op, dtype, isa);
      }
    }
    for (const Op op : {Op::set, Op::unset}) add_benchmark(op, DType::float32, isa);
  }
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
