#pragma once

#include <cstdint>
#include <cstdlib>

#include "backends/cuda/kernels/reals.cuh"
#include "backends/cuda/kernels/segments/launchers.hpp"

// Finds the rows and the columns of matrices.

namespace strew::cuda {

/// The elements in a wide lane of these kernels, whatever their type.
inline constexpr int kLaneColumns = 4;

/// One column of a matrix, by row.
struct Line {
  std::byte* first;
  std::int64_t stride;

  __device__ __forceinline__ std::byte* operator[](std::int64_t row) const {
    return first + row * stride;
  }
};

__device__ __forceinline__ Line line_of(const Matrix& matrix, const Columns& columns,
                                        std::int64_t column) {
  std::int64_t offset = 0;
  int axis = 0;
#pragma unroll 1
  for (; axis < columns.axis_count - 1; ++axis) {
    const Division split = columns.extents[axis].divide(column);
    offset += split.remainder * matrix.column_strides[axis];
    column = split.quotient;
  }
  return {matrix.data + offset + column * matrix.column_strides[axis], matrix.row_stride};
}

/// Numbers each lane of each row, so that neighbouring threads read neighbouring addresses.
class Items {
 public:
  struct Item {
    std::int64_t row;
    std::int64_t lane;
  };

  Items(std::int64_t rows, std::int64_t lanes, const Matrix& read)
      : count_(rows * lanes),
        rows_are_finer_(read.row_stride != 0 &&
                        std::abs(read.row_stride) < std::abs(read.column_strides[0])),
        finer_(rows_are_finer_ ? rows : lanes) {}

  [[nodiscard]] STREW_INLINE std::int64_t count() const { return count_; }

  __device__ __forceinline__ Item operator[](std::int64_t number) const {
    const auto [coarse, fine] = finer_.divide(number);
    return rows_are_finer_ ? Item{fine, coarse} : Item{coarse, fine};
  }

 private:
  std::int64_t count_;
  bool rows_are_finer_;
  Divisor finer_;
};

/// Whether `Packed<kLaneColumns>` can be read at each row of a matrix, and at each multiple of its
/// column strides from axis `first_axis` on.
inline bool is_aligned_for_lanes(const Matrix& matrix, const Columns& columns, int first_axis) {
  auto bits = reinterpret_cast<std::intptr_t>(matrix.data) | matrix.row_stride;
  for (int axis = first_axis; axis < columns.axis_count; ++axis)
    bits |= matrix.column_strides[axis];
  return kFloats.contains(matrix.dtype) && matrix.bytes <= sizeof(float) &&
         bits % (std::int64_t{kLaneColumns} * matrix.bytes) == 0;
}

// Out of line, so that its 128-bit arithmetic costs the usual case no registers.
[[gnu::noinline]] static __device__ std::int64_t row_by_rules(const RowIndex& index,
                                                              std::int64_t step,
                                                              std::int32_t* refusal) {
  const Placement placement = index[step];
  if (placement.outcome == IndexOutcome::refused && refusal != nullptr) __stwt(refusal, 1);
  return placement.outcome == IndexOutcome::inside ? placement.coordinate : -1;
}

/// Negative for an index that is skipped or refused.
__device__ __forceinline__ std::int64_t row_of(const RowIndex& index, std::int64_t step,
                                               std::int32_t* refusal = nullptr) {
  std::int64_t row = -1;
  if (index.rule.dtype == DType::int64)
    row = static_cast<std::int64_t>(load_bits(index.entries[step], 8));
  if (index.rule.dtype == DType::int32)
    row = static_cast<std::int32_t>(load_bits(index.entries[step], 4));
  // No policy touches an index that lies inside its axis.
  return row >= 0 && row < index.rule.extent ? row : row_by_rules(index, step, refusal);
}

/// A bit for each column, set if its message passes the gate.
template <class Value, int Count>
__device__ __forceinline__ unsigned passing(const GateMatrices& gate, Packed<Count> at_source,
                                            Packed<Count> at_target, Packed<1> weight) {
  const DType dtype = gate.weights.dtype;
  auto messages = unpack<Value>(gate.is_reversed ? at_target : at_source, dtype);
  const auto factor = real_of<Value>(weight.bits, dtype);
#pragma unroll
  for (int i = 0; i < Count; ++i) messages.at[i] *= factor;
  messages = rounded(messages, dtype);
  const auto extremes =
      gate.has_extremes ? unpack<Value>(gate.is_reversed ? at_source : at_target, dtype) : messages;
  const bool nan_passes = gate.has_extremes && gate.nan_passes;
  unsigned bits = 0;
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    const bool passes = messages.at[i] == extremes.at[i] || (nan_passes && is_nan(messages.at[i]));
    bits |= (passes ? 1U : 0U) << i;
  }
  return bits;
}

}  // namespace strew::cuda
