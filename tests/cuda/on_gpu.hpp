#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <random>
#include <vector>

#include "support/random_case.hpp"

namespace strew::testing {

inline constexpr Device kGpu{Device::Kind::cuda, 0};

void succeed(cudaError_t result);

/// A stream that is not ordered with the default one, so that work on the wrong stream shows.
class Stream {
 public:
  Stream();
  Stream(const Stream&) = delete;
  ~Stream();

  [[nodiscard]] cudaStream_t get() const { return stream_; }

  /// Both wait for the copy.
  void upload(void* to, const void* from, std::size_t bytes) const;
  void download(void* to, const void* from, std::size_t bytes) const;

 private:
  cudaStream_t stream_ = nullptr;
};

using Memory = std::unique_ptr<std::byte, void (*)(std::byte*)>;

/// Work that uses it must have finished before it is destroyed.
Memory gpu_memory(std::size_t bytes);

/// What `enqueue` puts on a stream, to be run any number of times.
class Graph {
 public:
  Graph(const Stream& stream, const std::function<void()>& enqueue);
  Graph(const Graph&) = delete;
  ~Graph();

  void launch() const;

 private:
  cudaStream_t stream_;
  cudaGraphExec_t executable_ = nullptr;
};

/// A copy of a case in GPU memory, with a stream of its own.
class OnGpu {
 public:
  explicit OnGpu(Case& host);

  /// Copy all of the case's memory.
  void upload() const;
  void download() const;

  /// Gives the request a status word.
  void use_status();
  [[nodiscard]] std::int32_t status() const;
  void set_status(std::int32_t value) const;

  /// The copy of a tensor in the case's memory.
  [[nodiscard]] View moved(View view) const;
  [[nodiscard]] MutableView moved(MutableView view) const;

  Stream stream;
  Request request;

 private:
  template <class AnyView>
  void move_view(AnyView& view) const;

  Case& host_;
  std::vector<Memory> buffers_;
  std::vector<KeyPart> key_;
  std::vector<View> gate_;
  Memory status_ = gpu_memory(sizeof(std::int32_t));
};

/// Adds a dense tensor of zeros to a case.
MutableView add_tensor(Case& test, DType dtype, const Dims& shape);

/// Adds a dense tensor of random numbers, whose floats are near 1 or -1.
MutableView add_values(Case& test, DType dtype, const Dims& shape, std::mt19937_64& random);

/// A scatter of whole rows, in place, whose floats depend on their order.
struct Rows {
  DType dtype = DType::float32;
  Op op = Op::add;
  std::int64_t rows = 50;
  std::int64_t width = 8;
  std::int64_t updates = 300;
  /// The share of updates that go to one row.
  unsigned hot_percent = 0;

  /// If not 0, it is a weighted `gather_scatter` from this many rows, and some sources are -1.
  std::int64_t sources = 0;

  [[nodiscard]] Case make(std::uint64_t seed = 0) const;
};

bool mentions(const Error& error, std::string_view text);

/// Runs the reference loop on `expected`, and fails unless `actual` has its bits.
void expect_reference_bits(Case& expected, Case& actual);

}  // namespace strew::testing
