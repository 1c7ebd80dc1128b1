#include "backends/cpu/quantized/window.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/layout.hpp"
#include "spec/quantization.hpp"

// NOLINTBEGIN(bugprone-unchecked-optional-access): every problem here has a scaling

namespace strew::cpu::quantized {
namespace {

constexpr std::int64_t kBufferedColumns = 256;

std::byte* address_of(const void* data) { return static_cast<std::byte*>(const_cast<void*>(data)); }

}  // namespace

Offsets strides_along(const Problem& problem, int axis) {
  const Scaling& scaling = *problem.scaling;
  const int walked = problem.walks[axis];
  return {walked == kNoAxis ? 0 : problem.target.strides[walked], problem.values.strides[axis],
          scaling.scale.strides[axis], scaling.zero_point ? scaling.zero_point->strides[axis] : 0};
}

Window::Window(const Problem& problem, const Axes& axes, FindQuantizeKernel find_kernel)
    : problem_(problem), scatters_(problem.direction == Direction::scatter) {
  for (const int axis : axes) {
    const Offsets strides = strides_along(problem, axis);
    int place = shape_.size();
    while (place > 0 && std::abs(strides_[kCodes][place - 1]) < std::abs(strides[kCodes])) --place;
    shape_.insert(place, problem.values.shape[axis]);
    for (int t = 0; t < kTensors; ++t) strides_[t].insert(place, strides[t]);
  }
  if (shape_.contains(0)) {
    rows_ = 0;
    shape_ = {0};
    strides_.fill({0});
  }
  merge_axes(shape_, strides_);
  for (int axis = 0; axis + 1 < shape_.size(); ++axis) rows_ *= shape_[axis];

  const Scaling& scaling = *problem.scaling;
  dtypes_ = {problem.target.dtype, problem.values.dtype, scaling.scale.dtype,
             scaling.zero_point ? scaling.zero_point->dtype : DType::float32};
  for (int t = 0; t < kTensors; ++t) {
    const std::int64_t stride = strides_[t].back();
    const bool is_contiguous = stride == size_of(dtypes_[t]) || row_elements() == 1;
    is_direct_[t] = t < kScale ? is_contiguous && dtypes_[t] != DType::float64
                               : (is_contiguous || stride == 0) && dtypes_[t] == DType::float32;
    varies_[t] = t < kScale || stride != 0;
    needs_buffers_ = needs_buffers_ || !is_direct_[t];
  }
  kernel_ = find_kernel(scatters_, dtypes_[kCodes],
                        is_direct_[kReals] ? dtypes_[kReals] : DType::float32);
}

STREW_INLINE void Window::move_row(const Addresses& row, std::int64_t ahead) const {
  if (needs_buffers_) {
    return Range{0, row_elements()}.for_each_piece(
        kBufferedColumns, [&](Range columns) { move_through_buffers(row, columns); });
  }
  kernel_({row[kCodes],
           row[kReals],
           {row[kScale], varies_[kScale]},
           {row[kZeroPoint], varies_[kZeroPoint]},
           row_elements(),
           row[kCodes] + ahead});
}

void Window::move(const Offsets* steps, std::int64_t count, Range numbers) const {
  const Scaling& scaling = *problem_.scaling;
  const Addresses bases{address_of(problem_.target.data), address_of(problem_.values.data),
                        address_of(scaling.scale.data),
                        address_of(scaling.zero_point ? scaling.zero_point->data : &kNoZeroPoint)};
  // The rows go in lines, along the axis that is outside a row.
  const int inner = shape_.size() - 2;
  const std::int64_t line = inner < 0 ? 1 : shape_[inner];
  Offsets along{};
  for (int t = 0; inner >= 0 && t < kTensors; ++t) along[t] = strides_[t][inner];

  std::int64_t step = numbers.begin / rows_;
  std::int64_t first = numbers.begin % rows_;
  for (std::int64_t left = numbers.size(); left > 0;) {
    const Offsets within = first == 0 ? Offsets{} : offsets_of_row(first);
    const std::int64_t length = std::min(left, first == 0 ? line : line - first % line);
    const Offsets& own = steps[step];
    const bool is_skipped = own[kCodes] == kSkipped;
    // The steps come in no order that the processor could foresee.
    const std::int64_t next = steps[std::min(step + 1, count - 1)][kCodes];
    const std::int64_t ahead = is_skipped || next == kSkipped ? 0 : next - own[kCodes];
    for (std::int64_t i = 0; i < length; ++i) {
      const auto at = [&](Tensor t) { return bases[t] + (own[t] + within[t] + i * along[t]); };
      if (!is_skipped) {
        move_row({at(kCodes), at(kReals), at(kScale), at(kZeroPoint)}, ahead);
      } else if (!scatters_) {
        fill_row(at(kReals));
      }
    }
    left -= length;
    first += length;
    if (first < rows_) continue;
    first = 0;
    ++step;
  }
}

Offsets Window::offsets_of_row(std::int64_t row) const {
  Offsets offsets{};
  for (int axis = shape_.size() - 2; axis >= 0; row /= shape_[axis--]) {
    for (int t = 0; t < kTensors; ++t) offsets[t] += row % shape_[axis] * strides_[t][axis];
  }
  return offsets;
}

// What is strided, or of a type that the kernel lacks, passes through a contiguous buffer.
void Window::move_through_buffers(const Addresses& row, Range columns) const {
  std::byte buffers[kTensors][kBufferedColumns * sizeof(float)];
  const int written = scatters_ ? kCodes : kReals;
  const auto element = [&](int t, std::int64_t i) {
    return row[t] + (columns.begin + i) * strides_[t].back();
  };
  Addresses given;
  for (int t = 0; t < kTensors; ++t) {
    given[t] = is_direct_[t] ? element(t, 0) : buffers[t];
    if (is_direct_[t] || t == written) continue;
    for (std::int64_t i = 0, count = varies_[t] ? columns.size() : 1; i < count; ++i) {
      if (t == kCodes) {
        buffers[t][i] = *element(t, i);
      } else {
        write_at(buffers[t] + i * sizeof(float), read_float(element(t, i), dtypes_[t]));
      }
    }
  }
  kernel_({given[kCodes],
           given[kReals],
           {given[kScale], varies_[kScale]},
           {given[kZeroPoint], varies_[kZeroPoint]},
           columns.size(),
           given[kCodes]});
  for (std::int64_t i = 0; !is_direct_[written] && i < columns.size(); ++i) {
    if (scatters_) {
      *element(kCodes, i) = buffers[kCodes][i];
    } else {
      write_float(element(kReals, i), dtypes_[kReals],
                  read_as<float>(buffers[kReals] + i * sizeof(float)));
    }
  }
}

void Window::fill_row(std::byte* reals) const {
  const auto size = static_cast<std::size_t>(size_of(dtypes_[kReals]));
  const std::int64_t stride = strides_[kReals].back();
  if (is_direct_[kReals] && problem_.fill == decltype(problem_.fill){}) {
    std::memset(reals, 0, size * row_elements());
    return;
  }
  for (std::int64_t i = 0; i < row_elements(); ++i)
    std::memcpy(reals + i * stride, problem_.fill.data(), size);
}

}  // namespace strew::cpu::quantized

// NOLINTEND(bugprone-unchecked-optional-access)
