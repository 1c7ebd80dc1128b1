#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <vector>

#include "cuda.h"
#include "emulator.hpp"
#include "state.hpp"

// Allocations and copies.

using emulator::current_device;
using emulator::give;
using emulator::kRubbish;
using emulator::spoils_a_capture;

namespace {

constexpr std::size_t kDeviceBytes = std::size_t{1} << 30;
constexpr std::size_t kAllocationAlignment = 256;

enum class Kind : std::uint8_t { device, graph, everywhere };

struct Allocation {
  std::size_t bytes;
  int device;
  Kind kind;
};

// Never destroyed, since a thread's memory may be released while the process exits.
auto& allocations = *new std::map<std::byte*, Allocation>;

cudaError_t allocate(void** memory, std::size_t bytes, Kind kind) {
  ++emulator::log().allocations;
  if (bytes > kDeviceBytes || posix_memalign(memory, kAllocationAlignment, bytes) != 0) {
    return cudaErrorMemoryAllocation;
  }
  std::memset(*memory, kRubbish, bytes);
  allocations[static_cast<std::byte*>(*memory)] = {bytes, current_device(), kind};
  return cudaSuccess;
}

cudaError_t release(void* memory) {
  const auto node = allocations.extract(static_cast<std::byte*>(memory));
  if (node.empty()) return cudaErrorInvalidValue;
  std::memset(memory, kRubbish, node.mapped().bytes);
  std::free(memory);
  return cudaSuccess;
}

void invert_all_but(int device) {
  for (const auto& [memory, allocation] : allocations) {
    if (allocation.device == device || allocation.kind == Kind::everywhere) continue;
    for (std::size_t i = 0; i < allocation.bytes; ++i) memory[i] = ~memory[i];
  }
}

}  // namespace

void emulator::run_on(int device, const std::function<void()>& work) {
  invert_all_but(device);
  work();
  invert_all_but(device);
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute /*attribute*/, CUdeviceptr memory) {
  for (const auto& [begin, allocation] : allocations) {
    if (memory - reinterpret_cast<CUdeviceptr>(begin) >= allocation.bytes) continue;
    *static_cast<int*>(value) = allocation.device;
    return CUDA_SUCCESS;
  }
  return CUDA_ERROR_INVALID_VALUE;
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  if (spoils_a_capture()) return cudaErrorStreamCaptureUnsupported;
  return allocate(memory, bytes, Kind::device);
}

cudaError_t cudaMallocManaged(void** memory, std::size_t bytes) {
  if (spoils_a_capture()) return cudaErrorStreamCaptureUnsupported;
  return allocate(memory, bytes, Kind::everywhere);
}

cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  return cudaMallocManaged(memory, bytes);
}

cudaError_t cudaFree(void* memory) {
  return spoils_a_capture() ? cudaErrorStreamCaptureUnsupported : release(memory);
}

cudaError_t cudaFreeHost(void* memory) { return cudaFree(memory); }

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* /*properties*/) {
  if (!emulator::machine.has_memory_pools) return cudaErrorNotSupported;
  return spoils_a_capture() ? cudaErrorStreamCaptureUnsupported : give<void*>(pool, nullptr);
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr /*attribute*/,
                                    void* /*value*/) {
  return cudaSuccess;
}

// A graph's memory must last for every launch, so it stays with the graph.
cudaError_t cudaMallocAsync(void** memory, std::size_t bytes, cudaStream_t stream) {
  if (!emulator::machine.has_memory_pools) return cudaErrorNotSupported;
  if (!emulator::is_capturing(stream)) return allocate(memory, bytes, Kind::device);
  const cudaError_t result = allocate(memory, bytes, Kind::graph);
  if (result != cudaSuccess) return result;
  return emulator::enqueue(stream, [owner = std::shared_ptr<void>(*memory, release)] {});
}

cudaError_t cudaMallocFromPoolAsync(void** memory, std::size_t bytes, cudaMemPool_t /*pool*/,
                                    cudaStream_t stream) {
  return cudaMallocAsync(memory, bytes, stream);
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  if (!emulator::is_capturing(stream)) return emulator::enqueue(stream, [=] { release(memory); });
  const bool is_own = allocations.at(static_cast<std::byte*>(memory)).kind == Kind::graph;
  return is_own ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaMemsetAsync(void* memory, int value, std::size_t bytes, cudaStream_t stream) {
  return emulator::enqueue(stream, [=] { std::memset(memory, value, bytes); });
}

// Pageable memory is read at once, but a graph keeps only its address.
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (kind != cudaMemcpyHostToDevice || emulator::is_capturing(stream)) {
    return emulator::enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  }
  const auto* first = static_cast<const std::byte*>(from);
  return emulator::enqueue(stream, [=, staged = std::vector(first, first + bytes)] {
    std::memcpy(to, staged.data(), bytes);
  });
}
