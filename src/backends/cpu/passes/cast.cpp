#include <array>
#include <span>
#include <utility>

#include "backends/cpu/passes/host_backend.hpp"
#include "backends/cpu/passes/traverse.hpp"
#include "spec/conversion.hpp"

namespace strew::cpu {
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

}  // namespace

void HostBackend::cast(const MutableView& out, const View& a, const Options& options) const {
  const auto read = loops_for(a.dtype).read;
  const auto write = loops_for(out.dtype).write;
  for_each_span<2>(out.shape, {out.strides, a.strides}, options, [&](const Span<2> span) {
    std::array<WideNumber, kBlock> numbers;
    for (std::int64_t done = 0; done < span.count; done += kBlock) {
      const std::span block(numbers.data(), std::min(kBlock, span.count - done));
      read(block, bytes_of(a) + span.offset(1, done), span.strides[1]);
      write(block, a.dtype, static_cast<std::byte*>(out.data) + span.offset(0, done),
            span.strides[0]);
    }
  });
}

}  // namespace strew::cpu
