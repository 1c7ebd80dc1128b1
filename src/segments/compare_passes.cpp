#include "segments/compare_passes.hpp"

#include <cstring>

#include "core/portable.hpp"
#include "segments/support.hpp"
#include "segments/traverse.hpp"

namespace strew::segments {
namespace {

// Compares elements as bits, so that one loop serves every type of a size.
template <class Bits>
struct Equal {
  Bits magnitude;
  /// No magnitude above this is a number.
  Bits infinity;
  bool numeric;

  STREW_INLINE bool operator()(const std::byte* first, const std::byte* second) const {
    const auto a = read_as<Bits>(first);
    const auto b = read_as<Bits>(second);
    if ((a & magnitude) > infinity) return !numeric && (b & magnitude) > infinity;
    // Without a branch on the outcome, which no processor could predict.
    const Bits compared = numeric && (a & magnitude) == 0 ? magnitude : static_cast<Bits>(-1);
    return ((a ^ b) & compared) == 0;
  }
};

template <class Visit>
void with_equal(DType dtype, Equality equality, Visit visit) {
  const auto as = [&]<class Bits>(Bits ones) {
    Equal<Bits> equal{ones, ones, equality == Equality::numeric};
    if (kFloats.contains(dtype)) {
      equal.magnitude >>= 1U;
      equal.infinity = static_cast<Bits>(read_as<Bits>(highest_of(dtype).bytes.data()) + 1U);
    }
    visit(equal);
  };
  if (size_of(dtype) == 1) return as(std::uint8_t{0xFF});
  if (size_of(dtype) == 2) return as(std::uint16_t{0xFFFF});
  return size_of(dtype) == 4 ? as(~std::uint32_t{0}) : as(~std::uint64_t{0});
}

}  // namespace

void mark_equal(const MutableView& out, const View& a, const View& b, Equality equality,
                const Dims& weights, std::int64_t none, const Options& options) {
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
