#include "backends/cuda/passes/pointers.hpp"

#include <vector>

#include "backends/cuda/device/runtime.hpp"
#include "backends/cuda/pipeline/geometry.hpp"
#include "backends/cuda/pipeline/run_context.hpp"
#include "base/fail.hpp"
#include "spec/pointers.hpp"

namespace strew::cuda {
namespace {

// Strides under which an element's offset is its coordinate on the last axis.
Dims along_lines(int rank) {
  Dims strides = Dims::filled(rank, 0);
  strides.back() = 1;
  return strides;
}

}  // namespace

Pointers pointers_of(const View& pointers, std::int64_t extent) {
  return {operand_of(pointers), pointers.strides.back(), pointers.shape.back(), extent};
}

void refuse_bad_pointers(const View& pointers, std::int64_t extent, std::string_view name,
                         Queue queue) {
  if (pointers.shape.contains(0)) return;
  std::int32_t* refusal = refusal_word(const_cast<std::int32_t*>(queue.gate), queue.stream);
  check_pointers(walk_of(pointers.shape, {pointers.strides, along_lines(pointers.rank())}),
                 pointers_of(pointers, extent), refusal, queue.stream);
  if (queue.gate != nullptr) return;
  wait_for(queue.stream);
  if (*refusal == 0) return;
  std::vector<std::byte> copy;
  strew::check_pointers(copy_to_host(pointers, copy, queue.stream), extent, name);
  fail_index(name, " changed while the call was reading it");
}

void expand_pointers(const MutableView& ids, const View& pointers, std::string_view name,
                     Queue queue) {
  const std::int64_t extent = ids.shape.back();
  refuse_bad_pointers(pointers, extent, name, queue);
  if (ids.shape.contains(0)) return;
  Dims line_strides = pointers.strides;
  line_strides.back() = 0;
  search_pointers(walk_of(ids.shape, {line_strides, along_lines(ids.rank())}),
                  pointers_of(pointers, extent), static_cast<std::int64_t*>(ids.data),
                  queue.stream);
}

}  // namespace strew::cuda
