#include "backends/cuda/backend.hpp"

#include "backends/cuda/device/kept_memory.hpp"
#include "backends/cuda/device/runtime.hpp"
#include "backends/cuda/job.hpp"
#include "backends/cuda/passes/distinct.hpp"
#include "backends/cuda/passes/pointers.hpp"
#include "backends/cuda/pipeline/geometry.hpp"
#include "backends/cuda/pipeline/run_context.hpp"
#include "backends/cuda/quantized_job.hpp"
#include "backends/cuda/segments/job.hpp"
#include "base/fail.hpp"
#include "base/layout.hpp"

namespace strew::cuda {
namespace {

cudaStream_t stream_of(void* stream) { return static_cast<cudaStream_t>(stream); }

Queue queue_of(const Options& options) {
  check_status_word(options.index_status);
  return {stream_of(options.stream), options.index_status};
}

Operands operands_of(const View& out, const View& a, const View& b) {
  return {operand_of(out), operand_of(a), operand_of(b)};
}

void compare(const View& out, const View& a, const View& b, Equal equal, const Dims& weights,
             const Outcomes& outcomes, const Options& options) {
  if (out.shape.contains(0)) return;
  const OnDevice current(out.device.id);
  write_comparison(walk_of(out.shape, {out.strides, a.strides, b.strides, weights}),
                   operands_of(out, a, b), equal, outcomes, queue_of(options));
}

class CudaBackend final : public DeviceBackend {
 public:
  [[nodiscard]] Support supports(const Problem& problem) const override {
    if (!problem.reduction.exact) return {};
    return {concat("the tensors are on ", problem.x.device,
                   ", but accumulator exact runs only on the CPU; ",
                   "move them there, or use another accumulator")};
  }

  [[nodiscard]] std::unique_ptr<Job> prepare(const Problem& problem,
                                             const Options& options) const override {
    if (problem.scaling) return prepare_quantized_job(problem, options);
    if (auto job = prepare_segments(problem, options)) return job;
    return prepare_job(problem, options);
  }

  [[nodiscard]] std::unique_ptr<Job> fuse(const Problem& problem,
                                          const Options& options) const override {
    return problem.takes_dots ? fuse_dots(problem, options) : fuse_segments(problem, options);
  }

  [[nodiscard]] std::byte* allocate(std::size_t bytes, Device device, void* stream) const override {
    return allocate_on(device.id, bytes, stream_of(stream));
  }

  void release(std::byte* memory, Device device, void* stream) const noexcept override {
    release_on(device.id, memory, stream_of(stream));
  }

  [[nodiscard]] std::shared_ptr<KeptMemory> keep(std::size_t bytes, Device device,
                                                 void* stream) const override {
    return keep_memory(device.id, bytes, stream_of(stream));
  }

  View download(const View& view, std::vector<std::byte>& copy, void* stream) const override {
    const OnDevice current(view.device.id);
    expect_to_wait(stream_of(stream), "reading the ids", "give the number of segments");
    return copy_to_host(view, copy, stream_of(stream));
  }

  void upload(const MutableView& out, const Scalar& value, void* stream) const override {
    const OnDevice current(out.device.id);
    fill_tensor(out, value, {stream_of(stream), nullptr});
  }

  void cast(const MutableView& out, const View& a, const Options& options) const override {
    if (out.shape.contains(0)) return;
    const OnDevice current(out.device.id);
    cast_numbers(walk_of(out.shape, {out.strides, a.strides}), operand_of(out), operand_of(a),
                 queue_of(options));
  }

  void map(const MutableView& out, const View& a, const View& b, const FloatFunction& function,
           const Options& options) const override {
    if (out.shape.contains(0)) return;
    const OnDevice current(out.device.id);
    map_floats(walk_of(out.shape, {out.strides, a.strides, b.strides}), operands_of(out, a, b),
               function, queue_of(options));
  }

  void mark_equal(const MutableView& out, const View& a, const View& b, Equal equal,
                  const Dims& weights, std::int64_t none, const Options& options) const override {
    compare(out, a, b, equal, weights, {0, static_cast<std::uint64_t>(none), true}, options);
  }

  void fill_where_equal(const MutableView& out, const View& a, const View& b, Equal equal,
                        const Scalar& value, const Options& options) const override {
    compare(out, a, b, equal, Dims::filled(out.rank(), 0),
            {read_as<std::uint64_t>(value.bytes.data()), 0, false}, options);
  }

  void expand_pointers(const MutableView& ids, const View& pointers, std::string_view name,
                       const Options& options) const override {
    const OnDevice current(ids.device.id);
    cuda::expand_pointers(ids, pointers, name, queue_of(options));
  }

  [[nodiscard]] std::optional<std::uint64_t> largest_id(const View& ids,
                                                        const Options& options) const override {
    const OnDevice current(ids.device.id);
    return cuda::largest_id(ids, stream_of(options.stream));
  }

  [[nodiscard]] std::optional<DistinctIds> find_distinct(const View& ids, const IdRule& rule,
                                                         const Options& options) const override {
    const OnDevice current(ids.device.id);
    return cuda::find_distinct(ids, rule, stream_of(options.stream));
  }
};

constexpr CudaBackend kBackend;

}  // namespace

const DeviceBackend* backend() { return &kBackend; }

std::vector<std::string> device_names() {
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess) {
    cudaGetLastError();
    return {};
  }
  std::vector<std::string> names;
  for (int device = 0; device < count; ++device) {
    cudaDeviceProp properties{};
    expect_success(cudaGetDeviceProperties(&properties, device), "describe a GPU");
    names.emplace_back(properties.name);
  }
  return names;
}

}  // namespace strew::cuda
