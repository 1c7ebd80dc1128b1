#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "choices.hpp"
#include "strew/dtype.hpp"
#include "strew/strew.h"

namespace strew::fuzz {

using Shape = std::vector<std::int64_t>;

/// The most elements that a call may touch and still be run.
inline constexpr std::int64_t kMostElements = 100'000;

/// As a float, so that no product overflows.
double count_of(const Shape& shape);
Shape shape_of(const strew_tensor& tensor);

/// The tensors of one case, in any layout. Each has a heap block of just its span, so that
/// AddressSanitizer sees a step outside.
class Tensors {
 public:
  using Contents = std::vector<std::vector<std::uint8_t>>;

  explicit Tensors(Choices& choose) : choose_(choose) {}

  const strew_tensor* output(const Shape& shape, DType dtype);
  /// It may repeat elements, or lie in the memory of the latest output.
  const strew_tensor* input(const Shape& shape, DType dtype);
  /// Entries whose coordinate on `tuple_axis` is c are mostly below `ends[c]`.
  const strew_tensor* indices(const Shape& shape, DType dtype, const Shape& ends,
                              int tuple_axis = -1);
  /// A plan's index in the place of `index`, if a plan accepts it.
  const strew_tensor* planned(const strew_tensor* index, const Shape& size, bool tuples,
                              const strew_options& options);
  /// The same for a plan of offsets that mostly cut `steps` into `size` segments.
  const strew_tensor* planned_from_offsets(const strew_tensor* index, std::int64_t steps,
                                           std::int64_t size, const strew_options& options);

  /// False if a tensor claims more memory than it has, so that no call may read the data.
  [[nodiscard]] bool are_real() const { return are_real_; }
  [[nodiscard]] bool have_plan() const { return !plans_.empty(); }

  [[nodiscard]] Contents contents() const;
  void restore(const Contents& contents);
  /// `computed` lets one NaN in an output stand for another.
  [[nodiscard]] bool hold(const Contents& expected, bool computed = false) const;
  [[nodiscard]] bool inputs_hold(const Contents& expected) const;
  [[nodiscard]] std::string describe() const;

 private:
  struct Tensor {
    strew_tensor c{};
    DType dtype = DType::float32;
    Shape shape;
    Shape strides;
    std::vector<std::uint8_t> memory;
    /// The bytes in front of the lowest element.
    std::size_t padding = 0;
    bool is_output = false;
  };

  Tensor& make(const Shape& shape, DType dtype, bool is_output);
  void lay_out(Tensor& tensor);
  void allocate(Tensor& tensor);
  void fill(Tensor& tensor);
  const strew_tensor* finish(Tensor& tensor);

  Choices& choose_;
  std::list<Tensor> tensors_;
  std::vector<std::unique_ptr<strew_plan, void (*)(strew_plan*)>> plans_;
  Tensor* output_ = nullptr;
  bool are_real_ = true;
};

}  // namespace strew::fuzz
