#include "ops/segments/conversion.hpp"

#include <array>
#include <span>
#include <utility>

#include "backends/accelerator.hpp"
#include "backends/registry.hpp"
#include "base/fail.hpp"
#include "ops/segments/traverse.hpp"
#include "spec/conversion.hpp"

namespace strew::segments {
namespace {

// Elements pass through a block of wide numbers, so that no loop knows more than one type.
constexpr std::int64_t kBlock = 256;

template <DType From>
void read_block(std::span<WideNumber> block, const std::byte* from, std::int64_t stride) {
  for (std::int64_t i = 0; i < std::ssize(block); ++i)
    block[i] = read_number(from + i * stride, From);
}

template <DType To>
void write_block(std::span<WideNumber> block, DType from, std::byte* to, std::int64_t stride) {
  for (std::int64_t i = 0; i < std::ssize(block); ++i) {
    write_number(to + i * stride, To, block[i], from);
  }
}

struct BlockLoops {
  decltype(&read_block<DType::boolean>) read;
  decltype(&write_block<DType::boolean>) write;
};

const BlockLoops& loops_for(DType dtype) {
  static constexpr auto kLoops = []<int... Numbers>(std::integer_sequence<int, Numbers...>) {
    return std::array{
        BlockLoops{read_block<DType{Numbers + 1}>, write_block<DType{Numbers + 1}>}...};
  }(std::make_integer_sequence<int, static_cast<int>(DType::complex128)>{});
  return kLoops[static_cast<int>(dtype) - 1];
}

// Bool, integers, floats and complex numbers count from 0.
int kind_of(DType dtype) {
  return kIntegers.contains(dtype)  ? 1
         : kFloats.contains(dtype)  ? 2
         : kComplex.contains(dtype) ? 3
                                    : 0;
}

}  // namespace

void check_conversion(DType from, DType to) {
  if (kOpaque.contains(from) || kOpaque.contains(to) || kind_of(from) > kind_of(to)) {
    fail_type("data has dtype ", from, ", which is not converted to a result of ", to,
              "; cast data first");
  }
}

void cast(const MutableView& out, const View& a, const Options& options) {
  if (Workspace::is_rehearsal()) return;
  if (const Accelerator* accelerator = accelerator_for({out, a}, options)) {
    return accelerator->cast(out, a, options);
  }
  const auto read = loops_for(a.dtype).read;
  const auto write = loops_for(out.dtype).write;
  for_each_run<2>(out.shape, {out.strides, a.strides}, options, [&](const Run<2> run) {
    std::array<WideNumber, kBlock> numbers;
    for (std::int64_t done = 0; done < run.count; done += kBlock) {
      const std::span block(numbers.data(), std::min(kBlock, run.count - done));
      read(block, bytes_of(a) + run.offset(1, done), run.strides[1]);
      write(block, a.dtype, static_cast<std::byte*>(out.data) + run.offset(0, done),
            run.strides[0]);
    }
  });
}

Converted::Converted(const View& data, DType dtype, const Options& options) : view_(data) {
  if (data.dtype == dtype) return;
  check_conversion(data.dtype, dtype);
  const View distinct = without_repeats(data);
  const MutableView& copy =
      copy_.emplace(dtype, distinct.shape, data.device, options.stream).view();
  cast(copy, distinct, options);
  view_ = broadcast_to(copy, data.shape, "data");
}

}  // namespace strew::segments
