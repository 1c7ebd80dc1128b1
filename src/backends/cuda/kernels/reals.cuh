#pragma once

#include <cstdint>

#include "backends/cuda/kernels/conversions.cuh"
#include "backends/cuda/kernels/lanes.cuh"
#include "spec/conversion.hpp"

// Real floats whose type is known only at run time. All threads take the same branch, so one kernel
// serves every type at little cost.

namespace strew::cuda {

/// Returns `visit(Element{})`.
template <class Visit>
__device__ __forceinline__ auto with_float(DType dtype, Visit visit) {
  if (dtype == DType::float32) return visit(float{});
  if (dtype == DType::bfloat16) return visit(BFloat16{});
  if (dtype == DType::float16) return visit(Half{});
  return visit(double{});
}

/// Neighbours in a row.
template <class Value, int Count>
struct Numbers {
  Value at[Count];
};

/// Up to a wide lane of elements, as they lie in memory.
template <int Count>
struct Packed {
  WideLane lane;

  /// Elements of 2 or 4 `bytes`, at an address that is aligned for all of them together.
  __device__ __forceinline__ static Packed read(const std::byte* address, unsigned bytes) {
    if (bytes == 4) return {load<WideLane>(address)};
    const auto bits = load<std::uint64_t>(address);
    return {{{static_cast<std::uint32_t>(bits), static_cast<std::uint32_t>(bits >> 32U), 0, 0}}};
  }

  __device__ __forceinline__ void write(std::byte* address, unsigned bytes) const {
    if (bytes == 4) return store(address, lane);
    store(address, read_as<std::uint64_t>(&lane));
  }
};

/// One element of up to 8 bytes, at any address.
template <>
struct Packed<1> {
  std::uint64_t bits;

  __device__ __forceinline__ static Packed read(const std::byte* address, unsigned bytes) {
    return {load_bits(address, bytes)};
  }

  __device__ __forceinline__ void write(std::byte* address, unsigned bytes) const {
    store_bits(address, bits, bytes);
  }
};

template <class Value, class Element>
__device__ __forceinline__ Value widen(Element element) {
  return convert<Value>(convert<Computed<Element>>(element));
}

template <class Value, class Element, int Count>
inline constexpr bool kHolds =
    sizeof(Element) <= sizeof(Value) && sizeof(Numbers<Element, Count>) <= sizeof(Packed<Count>);

/// `Value` must be no narrower than `dtype`, here and in `pack`.
template <class Value, int Count>
__device__ __forceinline__ Numbers<Value, Count> unpack(Packed<Count> packed, DType dtype) {
  return with_float(dtype, [&]<class Element>(Element) {
    Numbers<Value, Count> values{};
    if constexpr (kHolds<Value, Element, Count>) {
      const auto elements = read_as<Numbers<Element, Count>>(&packed);
#pragma unroll
      for (int i = 0; i < Count; ++i) values.at[i] = widen<Value>(elements.at[i]);
    }
    return values;
  });
}

template <class Value, int Count>
__device__ __forceinline__ Packed<Count> pack(Numbers<Value, Count> values, DType dtype) {
  return with_float(dtype, [&]<class Element>(Element) {
    Packed<Count> packed{};
    if constexpr (kHolds<Value, Element, Count>) {
      Numbers<Element, Count> elements;
#pragma unroll
      for (int i = 0; i < Count; ++i) elements.at[i] = convert<Element>(values.at[i]);
      write_at(&packed, elements);
    }
    return packed;
  });
}

/// The nearest values that `dtype` has.
template <class Value, int Count>
__device__ __forceinline__ Numbers<Value, Count> rounded(Numbers<Value, Count> values,
                                                         DType dtype) {
  return with_float(dtype, [&]<class Element>(Element) {
    if constexpr (sizeof(Element) < sizeof(Value)) {
#pragma unroll
      for (int i = 0; i < Count; ++i) values.at[i] = widen<Value>(convert<Element>(values.at[i]));
    }
    return values;
  });
}

// The same for single numbers.

template <class Value = double>
__device__ __forceinline__ Value real_of(std::uint64_t bits, DType dtype) {
  return unpack<Value>(Packed<1>{bits}, dtype).at[0];
}

template <class Value>
__device__ __forceinline__ std::uint64_t bits_of_real(Value value, DType dtype) {
  return pack(Numbers<Value, 1>{{value}}, dtype).bits;
}

template <class Value>
__device__ __forceinline__ Value rounded_real(Value value, DType dtype) {
  return rounded(Numbers<Value, 1>{{value}}, dtype).at[0];
}

// Out of line, as it is rare and has many cases.
[[gnu::noinline]] static __device__ double converted_integer(std::uint64_t bits, DType from,
                                                             DType to) {
  const WideNumber number = read_number(reinterpret_cast<const std::byte*>(&bits), from);
  return with_float(
      to, [&]<class Element>(Element) { return widen<double>(real_part<Element>(number, from)); });
}

/// A bool, an integer or a real float, once it has been converted to the float type `to`.
__device__ __forceinline__ double converted_real(std::uint64_t bits, DType from, DType to) {
  if (from < DType::float16) return converted_integer(bits, from, to);
  const double value = real_of(bits, from);
  return from == to ? value : rounded_real(value, to);
}

}  // namespace strew::cuda
