#include "tensors.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <optional>
#include <sstream>

#include "strew/names.hpp"

namespace strew::fuzz {
namespace {

// The bits of a real float, or of each part of a complex one.
struct FloatFormat {
  int bytes;
  int mantissa_bits;

  [[nodiscard]] std::uint64_t sign() const { return std::uint64_t{1} << (8 * bytes - 1); }
  [[nodiscard]] std::uint64_t infinity() const { return sign() - (1ULL << mantissa_bits); }
  [[nodiscard]] bool is_nan(const std::uint8_t* address) const {
    std::uint64_t bits = 0;
    std::memcpy(&bits, address, bytes);
    return (bits & ~sign()) > infinity();
  }
  // From 1/8 to 2 in size: sums of these depend on their order.
  [[nodiscard]] std::uint64_t moderate(std::uint64_t bits) const {
    const std::uint64_t varying = 4ULL << mantissa_bits;
    return (bits & (sign() | (varying - 1))) | (sign() / 2 - varying);
  }
};

std::optional<FloatFormat> format_of(DType dtype) {
  if (dtype == DType::float16) return FloatFormat{2, 10};
  if (dtype == DType::bfloat16) return FloatFormat{2, 7};
  if (dtype == DType::float32 || dtype == DType::complex64) return FloatFormat{4, 23};
  if (dtype == DType::float64 || dtype == DType::complex128) return FloatFormat{8, 52};
  return std::nullopt;
}

strew_dtype encode(DType dtype) {
  const int code = dtype == DType::boolean         ? STREW_CODE_BOOL
                   : dtype == DType::bfloat16      ? STREW_CODE_BFLOAT
                   : dtype == DType::float8_e4m3fn ? STREW_CODE_FLOAT8_E4M3FN
                   : dtype == DType::float8_e5m2   ? STREW_CODE_FLOAT8_E5M2
                   : dtype == DType::time64        ? STREW_CODE_TIME
                   : kSigned.contains(dtype)       ? STREW_CODE_INT
                   : kUnsigned.contains(dtype)     ? STREW_CODE_UINT
                   : kFloats.contains(dtype)       ? STREW_CODE_FLOAT
                   : kComplex.contains(dtype)      ? STREW_CODE_COMPLEX
                                                   : STREW_CODE_OPAQUE;
  return strew_make_dtype(code, 8 * size_of(dtype));
}

// `as_bits` makes a float index a subnormal or a NaN.
void write_index(std::uint8_t* address, DType dtype, std::int64_t value, bool as_bits) {
  const auto single = static_cast<float>(value);
  const auto wide = static_cast<double>(value);
  const void* source = &value;
  if (!as_bits && dtype == DType::float32) source = &single;
  if (!as_bits && dtype == DType::float64) source = &wide;
  std::memcpy(address, source, std::min<std::size_t>(size_of(dtype), sizeof value));
}

bool advance(Shape& position, const Shape& shape) {
  for (auto axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    if (++position[axis] < shape[axis]) return true;
    position[axis] = 0;
  }
  return false;
}

}  // namespace

double count_of(const Shape& shape) {
  double count = 1;
  for (const std::int64_t extent : shape) {
    if (extent <= 0) return 0;
    count *= static_cast<double>(extent);
  }
  return count;
}

Shape shape_of(const strew_tensor& tensor) {
  if (tensor.shape == nullptr || tensor.ndim < 0 || tensor.ndim > STREW_MAX_RANK) return {};
  return {tensor.shape, tensor.shape + tensor.ndim};
}

void Tensors::lay_out(Tensor& tensor) {
  const Shape& shape = tensor.shape;
  const bool too_large = count_of(shape) > kMostElements;
  const bool plain = choose_.chance(50);
  std::vector<std::size_t> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (!plain && choose_.chance(50)) choose_.shuffle(order);
  tensor.strides.resize(shape.size());
  std::uint64_t span = 1;
  for (const std::size_t axis : order) {
    const int repeats = tensor.is_output || plain ? 0 : too_large && shape[axis] > 1000 ? 100 : 15;
    if (choose_.chance(repeats)) continue;
    if (!plain && choose_.chance(20)) span += choose_.between(1, 3);
    const std::uint64_t stride = !plain && choose_.chance(20) ? -span : span;
    tensor.strides[axis] = choose_.oddly(static_cast<std::int64_t>(stride));
    if (shape[axis] <= 1 && choose_.chance(20)) tensor.strides[axis] = choose_.extreme();
    span *= std::max<std::int64_t>(shape[axis], 1);
  }
}

void Tensors::allocate(Tensor& tensor) {
  double below = 0;
  double span = count_of(tensor.shape) > 0 ? 1 : 0;
  for (std::size_t axis = 0; span > 0 && axis < tensor.shape.size(); ++axis) {
    const double reach =
        static_cast<double>(tensor.shape[axis] - 1) * static_cast<double>(tensor.strides[axis]);
    span += std::abs(reach);
    below -= std::min(reach, 0.0);
  }
  if (span > 4 * kMostElements) {
    are_real_ = false;
    span = below = 0;
  }
  const std::size_t size = size_of(tensor.dtype);
  tensor.padding = choose_.chance(15) ? choose_.between(1, 15) : 0;
  const std::size_t bytes = tensor.padding + static_cast<std::size_t>(span) * size;
  tensor.memory.resize(std::max<std::size_t>(bytes, 1));
  tensor.c.data = tensor.memory.data();
  tensor.c.byte_offset = tensor.padding + static_cast<std::size_t>(below) * size;
}

void Tensors::fill(Tensor& tensor) {
  const auto format = format_of(tensor.dtype);
  const std::size_t size = format ? format->bytes : std::min<std::size_t>(size_of(tensor.dtype), 8);
  const int special_percent = choose_.one_of({0, 0, 5, 100});
  Choices bulk = choose_.fork();
  for (std::size_t at = tensor.padding; at + size <= tensor.memory.size(); at += size) {
    std::uint64_t bits = bulk.bits();
    if (tensor.dtype == DType::boolean) bits &= 1U;
    if (format && !bulk.chance(special_percent)) {
      bits = format->moderate(bits);
    } else if (format && bulk.chance(30)) {
      const std::uint64_t infinity = format->infinity();
      bits = (bits & format->sign()) |
             bulk.one_of<std::uint64_t>({0, 1, infinity - 1, infinity, infinity + 1});
    }
    std::memcpy(&tensor.memory[at], &bits, size);
  }
}

Tensors::Tensor& Tensors::make(const Shape& shape, DType dtype, bool is_output) {
  Tensor& tensor = tensors_.emplace_back();
  tensor.is_output = is_output;
  tensor.dtype = dtype;
  if (choose_.is_odd()) tensor.dtype = static_cast<DType>(choose_.between(1, int(DType::bytes16)));
  tensor.shape = shape;
  for (std::int64_t& extent : tensor.shape) extent = choose_.oddly(extent);
  if (choose_.is_odd()) tensor.shape.resize(choose_.below(STREW_MAX_RANK + 2), 1);
  lay_out(tensor);
  tensor.c = strew_make_tensor(nullptr, encode(tensor.dtype),
                               static_cast<std::int32_t>(tensor.shape.size()), tensor.shape.data());
  tensor.c.strides = tensor.strides.data();
  allocate(tensor);
  fill(tensor);
  return tensor;
}

const strew_tensor* Tensors::finish(Tensor& tensor) {
  strew_tensor& c = tensor.c;
  const bool may_overlap = output_ != nullptr && !tensor.is_output &&
                           tensor.dtype != DType::boolean &&
                           tensor.memory.size() <= output_->memory.size();
  if (may_overlap && choose_.chance(8)) {
    const auto room = std::ssize(output_->memory) - std::ssize(tensor.memory);
    auto* place = output_->memory.data() + (choose_.chance(50) ? 0 : choose_.between(0, room));
    if (output_->dtype != DType::boolean) std::ranges::copy(tensor.memory, place);
    c.data = place;
  }
  if (!choose_.is_odd()) return &c;
  switch (choose_.below(6)) {
    case 0:
      c.data = nullptr;
      break;
    case 1:
      c.shape = nullptr;
      break;
    case 2:
      c.ndim = choose_.one_of({-1, STREW_MAX_RANK + 1, INT32_MAX, INT32_MIN});
      break;
    case 3:
      c.device = {choose_.below(15), choose_.below(3) - 1};
      break;
    case 4:
      c.dtype = {std::uint8_t(choose_.below(256)), c.dtype.bits, std::uint16_t(choose_.below(3))};
      are_real_ = false;  // its bytes may not suit the new type
      break;
    default:
      c.strides = nullptr;
      are_real_ = are_real_ && count_of(tensor.shape) <= 1;
  }
  return &c;
}

const strew_tensor* Tensors::output(const Shape& shape, DType dtype) {
  output_ = &make(shape, dtype, true);
  return finish(*output_);
}

const strew_tensor* Tensors::input(const Shape& shape, DType dtype) {
  return finish(make(shape, dtype, false));
}

const strew_tensor* Tensors::indices(const Shape& shape, DType dtype, const Shape& ends,
                                     int tuple_axis) {
  Tensor& tensor = make(shape, dtype, false);
  const double count = count_of(tensor.shape);
  if (!are_real_ || count == 0 || count > kMostElements || ends.empty() ||
      tensor.dtype == DType::boolean) {
    return finish(tensor);
  }
  const int wild_per_mille = choose_.one_of({0, 0, 0, 0, 2, 50, 500});
  const int hot_percent = choose_.one_of({0, 0, 50, 98});
  const int negative_percent = kUnsigned.contains(dtype) ? 0 : choose_.one_of({0, 0, 0, 30});
  const bool ascending = choose_.chance(15);
  Choices bulk = choose_.fork();
  Shape position(tensor.shape.size());
  double done = 0;
  do {
    const bool in_tuple = tuple_axis >= 0 && tuple_axis < std::ssize(position);
    const std::int64_t end = std::clamp<std::int64_t>(
        ends[in_tuple ? position[tuple_axis] % ends.size() : 0], 1, INT64_MAX / 4);
    std::int64_t value = bulk.chance(hot_percent) ? end / 2 : bulk.between(0, end - 1);
    if (ascending) value = static_cast<std::int64_t>(done++ / count * static_cast<double>(end));
    if (size_of(dtype) == 1) value %= 128;
    if (bulk.chance(negative_percent)) value -= end;
    const bool wild = bulk.below(1000) < wild_per_mille;
    if (wild) value = bulk.chance(50) ? bulk.extreme() : bulk.between(-end - 2, end + 2);
    const std::int64_t offset = std::inner_product(position.begin(), position.end(),
                                                   tensor.strides.begin(), std::int64_t{0});
    write_index(&tensor.memory[tensor.c.byte_offset + offset * size_of(tensor.dtype)], tensor.dtype,
                value, wild && bulk.chance(10));
  } while (advance(position, tensor.shape));
  return finish(tensor);
}

const strew_tensor* Tensors::planned(const strew_tensor* index, const Shape& size, bool tuples,
                                     const strew_options& options) {
  double steps = 1;  // which an empty tuple does not make fewer
  for (const std::int64_t extent : shape_of(*index)) steps *= std::max(double(extent), 1.0);
  if (!are_real_ || steps > kMostElements) return index;
  strew_plan* plan = nullptr;
  if (tuples) {
    strew_create_nd_plan(index, {size.data(), size.size()}, &options, &plan);
  } else {
    strew_create_plan(index, choose_.oddly(size[0]), &options, &plan);
  }
  if (plan == nullptr) return index;
  plans_.emplace_back(plan, strew_destroy_plan);
  return strew_plan_index(plan);
}

const strew_tensor* Tensors::planned_from_offsets(const strew_tensor* index, std::int64_t steps,
                                                  std::int64_t size, const strew_options& options) {
  if (!are_real_ || steps > kMostElements || size < 1 || size > kMostElements) return index;
  Shape offsets(size + 1);
  Choices bulk = choose_.fork();
  for (std::int64_t& offset : offsets) offset = bulk.between(0, steps);
  offsets.front() = 0;
  offsets.back() = steps;
  std::ranges::sort(offsets);
  std::int64_t& entry = offsets[choose_.between(0, size)];
  entry = std::min(choose_.oddly(entry), kMostElements);
  const std::int64_t length = size + 1;
  const strew_tensor given = strew_make_tensor(offsets.data(), STREW_INT64, 1, &length);
  strew_plan* plan = nullptr;
  if (strew_create_plan_from_offsets(&given, &options, &plan) != STREW_OK) return index;
  plans_.emplace_back(plan, strew_destroy_plan);
  return strew_plan_index(plan);
}

Tensors::Contents Tensors::contents() const {
  Contents contents;
  for (const Tensor& tensor : tensors_) contents.push_back(tensor.memory);
  return contents;
}

void Tensors::restore(const Contents& contents) {
  auto saved = contents.begin();
  for (Tensor& tensor : tensors_) std::ranges::copy(*saved++, tensor.memory.begin());
}

bool Tensors::hold(const Contents& expected, bool computed) const {
  return std::ranges::equal(tensors_, expected, [&](const Tensor& tensor, const auto& wanted) {
    const auto format = format_of(tensor.dtype);
    if (!computed || !tensor.is_output || !format) return tensor.memory == wanted;
    auto got = tensor.memory;
    for (auto at = tensor.padding; at + format->bytes <= got.size(); at += format->bytes) {
      if (format->is_nan(&got[at]) && format->is_nan(&wanted[at]))
        std::memcpy(&got[at], &wanted[at], format->bytes);
    }
    return got == wanted;
  });
}

bool Tensors::inputs_hold(const Contents& expected) const {
  return std::ranges::equal(tensors_, expected, [](const Tensor& tensor, const auto& wanted) {
    return tensor.is_output || tensor.memory == wanted;
  });
}

std::string Tensors::describe() const {
  std::ostringstream text;
  for (const Tensor& tensor : tensors_) {
    text << (tensor.is_output ? "output " : "input ") << name_of(tensor.dtype) << ", shape";
    for (const std::int64_t extent : tensor.shape) text << ' ' << extent;
    text << ", strides";
    for (const std::int64_t stride : tensor.strides) text << ' ' << stride;
    text << (tensor.c.data == tensor.memory.data() ? "\n" : ", elsewhere\n");
  }
  return text.str();
}

}  // namespace strew::fuzz
