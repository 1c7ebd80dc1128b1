#include "ops/masked_key.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "backends/mask_reader.hpp"
#include "backends/registry.hpp"
#include "base/layout.hpp"
#include "lowering/lower.hpp"
#include "runtime/passes.hpp"
#include "strew/call.hpp"
#include "strew/error.hpp"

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

// The bytes that an entry of a mask on the leading axes stands for, or 0 if they are no *item* that
// a `MaskReader` can move.
std::int64_t item_bytes_of(const View& x, const View& out, const View& mask, Direction direction) {
  const bool is_in_place = direction == Direction::scatter && x.data == out.data;
  if (!is_row_major(x) || !is_row_major(out) || (may_overlap(x, out) && !is_in_place)) return 0;
  const std::int64_t bytes = byte_count(x) / element_count(mask.shape);
  return bytes <= MaskReader::kMostItemBytes ? bytes : 0;
}

using Item = std::array<std::byte, MaskReader::kMostItemBytes>;

// The updates of the first step, made dense.
Item first_item(const View& values) {
  Item item;
  const View first = select(values, 0, 0);
  const std::int64_t size = size_of(values.dtype);
  for (std::int64_t i = 0, count = element_count(first.shape); i < count; ++i) {
    std::memcpy(&item[i * size], address_at(first, unravel(i, first.shape)), size);
  }
  return item;
}

View zeros(std::int64_t count) {
  static constexpr std::int64_t kZero = 0;
  return {&kZero, DType::int64, {count}, {0}};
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
  /// An element's place on this axis is `origin` plus the dot product of its coordinates with
  /// these.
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

MaskedKey::MaskedKey(const Request& request) : options_(request.options) {
  for (const KeyPart& part : request.key) {
    if (holds_mask(part)) {
      masks_.push_back({part.index, parts_.size()});
      parts_.insert(parts_.end(), part.index.rank(), KeyPart::take(zeros(1)));
    } else {
      parts_.push_back(part);
    }
  }
  // One value fits a selection of any size, so no check can tell what the size is.
  const bool fills = request.op == Op::set && request.updates.rank() == 0 &&
                     request.row->direction == Direction::scatter && request.key.size() == 1;
  if (!fills) pack_masks();
}

void MaskedKey::pack_masks() {
  for (Mask& mask : masks_) {
    if (mask.reader != nullptr) continue;
    mask.reader = host().mask_reader(mask.view, options_);
    mask.count = mask.reader->pack();
    for (int axis = 0; axis < mask.view.rank(); ++axis) {
      parts_[mask.part + axis].index = zeros(mask.count);
    }
  }
}

MutableView MaskedKey::temporary(DType dtype, const Dims& shape) {
  MutableView view(nullptr, dtype, shape);
  memory_.push_back(host().keep(static_cast<std::size_t>(byte_count(view)), {}, nullptr));
  view.data = memory_.back()->data();
  return view;
}

void MaskedKey::write_coordinates() {
  pack_masks();
  for (const Mask& mask : masks_) {
    const std::int64_t count = mask.count;
    const MutableView all = temporary(DType::int64, {mask.view.rank(), count});
    for (int axis = 0; axis < mask.view.rank(); ++axis) {
      Dims only_this = Dims::filled(mask.view.rank(), 0);
      only_this[axis] = 1;
      std::int64_t* own = static_cast<std::int64_t*>(all.data) + axis * count;
      mask.reader->locate(own, only_this, 0);
      parts_[mask.part + axis].index = {own, {count}};
    }
  }
}

// The order of the elements does not matter to a fill, so it follows that of their memory.
bool MaskedKey::fill_in_one_pass(const Request& validated, const Problem& problem) {
  View mask = masks_[0].view;
  View x = validated.x;
  View out = validated.out;
  if (problem.reduction.op != Op::set || !problem.has_plain_updates() || may_overlap(mask, out)) {
    return false;
  }
  for (int axis = 0; axis < mask.rank(); ++axis) {
    const auto* strides = out.strides.begin();
    const auto slowest =
        static_cast<int>(std::max_element(strides + axis, strides + mask.rank()) - strides);
    for (View* view : {&mask, &x, &out}) {
      std::swap(view->shape[axis], view->shape[slowest]);
      std::swap(view->strides[axis], view->strides[slowest]);
    }
  }
  const std::int64_t item_bytes = item_bytes_of(x, out, mask, Direction::scatter);
  if (item_bytes == 0) return false;
  host()
      .mask_reader(mask, options_)
      ->blend(validated.out.data, x.data, first_item(problem.values).data(), item_bytes);
  return true;
}

// Where the mask alone selects, on the leading axes of dense tensors, no index is needed.
bool MaskedKey::run_on_items(const Request& validated, const Problem& problem) {
  const MaskReader& mask = *masks_[0].reader;
  const std::int64_t count = masks_[0].count;
  const View& x = validated.x;
  const MutableView& out = validated.out;
  const View& values = problem.values;
  const bool gathers = problem.direction == Direction::gather;
  if (problem.components.size() != masks_[0].view.rank() ||
      problem.components[0].target_axis != 0 || values.shape[0] != count ||
      !same_elements(problem.target, gathers ? x : View(out))) {
    return false;
  }
  const std::int64_t item_bytes = item_bytes_of(x, out, masks_[0].view, problem.direction);
  if (item_bytes == 0) return false;

  const bool overwrites = problem.reduction.op == Op::set && problem.has_plain_updates();
  if (gathers) {
    mask.compress(out.data, x.data, item_bytes);
  } else if (count == 0 || (overwrites && is_row_major(values) && !may_overlap(values, out))) {
    mask.expand(out.data, x.data, values.data, item_bytes);
  } else if (overwrites && values.strides[0] == 0) {
    mask.blend(out.data, x.data, first_item(values).data(), item_bytes);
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

// Makes one axis of those that the mask names, and gives it one index.
bool MaskedKey::run_with_flat_index(Request& validated) {
  const Mask& mask = masks_[0];
  const auto is_planned = [](const KeyPart& part) { return part.index.plan != nullptr; };
  if (mask.view.rank() == 1 || std::ranges::any_of(parts_, is_planned)) return false;
  View& x = validated.x;
  MutableView& out = validated.out;
  const bool gathers = validated.row->direction == Direction::gather;
  const int first = axis_of(parts_, mask.part, x.rank());
  const FlatAxis flat(gathers ? x : View(out), first, mask.view.rank());
  const FlatAxis flat_in_x(x, first, mask.view.rank());
  if (!gathers && may_overlap_itself(flat.of(out))) return false;

  // The scatter's own copy of `x` would also fill any gaps.
  const bool copies_alike =
      flat.weights == flat_in_x.weights && flat.extent == element_count(mask.view.shape);
  if (gathers || copies_alike || same_elements(x, out)) {
    x = flat_in_x.of(x);
  } else if (validated.out_is_disposable) {
    Call(copy_request(out, x, validated.options)).run();
    x = flat.of(out);
  } else {
    return false;
  }
  if (!gathers) out = flat.of(out);

  const MutableView index = temporary(DType::int64, {mask.count});
  mask.reader->locate(static_cast<std::int64_t*>(index.data), flat.weights, flat.origin);
  std::vector<KeyPart> key = parts_;
  const auto coordinates = key.begin() + static_cast<std::ptrdiff_t>(mask.part);
  *coordinates = KeyPart::take(index);
  key.erase(coordinates + 1, coordinates + mask.view.rank());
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

// NOLINTNEXTLINE(misc-no-recursion)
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
    if (masks_[0].reader == nullptr) {
      if (fill_in_one_pass(validated, problem)) return;
      pack_masks();
      return run(request);
    }
    if (run_on_items(validated, problem) || run_with_flat_index(validated)) return;
  }
  write_coordinates();
  Call(request).run();
}

}  // namespace strew
