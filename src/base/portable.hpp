#pragma once

// For code shared by the reference loop, each instruction set's kernels and the GPU. It is always
// inlined, so the linker can never hand an AVX copy of it to baseline code.
#ifdef __CUDACC__
#define STREW_INLINE __host__ __device__ __forceinline__
#else
#define STREW_INLINE [[gnu::always_inline]] inline
#endif

namespace strew {

__extension__ using Int128 = __int128;

/// Reads a value at any alignment.
template <class T>
STREW_INLINE T read_as(const void* address) {
  T value;
  __builtin_memcpy(&value, address, sizeof(T));
  return value;
}

template <class T>
STREW_INLINE void write_at(void* address, const T& value) {
  __builtin_memcpy(address, &value, sizeof(T));
}

template <class To, class From>
STREW_INLINE To bits_as(const From& value) {
  static_assert(sizeof(To) == sizeof(From));
  return read_as<To>(&value);
}

}  // namespace strew
