#include "ops/segments/unique_ids.hpp"

#include <vector>

#include "backends/registry.hpp"
#include "base/fail.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "lowering/planned.hpp"
#include "ops/segments/ids.hpp"
#include "spec/planned_index.hpp"
#include "strew/segments.hpp"

namespace strew {
namespace segments {
namespace {

constexpr std::string_view kName = "coalesce";

IdRule id_rule_for(const View& ids, std::optional<std::int64_t> num_segments, Options options) {
  if (ids.plan != nullptr) {
    lowering::adopt_policies(ids, options);
    const Dims& size = ids.plan->size;
    if (size.size() != 1 || size[0] != num_segments.value_or(size[0])) {
      fail_value("the plan was made for size ", size, ", which is not the number of segments");
    }
    num_segments = size[0];
  }
  const Operator& reduce = find_operator("segment_reduce");
  const Negative negative =
      options.negative == Negative::unset ? reduce.negative : options.negative;
  const Bounds bounds = options.bounds == Bounds::unset ? reduce.bounds : options.bounds;
  if (name_of(negative).empty() || name_of(bounds).empty()) {
    fail_value("negative or bounds has an unknown value");
  }
  if (num_segments.value_or(0) < 0) {
    fail_value("num_segments is ", *num_segments, ", but cannot be negative");
  }
  IdRule rule{{num_segments.value_or(0), 1, ids.dtype, negative, bounds}, num_segments.has_value()};
  const bool moves_ids =
      negative == Negative::from_end || bounds == Bounds::clamp || bounds == Bounds::periodic;
  if (!num_segments && moves_ids && kSigned.contains(ids.dtype)) {
    rule.axis.extent = count_ids({.row = &reduce, .indices = ids, .options = options});
  }
  return rule;
}

// Names the first of `ids`, on the host, that `rule` refuses.
[[noreturn]] void refuse(const View& ids, const IdRule& rule) {
  for (std::int64_t position = 0, count = element_count(ids.shape); position < count; ++position) {
    const Dims at = unravel(position, ids.shape);
    if (place_id(address_at(ids, at), rule).outcome != IndexOutcome::refused) continue;
    const Int128 id = read_index(address_at(ids, at), ids.dtype).value;
    const bool padding = id < 0 && rule.axis.negative == Negative::out_of_range;
    fail_index("ids", at, " is ", id, ", but ",
               padding ? "cannot be negative" : concat("there are ", rule.axis.extent, " segments"),
               padding ? "; pass negative=\"drop\" if negative ids are padding"
                       : "; pass bounds=\"drop\" to skip such ids");
  }
  fail_index("ids changed while the call was reading them");
}

DistinctIds find_distinct(const View& ids, const IdRule& rule, const Options& options) {
  const DeviceBackend& backend = backend_for({ids}, options);
  if (ids.shape.contains(0)) return {};
  if (auto found = backend.find_distinct(ids, rule, options)) return *found;
  std::vector<std::byte> copy;
  refuse(backend.download(ids, copy, options.stream), rule);
}

}  // namespace

FoundIds find_ids(const View& ids, std::optional<std::int64_t> num_segments, const Options& options,
                  std::int64_t unranked_limit) {
  return named(kName, [&] {
    check_view(ids, "ids");
    const DType dtype = ids.dtype;
    if (!kIntegers.contains(dtype)) fail_type("ids have dtype ", dtype, ", but must be integers");
    IdRule rule = id_rule_for(ids, num_segments, options);
    // A plan would bring its own policies and size to the sum.
    if (ids.plan == nullptr) rule.unranked_limit = unranked_limit;
    const DistinctIds found = find_distinct(ids, rule, options);
    if (found.largest > read_index(highest_of(dtype).bytes.data(), dtype).value) {
      fail_type("a negative id stands for ", found.largest, ", which ", dtype,
                " cannot hold; cast ids to int64");
    }
    // Integers are little-endian, so a narrow one is the start of a wide one.
    const View sorted(found.sorted, dtype, {found.size}, {sizeof(std::uint64_t)}, ids.device);
    if (found.inverse == nullptr && found.size > 0) return FoundIds{found, sorted, std::nullopt};
    View ranks(found.inverse, ids.shape);
    ranks.device = ids.device;
    return FoundIds{found, sorted, ranks};
  });
}

}  // namespace segments

UniqueIds::UniqueIds(const View& ids, std::optional<std::int64_t> num_segments,
                     const Options& options) {
  const segments::FoundIds found = segments::find_ids(ids, num_segments, options);
  memory_ = found.distinct.memory;
  sorted_ = found.sorted;
  inverse_ = found.ranks.value();
}

void UniqueIds::note_use(void* stream) const {
  if (memory_) memory_->note_use(stream);
}

}  // namespace strew
