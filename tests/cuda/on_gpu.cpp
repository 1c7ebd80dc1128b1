#include "on_gpu.hpp"

#include <algorithm>
#include <random>

#include "backends/cuda/device/runtime.hpp"
#include "base/formats.hpp"
#include "base/layout.hpp"
#include "harness.hpp"

namespace strew::testing {
namespace {

template <class Real>
void fill_reals(std::vector<std::byte>& buffer, std::mt19937_64& random) {
  for (std::size_t at = 0; at + sizeof(Real) <= buffer.size(); at += sizeof(Real)) {
    const double size = 0.8 + 0.43 * 0x1p-64 * static_cast<double>(random());
    write_at(&buffer[at], convert<Real>(random() % 2 == 0 ? size : -size));
  }
}

}  // namespace

MutableView add_values(Case& test, DType dtype, const Dims& shape, std::mt19937_64& random) {
  MutableView view = add_tensor(test, dtype, shape);
  std::vector<std::byte>& buffer = test.buffers.back();
  if (dtype == DType::float16) {
    fill_reals<Half>(buffer, random);
  } else if (dtype == DType::bfloat16) {
    fill_reals<BFloat16>(buffer, random);
  } else if (dtype == DType::float32 || dtype == DType::complex64) {
    fill_reals<float>(buffer, random);
  } else if (dtype == DType::float64 || dtype == DType::complex128) {
    fill_reals<double>(buffer, random);
  } else {
    for (std::byte& byte : buffer) byte = static_cast<std::byte>(random() | 1U);
  }
  return view;
}

void succeed(cudaError_t result) { expect(result == cudaSuccess, cudaGetErrorString(result)); }

Stream::Stream() { succeed(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking)); }

Stream::~Stream() { cudaStreamDestroy(stream_); }

void Stream::upload(void* to, const void* from, std::size_t bytes) const {
  succeed(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream_));
  succeed(cudaStreamSynchronize(stream_));
}

void Stream::download(void* to, const void* from, std::size_t bytes) const {
  succeed(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream_));
  succeed(cudaStreamSynchronize(stream_));
}

// From the library's pool, since cudaMalloc and cudaFree would take most of the tests' time.
Memory gpu_memory(std::size_t bytes) {
  Memory memory(cuda::allocate_on(kGpu.id, std::max<std::size_t>(bytes, 1), nullptr),
                [](std::byte* taken) { cuda::release_on(kGpu.id, taken, nullptr); });
  succeed(cudaStreamSynchronize(nullptr));
  return memory;
}

Graph::Graph(const Stream& stream, const std::function<void()>& enqueue) : stream_(stream.get()) {
  cudaGraph_t graph = nullptr;
  succeed(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal));
  try {
    enqueue();
  } catch (...) {
    succeed(cudaStreamEndCapture(stream_, &graph));
    cudaGraphDestroy(graph);
    throw;
  }
  succeed(cudaStreamEndCapture(stream_, &graph));
  succeed(cudaGraphInstantiate(&executable_, graph));
  cudaGraphDestroy(graph);
}

Graph::~Graph() { cudaGraphExecDestroy(executable_); }

void Graph::launch() const { succeed(cudaGraphLaunch(executable_, stream_)); }

template <class AnyView>
void OnGpu::move_view(AnyView& view) const {
  view.device = kGpu;
  auto copy = buffers_.begin();
  for (const std::vector<std::byte>& buffer : host_.buffers) {
    const auto offset = reinterpret_cast<std::uintptr_t>(view.data) -
                        reinterpret_cast<std::uintptr_t>(buffer.data());
    if (offset < buffer.size()) {
      view.data = copy->get() + offset;
      return;
    }
    ++copy;
  }
}

View OnGpu::moved(View view) const {
  move_view(view);
  return view;
}

MutableView OnGpu::moved(MutableView view) const {
  move_view(view);
  return view;
}

OnGpu::OnGpu(Case& host) : request(host.request), host_(host), key_(host.key), gate_(host.gate) {
  for (const auto& buffer : host.buffers) buffers_.push_back(gpu_memory(buffer.size()));
  move_view(request.out);
  for (View* view : {&request.x, &request.indices, &request.updates, &request.source_index})
    move_view(*view);
  if (request.weights) move_view(*request.weights);
  for (auto* factor : {&request.cache_scale, &request.zero_point}) {
    // A single number may also stay on the host.
    if (*factor && ((*factor)->rank() > 0 || host.buffers.size() % 2 == 0)) move_view(**factor);
  }
  for (KeyPart& part : key_) move_view(part.index);
  request.key = key_;
  for (View& view : gate_) move_view(view);
  request.gate = gate_;
  request.options.stream = stream.get();
  upload();
}

void OnGpu::upload() const {
  auto copy = buffers_.begin();
  for (const auto& buffer : host_.buffers)
    stream.upload(copy++->get(), buffer.data(), buffer.size());
}

void OnGpu::download() const {
  auto copy = buffers_.begin();
  for (auto& buffer : host_.buffers) stream.download(buffer.data(), copy++->get(), buffer.size());
}

void OnGpu::use_status() {
  request.options.index_status = reinterpret_cast<std::int32_t*>(status_.get());
  set_status(0);
}

std::int32_t OnGpu::status() const {
  std::int32_t value = 0;
  stream.download(&value, status_.get(), sizeof(value));
  return value;
}

void OnGpu::set_status(std::int32_t value) const {
  stream.upload(status_.get(), &value, sizeof(value));
}

MutableView add_tensor(Case& test, DType dtype, const Dims& shape) {
  return {test.buffers.emplace_back(element_count(shape) * size_of(dtype)).data(), dtype, shape};
}

Case Rows::make(std::uint64_t seed) const {
  std::mt19937_64 random(seed);
  Case test;
  Request& request = test.request;
  request.row = &find_operator("scatter");
  request.op = op;
  request.x = request.out = add_values(test, dtype, {rows, width}, random);
  request.updates = add_values(test, dtype, {sources > 0 ? sources : updates, width}, random);
  const MutableView index = add_tensor(test, DType::int64, {updates});
  std::generate_n(static_cast<std::int64_t*>(index.data), updates,
                  [&] { return random() % 100 < hot_percent ? rows / 2 : random() % rows; });
  request.indices = index;
  if (sources == 0) return test;

  const MutableView from = add_tensor(test, DType::int32, {updates});
  std::generate_n(static_cast<std::int32_t*>(from.data), updates,
                  [&] { return static_cast<std::int64_t>(random() % (sources + 1)) - 1; });
  std::optional<View> weights;
  if (!kComplex.contains(dtype)) weights = add_values(test, dtype, {updates}, random);
  request.row = &find_operator("gather_scatter");
  request.source_index = from;
  request.weights = weights;
  request.omits_x = true;
  request.x = {};
  request.options = {.negative = Negative::drop};
  return test;
}

bool mentions(const Error& error, std::string_view text) {
  return std::string_view(error.what()).find(text) != std::string_view::npos;
}

void expect_reference_bits(Case& expected, Case& actual) {
  expected.request.options.backend = Backend::reference;
  Call(expected.request).run();
  if (const auto found = difference(expected, actual)) {
    expect(false, concat(*found, " in ", describe(actual)));
  }
}

}  // namespace strew::testing
