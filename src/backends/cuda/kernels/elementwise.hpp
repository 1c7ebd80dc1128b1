#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cuda/kernels/launchers.hpp"
#include "spec/elementwise.hpp"

// The launchers of the passes that are neither a scatter nor a gather. Each says what the tensors
// of its `Walk`, which must not be empty, are.

namespace strew::cuda {

struct Operand {
  std::byte* data;
  DType dtype;
  unsigned bytes;
};

struct Operands {
  Operand out;
  Operand a;
  Operand b;
};

/// Walks `out` and `a`.
void cast_numbers(const Walk& walk, Operand out, Operand a, Queue queue);

/// Walks `out`, `a` and `b`.
void map_floats(const Walk& walk, const Operands& operands, const FloatFunction& function,
                Queue queue);

/// A tensor, or `number` for every element if its data is null.
struct Factor {
  Operand tensor;
  float number;
};

/// Walks `codes`, `reals`, `scale` and `zero_point`.
void quantize_reals(const Walk& walk, Operand codes, Operand reals, Factor scale, Factor zero_point,
                    cudaStream_t stream);

/// Where `marks`, which is null or laid out as the codes, is not 0, an element has the bits `fill`.
struct Skips {
  const std::byte* marks;
  std::uint64_t fill;
};

/// Walks `codes`, `reals` and `scale`.
void dequantize_codes(const Walk& walk, Operand codes, Operand reals, Factor scale, Skips skips,
                      Queue queue);

/// What `write_comparison` writes.
struct Outcomes {
  /// Where the two are equal, this plus the offset in the walk's fourth tensor.
  std::uint64_t equal;
  /// Elsewhere this, if anything.
  std::uint64_t unequal;
  bool writes_unequal;
};

/// Walks `out`, `a` and `b`.
void write_comparison(const Walk& walk, const Operands& operands, Equal equal,
                      const Outcomes& outcomes, Queue queue);

/// Lines of pointers into `extent` elements.
struct Pointers {
  Operand first;
  std::int64_t stride;
  std::int64_t count;
  std::int64_t extent;
};

/// Walks the pointers, and their coordinate within the line.
void check_pointers(const Walk& walk, const Pointers& pointers, std::int32_t* refusal,
                    cudaStream_t stream);

/// Walks the line of each of the dense `ids`, and its coordinate along that.
void search_pointers(const Walk& walk, const Pointers& pointers, std::int64_t* ids,
                     cudaStream_t stream);

/// Must start as zeros.
struct LargestId {
  unsigned long long id;  // as the atomics spell it
  std::int32_t found;
};

/// Walks `ids`, and passes over the negative ones.
void find_largest(const Walk& walk, Operand ids, LargestId* largest, cudaStream_t stream);

/// Ids as keys, with their row-major positions as payloads.
struct IdPairs {
  Pairs pairs;
  std::uint32_t count;
  /// Above every id, if `can_skip`.
  std::int64_t skipped_key;
  bool can_skip;
};

/// Walks `ids`.
void pair_ids(const Walk& walk, Operand ids, const IdRule& rule, const IdPairs& pairs,
              std::int32_t* refusal, cudaStream_t stream);

/// Writes 1 for the first of each id among the sorted pairs, and 0 for the rest.
void mark_firsts(const IdPairs& sorted, std::uint32_t* firsts, cudaStream_t stream);

/// `ranks` is the scan of those marks.
void write_distinct(const IdPairs& sorted, const std::uint32_t* ranks, std::uint64_t* distinct,
                    std::int64_t* inverse, cudaStream_t stream);

}  // namespace strew::cuda
