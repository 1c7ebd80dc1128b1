#include <cstring>

#include "backends/cpu/kernels/segments/kernels.hpp"
#include "backends/cpu/machine.hpp"
#include "backends/cpu/passes/host_backend.hpp"
#include "backends/cpu/passes/traverse.hpp"

namespace strew::cpu {
namespace {

// Calls `visit` with a function that compares the elements at two addresses.
template <class Visit>
void with_equal(DType dtype, Equal equal, Visit visit) {
  const auto as = [&]<class Bits>(Bits /*type*/) {
    visit([equal](const std::byte* a, const std::byte* b) {
      return equal(read_as<Bits>(a), read_as<Bits>(b));
    });
  };
  if (size_of(dtype) == 1) return as(std::uint8_t{});
  if (size_of(dtype) == 2) return as(std::uint16_t{});
  return size_of(dtype) == 4 ? as(std::uint32_t{}) : as(std::uint64_t{});
}

// Whether a quick look shows that no element of the span in `a` equals its partner in `b`.
bool differs_throughout(const View& a, const View& b, const Span<3>& span, Equal equal,
                        const Options& options) {
  const std::int64_t size = size_of(a.dtype);
  if (span.strides[2] != 0 || size < 4) return false;
  const auto bits_at = [size](const std::byte* at) -> std::uint64_t {
    return size == 8 ? read_as<std::uint64_t>(at) : read_as<std::uint32_t>(at);
  };
  const std::byte* first = bytes_of(a) + span.offsets[1];
  const std::uint64_t wanted = bits_at(bytes_of(b) + span.offsets[2]);
  if (span.strides[1] == 0) return !equal(bits_at(first), wanted);
  // Only a zero or a NaN can equal other bits than its own.
  const std::uint64_t magnitude = wanted & equal.magnitude;
  if (span.strides[1] != size || magnitude == 0 || magnitude > equal.infinity) return false;
  const auto contains = kernels_for(isa_of(options.tuning)).segments->contains[size / 8];
  return !contains(first, span.count, wanted);
}

}  // namespace

void HostBackend::mark_equal(const MutableView& out, const View& a, const View& b, Equal equal,
                             const Dims& weights, std::int64_t none, const Options& options) const {
  with_equal(a.dtype, equal, [&](auto is_equal) {
    const auto visit = [=, to = static_cast<std::byte*>(out.data), first = bytes_of(a),
                        second = bytes_of(b)](const Span<4> span) {
      for (std::int64_t i = 0; i < span.count; ++i) {
        const std::int64_t hit =
            is_equal(first + span.offset(1, i), second + span.offset(2, i)) ? -1 : 0;
        write_at(to + span.offset(0, i), (span.offset(3, i) & hit) | (none & ~hit));
      }
    };
    for_each_span<4>(out.shape, {out.strides, a.strides, b.strides, weights}, options, visit);
  });
}

void HostBackend::fill_where_equal(const MutableView& out, const View& a, const View& b,
                                   Equal equal, const Scalar& value, const Options& options) const {
  const auto size = static_cast<std::size_t>(size_of(value.dtype));
  with_equal(a.dtype, equal, [&](auto is_equal) {
    for_each_span<3>(
        out.shape, {out.strides, a.strides, b.strides}, options, [&](const Span<3> span) {
          if (differs_throughout(a, b, span, equal, options)) return;
          for (std::int64_t i = 0; i < span.count; ++i) {
            if (!is_equal(bytes_of(a) + span.offset(1, i), bytes_of(b) + span.offset(2, i)))
              continue;
            std::memcpy(static_cast<std::byte*>(out.data) + span.offset(0, i), value.bytes.data(),
                        size);
          }
        });
  });
}

}  // namespace strew::cpu
