#include "backends/cuda/passes/distinct.hpp"

#include <algorithm>
#include <bit>

#include "backends/cuda/device/kept_memory.hpp"
#include "backends/cuda/device/runtime.hpp"
#include "backends/cuda/pipeline/geometry.hpp"
#include "backends/cuda/pipeline/run_context.hpp"
#include "base/arena.hpp"
#include "base/fail.hpp"
#include "base/layout.hpp"

namespace strew::cuda {
namespace {

// No id is placed above this.
std::uint64_t bound_of(const View& ids, const IdRule& rule, cudaStream_t stream) {
  const auto last = static_cast<std::uint64_t>(std::max<std::int64_t>(rule.axis.extent - 1, 0));
  return rule.bounded ? last : std::max(last, largest_id(ids, stream).value_or(0));
}

DistinctIds keep_distinct(const IdPairs& sorted, const std::uint32_t* ranks, int device,
                          cudaStream_t stream) {
  std::uint32_t size = 0;
  download(&size, ranks + sorted.count - 1, sizeof(size), stream);
  const auto memory =
      keep_memory(device, (std::size_t{sorted.count} + size) * sizeof(std::int64_t), stream);
  auto* inverse = reinterpret_cast<std::int64_t*>(memory->data());
  auto* distinct = reinterpret_cast<std::uint64_t*>(inverse + sorted.count);
  write_distinct(sorted, ranks, distinct, inverse, stream);
  DistinctIds found{memory, distinct, inverse, size};
  if (size > 0) download(&found.largest, distinct + size - 1, sizeof(found.largest), stream);
  wait_for(stream);  // so that any stream may use them
  return found;
}

}  // namespace

std::optional<std::uint64_t> largest_id(const View& ids, cudaStream_t stream) {
  expect_to_wait(stream, "looking up the largest id", "give the number of segments");
  const View distinct = without_repeats(ids);
  const StreamMemory memory(ids.device.id, sizeof(LargestId), stream);
  clear(memory.data(), sizeof(LargestId), stream);
  find_largest(walk_of(distinct.shape, {distinct.strides}), operand_of(ids),
               reinterpret_cast<LargestId*>(memory.data()), stream);
  LargestId largest{};
  download(&largest, memory.data(), sizeof(largest), stream);
  if (largest.found == 0) return std::nullopt;
  return largest.id;
}

std::optional<DistinctIds> find_distinct(const View& ids, const IdRule& rule, cudaStream_t stream) {
  expect_to_wait(stream, "counting the distinct ids", "use segment_reduce, whose shape is known");
  if (element_count(ids.shape) > INT32_MAX) {
    throw Error(ErrorKind::memory, concat("a GPU takes at most ", INT32_MAX, " ids, but there are ",
                                          element_count(ids.shape)));
  }
  const auto count = static_cast<std::uint32_t>(element_count(ids.shape));
  // Only unsigned ids without a bound can use up every key, and none of those is skipped.
  const std::uint64_t bound = bound_of(ids, rule, stream);
  const bool can_skip = bound < UINT64_MAX;
  const std::uint64_t last_key = can_skip ? bound + 1 : bound;
  const auto key_bits = static_cast<int>(std::bit_width(last_key));
  const bool wide = key_bits > 32;
  const std::size_t spare_bytes =
      std::max(sort_scratch_bytes(count, wide, key_bits), scan_scratch_bytes(count));

  IdPairs paired{{}, count, static_cast<std::int64_t>(last_key), can_skip};
  Pairs spare{};
  std::byte* scratch = nullptr;
  const auto carve = [&](Arena arena) {
    for (Pairs* pairs : {&paired.pairs, &spare}) {
      *pairs = {{arena.take<std::byte>(std::int64_t{count} * (wide ? 8 : 4)), wide},
                arena.take<std::uint32_t>(count)};
    }
    scratch = arena.take<std::byte>(static_cast<std::int64_t>(spare_bytes));
    return arena.used();
  };
  const StreamMemory memory(ids.device.id, carve({}) + Arena::kAlignment, stream);
  carve(Arena(Arena::align(memory.data())));

  std::int32_t* refusal = refusal_word(nullptr, stream);
  pair_ids(walk_of(ids.shape, {ids.strides}), operand_of(ids), rule, paired, refusal, stream);
  wait_for(stream);
  if (*refusal != 0) return std::nullopt;
  sort_pairs(paired.pairs, spare, count, key_bits, scratch, spare_bytes, stream);
  mark_firsts(paired, spare.payloads, stream);
  scan_words(spare.payloads, count, scratch, spare_bytes, stream);
  return keep_distinct(paired, spare.payloads, ids.device.id, stream);
}

}  // namespace strew::cuda
