#include "strew/names.hpp"

#include "base/spelling.hpp"
#include "strew/operator.hpp"

namespace strew {
namespace {

template <class... Names>
constexpr auto spelling(std::string_view option, Names... names) {
  return std::array<std::string_view, sizeof...(Names) + 1>{option, names...};
}

}  // namespace

template <>
constexpr auto kSpelling<DType> = spelling(
    "dtype", "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "bfloat16", "float32", "float64", "complex64", "complex128", "float8_e4m3fn",
    "float8_e5m2", "time64", "bytes1", "bytes2", "bytes4", "bytes8", "bytes16");
template <>
constexpr auto kSpelling<Negative> = spelling("negative", "from_end", "drop", "out_of_range");
template <>
constexpr auto kSpelling<Bounds> = spelling("bounds", "error", "drop", "clamp", "crop", "periodic");
template <>
constexpr auto kSpelling<Accumulator> =
    spelling("accumulator", "auto", "element", "float16", "bfloat16", "float32", "float64",
             "complex64", "complex128", "exact");
template <>
constexpr auto kSpelling<Nan> = spelling("nan", "propagate", "skip");
template <>
constexpr auto kSpelling<Backend> = spelling("backend", "reference");
template <>
constexpr auto kSpelling<Isa> = spelling("instruction set", "baseline", "avx2", "avx512");
template <>
constexpr auto kSpelling<Strategy> = spelling("strategy", "split", "scan", "partition", "sort",
                                              "last_writer", "planned", "merge", "tables", "runs");
template <>
constexpr auto kSpelling<Form> =
    spelling("form", "slices", "nd", "elements", "windows", "cache", "key", "paged");

STREW_NAMED(DType);
STREW_NAMED(Negative);
STREW_NAMED(Bounds);
STREW_NAMED(Accumulator);
STREW_NAMED(Nan);
STREW_NAMED(Backend);
STREW_NAMED(Isa);
STREW_NAMED(Strategy);
STREW_NAMED(Form);

std::ostream& operator<<(std::ostream& stream, DTypeSet types) {
  const char* separator = "";
  for (std::size_t i = 1; i < kSpelling<DType>.size(); ++i) {
    if (!types.contains(static_cast<DType>(i))) continue;
    stream << separator << kSpelling<DType>[i];
    separator = ", ";
  }
  return stream;
}

std::ostream& operator<<(std::ostream& stream, Device device) {
  if (device.kind == Device::Kind::cpu) return stream << "cpu";
  return stream << "cuda:" << device.id;
}

}  // namespace strew
