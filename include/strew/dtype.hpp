#pragma once

#include <complex>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

namespace strew {

/// Element and index types. Those from `float8_e4m3fn` on have no arithmetic; `bytesN` stands for
/// any other type of that size.
enum class DType : std::int32_t {
  boolean = 1,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
  float8_e4m3fn,
  float8_e5m2,
  /// NumPy's datetimes and timedeltas: int64 ticks, of which the lowest is NaT and acts as NaN.
  time64,
  bytes1,
  bytes2,
  bytes4,
  bytes8,
  bytes16,
};

class DTypeSet {
 public:
  constexpr DTypeSet(std::initializer_list<DType> types) {
    for (const DType type : types) bits_ |= 1U << static_cast<int>(type);
  }

  [[nodiscard]] constexpr bool contains(DType type) const {
    return static_cast<unsigned>(type) < 32 && (bits_ >> static_cast<int>(type) & 1U) != 0;
  }

  friend constexpr DTypeSet operator|(DTypeSet a, DTypeSet b) {
    a.bits_ |= b.bits_;
    return a;
  }
  friend constexpr DTypeSet operator-(DTypeSet a, DTypeSet b) {
    a.bits_ &= ~b.bits_;
    return a;
  }

 private:
  std::uint32_t bits_ = 0;
};

inline constexpr DTypeSet kSigned{DType::int8, DType::int16, DType::int32, DType::int64};
inline constexpr DTypeSet kUnsigned{DType::uint8, DType::uint16, DType::uint32, DType::uint64};
inline constexpr DTypeSet kIntegers = kSigned | kUnsigned;
inline constexpr DTypeSet kFloats{DType::float16, DType::bfloat16, DType::float32, DType::float64};
inline constexpr DTypeSet kComplex{DType::complex64, DType::complex128};
inline constexpr DTypeSet kNumbers = kIntegers | kFloats | kComplex;
inline constexpr DTypeSet kOpaque{DType::float8_e4m3fn, DType::float8_e5m2, DType::time64,
                                  DType::bytes1,        DType::bytes2,      DType::bytes4,
                                  DType::bytes8,        DType::bytes16};
inline constexpr DTypeSet kAllTypes = kNumbers | kOpaque | DTypeSet{DType::boolean};

/// Bytes per element.
constexpr std::int64_t size_of(DType type) {
  using enum DType;
  // As temporaries, these sets would be built anew on every call.
  constexpr DTypeSet kTwo{int16, uint16, float16, bfloat16, bytes2};
  constexpr DTypeSet kFour{int32, uint32, float32, bytes4};
  constexpr DTypeSet kEight{int64, uint64, float64, complex64, time64, bytes8};
  if (kFour.contains(type)) return 4;
  if (kEight.contains(type)) return 8;
  return kTwo.contains(type) ? 2 : type == complex128 || type == bytes16 ? 16 : 1;
}

template <class T>
inline constexpr bool kHasDType =
    (std::is_integral_v<T> && sizeof(T) <= 8) || std::is_same_v<T, float> ||
    std::is_same_v<T, double> || std::is_same_v<T, std::complex<float>> ||
    std::is_same_v<T, std::complex<double>>;

/// The `DType` of a built-in C++ type.
template <class T>
constexpr DType dtype_of() {
  static_assert(kHasDType<T>, "this type has no DType of its own; name one when you make the view");
  using enum DType;
  if constexpr (std::is_same_v<T, bool>) {
    return boolean;
  } else if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    return sizeof(T) == 1 ? int8 : sizeof(T) == 2 ? int16 : sizeof(T) == 4 ? int32 : int64;
  } else if constexpr (std::is_integral_v<T>) {
    return sizeof(T) == 1 ? uint8 : sizeof(T) == 2 ? uint16 : sizeof(T) == 4 ? uint32 : uint64;
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return sizeof(T) == 4 ? float32 : float64;
  } else {
    return sizeof(T) == 8 ? complex64 : complex128;
  }
}

}  // namespace strew
