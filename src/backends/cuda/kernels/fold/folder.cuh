#pragma once

#include <cstdint>
#include <type_traits>

#include "backends/cuda/kernels/conversions.cuh"
#include "backends/cuda/kernels/lanes.cuh"
#include "spec/dispatch.hpp"

// Running values, in registers.

namespace strew::cuda {

/// The reductions that are common enough to get wide lanes and unrolled loops.
template <class Types>
inline constexpr bool kIsCommon =
    std::is_floating_point_v<Computed<typename Types::Element>> &&
    !std::is_same_v<typename Types::Combine, Mul> && !std::is_same_v<typename Types::Combine, Div>;

/// The life of one element, as in the reference loop.
template <class Types>
class Folder {
 public:
  using Element = typename Types::Element;
  using Running = typename Types::Running;
  using Combine = typename Types::Combine;

  /// `first` is the old value, or without `include_self` the first update.
  __device__ __forceinline__ void start(Element first) { running_ = convert<Running>(first); }

  __device__ __forceinline__ void take(Element update, const Reduction& reduction) {
    running_ = fold(running_, update, make_combine<Combine>(reduction.nan));
  }

  [[nodiscard]] __device__ __forceinline__ Element finish(Element old, std::int64_t updates,
                                                          const Reduction& reduction) const {
    if constexpr (kMayBeMean) {
      if (reduction.op == Op::mean) {
        return mean_of<Element>(running_, updates + reduction.self_count, reduction.mean);
      }
    } else if constexpr (!std::is_empty_v<Combine>) {
      if (reduction.keeps_old_if_nan) return fold(old, running_, SetUnlessNan{});
    }
    return convert<Element>(running_);
  }

 private:
  static constexpr bool kMayBeMean =
      std::is_same_v<Combine, Add> && !(std::is_integral_v<Element> && sizeof(Running) <= 8);

  Running running_;
};

template <class Lane, class Element>
struct ElementsOf {
  Element at[sizeof(Lane) / sizeof(Element)];
};

/// A folder for each element of a lane.
template <class Types, class Lane>
class LaneFolder {
 public:
  __device__ __forceinline__ void start(Lane first) {
    const auto elements = bits_as<Elements>(first);
#pragma unroll
    for (int i = 0; i < kCount; ++i) folders_[i].start(elements.at[i]);
  }

  __device__ __forceinline__ void take(Lane update, const Reduction& reduction) {
    const auto elements = bits_as<Elements>(update);
#pragma unroll
    for (int i = 0; i < kCount; ++i) folders_[i].take(elements.at[i], reduction);
  }

  [[nodiscard]] __device__ __forceinline__ Lane finish(Lane old, std::int64_t updates,
                                                       const Reduction& reduction) const {
    auto elements = bits_as<Elements>(old);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      elements.at[i] = folders_[i].finish(elements.at[i], updates, reduction);
    }
    return bits_as<Lane>(elements);
  }

  __device__ __forceinline__ void resume(const Folder<Types>* carried) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) folders_[i] = carried[i];
  }

  __device__ __forceinline__ void suspend(Folder<Types>* carried) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) carried[i] = folders_[i];
  }

 private:
  static constexpr int kCount = sizeof(Lane) / sizeof(typename Types::Element);
  using Elements = ElementsOf<Lane, typename Types::Element>;

  Folder<Types> folders_[kCount];
};

}  // namespace strew::cuda
