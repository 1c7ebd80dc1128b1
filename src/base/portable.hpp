#pragma once

#include <type_traits>

// For code shared by the reference loop, each instruction set's kernels and the GPU. It is always
// inlined, so the linker can never hand an AVX copy of it to baseline code.
#ifdef __CUDACC__
#define STREW_INLINE __host__ __device__ __forceinline__
#else
#define STREW_INLINE [[gnu::always_inline]] inline
#endif

namespace strew {

__extension__ using Int128 = __int128;

/// Whether `T` is one of the compiler's vector types.
template <class T>
inline constexpr bool kIsVector = !std::is_class_v<T> && !std::is_array_v<T> &&
                                  !std::is_pointer_v<T> && requires(T lanes) { lanes[0]; };

// With AVX-512, g++ takes a `memcpy` of a vector for one huge integer, whose lanes it can reach
// only by way of the stack.
template <class Vector>
struct [[gnu::packed, gnu::may_alias]] UnalignedVector {
  Vector lanes;
};

/// Reads a value at any alignment.
template <class T>
STREW_INLINE T read_as(const void* address) {
  if constexpr (kIsVector<T>) {
    return static_cast<const UnalignedVector<T>*>(address)->lanes;
  } else {
    T value;
    __builtin_memcpy(&value, address, sizeof(T));
    return value;
  }
}

template <class T>
STREW_INLINE void write_at(void* address, const T& value) {
  if constexpr (kIsVector<T>) {
    static_cast<UnalignedVector<T>*>(address)->lanes = value;
  } else {
    __builtin_memcpy(address, &value, sizeof(T));
  }
}

template <class To, class From>
STREW_INLINE To bits_as(const From& value) {
  static_assert(sizeof(To) == sizeof(From));
  return read_as<To>(&value);
}

}  // namespace strew
