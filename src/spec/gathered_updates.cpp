#include "spec/gathered_updates.hpp"

#include <bit>
#include <cstdlib>
#include <cstring>

#include "base/layout.hpp"
#include "spec/dispatch.hpp"
#include "spec/edges.hpp"

namespace strew {
namespace {

// `product *= factor`, for two elements of `dtype`.
void multiply(void* product, const void* factor, DType dtype) {
  with_reducer({Op::mul, dtype}, [&]<class Reducer>(Reducer) {
    using Element = Reducer::Element;
    if constexpr (std::is_same_v<typename Reducer::Combine, Mul>) {
      write_at(product, fold(read_as<Element>(product), read_as<Element>(factor), Mul{}));
    }
  });
}

}  // namespace

Dims GatheredUpdates::loop_shape() const {
  Dims extents = shape;
  if (rows) extents[0] = extent(0);
  return extents;
}

std::int64_t GatheredUpdates::heads() const { return scale ? elements_per_row(*scale) : 1; }

bool GatheredUpdates::is_empty() const {
  return rows ? loop_shape().contains(0) : shape.contains(0);
}

bool GatheredUpdates::can_refuse() const {
  return rows && rows->plan == nullptr && extent(0) > 0 && strew::can_refuse(rows->rule);
}

RowIndex GatheredUpdates::row_index() const {
  if (!rows) return {};
  return {{bytes_of(rows->index), rows->index.strides[0]}, rows->rule};
}

StridedArray GatheredUpdates::scales() const {
  if (!scale) return {};
  return {bytes_of(*scale), scale->strides[0]};
}

int GatheredUpdates::column_bits() const {
  if (!rows) return 0;
  auto last = static_cast<std::uint64_t>(size_of(dtype) - 1);
  for (int axis = 1; axis < rank(); ++axis) {
    if (shape[axis] > 1) last += std::abs(strides[axis]) * (shape[axis] - 1);
  }
  return static_cast<int>(std::bit_width(last));
}

std::optional<Bytes16> GatheredUpdates::at(const Dims& position) const {
  Dims in_base = position;
  if (rows) {
    const Placement row = row_index()[position[0]];
    if (row.outcome != IndexOutcome::inside) return std::nullopt;
    in_base[0] = row.coordinate;
  }
  Bytes16 update{};
  std::memcpy(&update, address_at(*this, in_base), static_cast<std::size_t>(size_of(dtype)));
  if (scale) multiply(&update, address_at(*scale, position), dtype);
  return update;
}

}  // namespace strew
