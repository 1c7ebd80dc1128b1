#include "ops/masked_key.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "backends/packed_mask.hpp"
#include "backends/registry.hpp"
#include "base/fail.hpp"
#include "base/layout.hpp"
#include "lowering/lower.hpp"
#include "runtime/passes.hpp"
#include "strew/call.hpp"

namespace strew {
namespace {

using Kind = KeyPart::Kind;

// Up to this size, a copy of the selected items takes no more scratch than a scatter may.
constexpr std::int64_t kMostCopiedItemBytes = 16;

const DeviceBackend& host() { return select_backend({}, Backend::unset); }

int axes_named(const KeyPart& part) {
  if (holds_mask(part)) return part.index.rank();
  return part.kind == Kind::index || part.kind == Kind::slice ? 1 : 0;
}

// The first axis that `key[part]` names, in a tensor of this rank.
int axis_of(Key key, std::size_t part, int rank) {
  int unnamed = rank;
  for (const KeyPart& any : key) unnamed -= axes_named(any);
  if (unnamed < 0) return rank;
  int axis = 0;
  for (const KeyPart& earlier : key.first(part)) {
    axis += earlier.kind == Kind::ellipsis ? unnamed : axes_named(earlier);
  }
  return axis;
}

bool is_row_major(const View& view) {
  return same_layout(view, View(view.data, view.dtype, view.shape));
}

// Several axes of a tensor as one, whose stride is the greatest that divides all of theirs. Where
// they are not dense, it also has entries in their gaps.
struct FlatAxis {
  FlatAxis(const View& view, int first_axis, int count) : first(first_axis) {
    for (int axis = first; axis < first + count; ++axis) {
      weights.push_back(view.shape[axis] > 1 ? view.strides[axis] : 0);
      stride = std::gcd(stride, weights.back());
    }
    for (int i = 0; i < count && stride != 0; ++i) {
      weights[i] /= stride;
      const std::int64_t reach = (view.shape[first + i] - 1) * weights[i];
      extent += std::abs(reach);
      origin -= std::min<std::int64_t>(reach, 0);
    }
  }

  template <class Memory>
  [[nodiscard]] BasicView<Memory> of(BasicView<Memory> view) const {
    view.data = const_cast<std::byte*>(bytes_of(view)) - origin * stride;
    for (int i = 1; i < weights.size(); ++i) {
      view.shape.erase(first);
      view.strides.erase(first);
    }
    view.shape[first] = extent;
    view.strides[first] = stride;
    return view;
  }

  int first;
  std::int64_t stride = 0;
  std::int64_t extent = 1;
  /// An element's place on this axis is `origin` plus the dot product of its coordinates with these.
  Dims weights;
  std::int64_t origin = 0;
};

}  // namespace

bool masks_fit(Key key, const Dims& shape) {
  for (std::size_t part = 0; part < key.size(); ++part) {
    if (!holds_mask(key[part])) continue;
    const Dims& own = key[part].index.shape;
    const int axis = axis_of(key, part, shape.size());
    if (own.empty() || axis + own.size() > shape.size() ||
        !std::equal(own.begin(), own.end(), shape.begin() + axis)) {
      return false;
    }
  }
  return true;
}

MaskedKey::MaskedKey(Key key, const Options& options) {
  static constexpr std::int64_t kZero = 0;
  for (const KeyPart& part : key) {
    if (!holds_mask(part)) {
      parts_.push_back(part);
      continue;
    }
    masks_.push_back({host().pack_mask(part.index, options), part.index.shape, parts_.size()});
    const View zeros(&kZero, DType::int64, {masks_.back().bits->count()}, {0});
    parts_.insert(parts_.end(), part.index.rank(), KeyPart::take(zeros));
  }
}

MutableView MaskedKey::temporary(DType dtype, const Dims& shape) {
  MutableView view(nullptr, dtype, shape);
  memory_.push_back(host().keep(static_cast<std::size_t>(byte_count(view)), {}, nullptr));
  view.data = memory_.back()->data();
  return view;
}

void MaskedKey::write_coordinates() {
  for (const Mask& mask : masks_) {
    const std::int64_t count = mask.bits->count();
    const MutableView all = temporary(DType::int64, {mask.shape.size(), count});
    for (int axis = 0; axis < mask.shape.size(); ++axis) {
      Dims only_this = Dims::filled(mask.shape.size(), 0);
      only_this[axis] = 1;
      std::int64_t* own = static_cast<std::int64_t*>(all.data) + axis * count;
      mask.bits->locate(own, only_this, 0);
      parts_[mask.part + axis].index = {own, {count}};
    }
  }
}

// Where the mask alone selects, on the leading axes of dense tensors, no index is needed. Returns
// false, with nothing done, for any other call.
bool MaskedKey::run_on_items(const Request& validated, const Problem& problem) {
  const PackedMask& mask = *masks_[0].bits;
  const int rank = masks_[0].shape.size();
  const View& x = validated.x;
  const MutableView& out = validated.out;
  const View& values = problem.values;
  const bool gathers = problem.direction == Direction::gather;
  if (problem.components.size() != rank || problem.components[0].target_axis != 0 ||
      !same_elements(problem.target, gathers ? x : View(out)) || values.shape[0] != mask.count() ||
      !is_row_major(x) || !is_row_major(out) ||
      (may_overlap(x, out) && (gathers || x.data != out.data))) {
    return false;
  }
  const std::int64_t item_bytes = byte_count(x) / element_count(masks_[0].shape);
  if (item_bytes > PackedMask::kMostItemBytes) return false;

  const bool overwrites = problem.reduction.op == Op::set && problem.has_plain_updates();
  if (gathers) {
    mask.compress(out.data, x.data, item_bytes);
  } else if (mask.count() == 0 ||
             (overwrites && is_row_major(values) && !may_overlap(values, out))) {
    mask.expand(out.data, x.data, values.data, item_bytes);
  } else if (overwrites && values.strides[0] == 0) {
    std::array<std::byte, PackedMask::kMostItemBytes> item;
    const View first = select(values, 0, 0);
    const std::int64_t size = size_of(x.dtype);
    for (std::int64_t i = 0; i * size < item_bytes; ++i) {
      std::memcpy(&item[i * size], address_at(first, unravel(i, first.shape)), size);
    }
    mask.blend(out.data, x.data, item.data(), item_bytes);
  } else if (item_bytes <= kMostCopiedItemBytes) {
    // No item is selected twice, so the op is elementwise on the selection.
    Request on_selection = validated;
    on_selection.x = on_selection.out = temporary(x.dtype, values.shape);
    on_selection.key = {};
    Call call(on_selection);
    if (!overwrites) mask.compress(on_selection.out.data, x.data, item_bytes);
    call.run();
    mask.expand(out.data, x.data, on_selection.out.data, item_bytes);
  } else {
    return false;
  }
  return true;
}

// Makes one axis of those that the mask names, and gives it one index. Returns false, with nothing
// written to an output that counts, if the layouts forbid that or another index is refused.
bool MaskedKey::run_with_flat_index(Request& validated) {
  const Mask& mask = masks_[0];
  const auto is_planned = [](const KeyPart& part) { return part.index.plan != nullptr; };
  if (mask.shape.size() == 1 || std::ranges::any_of(parts_, is_planned)) return false;
  View& x = validated.x;
  MutableView& out = validated.out;
  const bool gathers = validated.row->direction == Direction::gather;
  const int first = axis_of(parts_, mask.part, x.rank());
  const FlatAxis flat(gathers ? x : View(out), first, mask.shape.size());
  const FlatAxis flat_in_x(x, first, mask.shape.size());
  if (!gathers && may_overlap_itself(flat.of(out))) return false;

  // The scatter's own copy of `x` would also fill any gaps.
  const bool copies_alike =
      flat.weights == flat_in_x.weights && flat.extent == element_count(mask.shape);
  if (gathers || copies_alike || same_elements(x, out)) {
    x = flat_in_x.of(x);
  } else if (validated.out_is_disposable) {
    Call(copy_request(out, x, validated.options)).run();
    x = flat.of(out);
  } else {
    return false;
  }
  if (!gathers) out = flat.of(out);

  const MutableView index = temporary(DType::int64, {mask.bits->count()});
  mask.bits->locate(static_cast<std::int64_t*>(index.data), flat.weights, flat.origin);
  std::vector<KeyPart> key = parts_;
  const auto coordinates = key.begin() + static_cast<std::ptrdiff_t>(mask.part);
  *coordinates = KeyPart::take(index);
  key.erase(coordinates + 1, coordinates + mask.shape.size());
  validated.key = key;
  try {
    Call(validated).run();
  } catch (const Error& error) {
    // The message must number the axes as the caller does.
    if (error.kind() == ErrorKind::index) return false;
    throw;
  }
  return true;
}

void MaskedKey::run(const Request& request) {
  if (masks_.size() == 1 && !request.x.shape.contains(0) && !request.scale &&
      request.options.backend != Backend::reference) {
    Request validated = request;
    Problem problem;
    lowering::validate_and_default(validated);
    lowering::lower(validated, problem);
    // A dialect has had its say, and must not judge the tensors that stand in for the caller's.
    Operator restated = *validated.row;
    restated.canonicalize = nullptr;
    restated.op = Op::unset;
    restated.quirks = validated.quirks;
    validated.row = &restated;
    if (run_on_items(validated, problem) || run_with_flat_index(validated)) return;
  }
  write_coordinates();
  Call(request).run();
}

}  // namespace strew
