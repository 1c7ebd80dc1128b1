#include "ops/segments/compare_passes.hpp"

#include <cstring>

#include "backends/accelerator.hpp"
#include "backends/registry.hpp"
#include "base/scalars.hpp"
#include "ops/segments/traverse.hpp"
#include "runtime/workspace.hpp"

namespace strew::segments {
namespace {

Equal equal_for(DType dtype, Equality equality) {
  const std::uint64_t ones = ~std::uint64_t{0} >> (64 - 8 * size_of(dtype));
  const bool numeric = equality == Equality::numeric;
  if (!kFloats.contains(dtype)) return {ones, ones, numeric};
  return {ones >> 1U, read_as<std::uint64_t>(highest_of(dtype).bytes.data()) + 1, numeric};
}

// Calls `visit` with a function that compares the elements at two addresses.
template <class Visit>
void with_equal(DType dtype, Equality equality, Visit visit) {
  const auto as = [&]<class Bits>(Bits /*type*/) {
    visit([equal = equal_for(dtype, equality)](const std::byte* a, const std::byte* b) {
      return equal(read_as<Bits>(a), read_as<Bits>(b));
    });
  };
  if (size_of(dtype) == 1) return as(std::uint8_t{});
  if (size_of(dtype) == 2) return as(std::uint16_t{});
  return size_of(dtype) == 4 ? as(std::uint32_t{}) : as(std::uint64_t{});
}

}  // namespace

void mark_equal(const MutableView& out, const View& a, const View& b, Equality equality,
                const Dims& weights, std::int64_t none, const Options& options) {
  if (Workspace::is_rehearsal()) return;
  if (const Accelerator* accelerator = accelerator_for({out, a, b}, options)) {
    return accelerator->mark_equal(out, a, b, equal_for(a.dtype, equality), weights, none, options);
  }
  with_equal(a.dtype, equality, [&](auto equal) {
    const auto visit = [=, to = static_cast<std::byte*>(out.data), first = bytes_of(a),
                        second = bytes_of(b)](const Run<4> run) {
      for (std::int64_t i = 0; i < run.count; ++i) {
        const std::int64_t hit =
            equal(first + run.offset(1, i), second + run.offset(2, i)) ? -1 : 0;
        write_at(to + run.offset(0, i), (run.offset(3, i) & hit) | (none & ~hit));
      }
    };
    for_each_run<4>(out.shape, {out.strides, a.strides, b.strides, weights}, options, visit);
  });
}

void fill_where_equal(const MutableView& out, const View& a, const View& b, const Scalar& value,
                      const Options& options) {
  if (Workspace::is_rehearsal()) return;
  if (const Accelerator* accelerator = accelerator_for({out, a, b}, options)) {
    return accelerator->fill_where_equal(out, a, b, equal_for(a.dtype, Equality::numeric), value,
                                         options);
  }
  const auto size = static_cast<std::size_t>(size_of(value.dtype));
  with_equal(a.dtype, Equality::numeric, [&](auto equal) {
    for_each_run<3>(out.shape, {out.strides, a.strides, b.strides}, options, [&](const Run<3> run) {
      for (std::int64_t i = 0; i < run.count; ++i) {
        if (!equal(bytes_of(a) + run.offset(1, i), bytes_of(b) + run.offset(2, i))) continue;
        std::memcpy(static_cast<std::byte*>(out.data) + run.offset(0, i), value.bytes.data(), size);
      }
    });
  });
}

}  // namespace strew::segments
