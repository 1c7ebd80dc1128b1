#pragma once

#include <cstdint>
#include <type_traits>

#include "backends/cuda/kernels/conversions.cuh"
#include "backends/cuda/kernels/lanes.cuh"
#include "spec/dispatch.hpp"

// Running values, in registers.

namespace strew::cuda {

/// The reductions that are common enough to get wide lanes and unrolled loops.
template <class Reducer>
inline constexpr bool kIsCommon = std::is_floating_point_v<Computed<typename Reducer::Element>> &&
                                  !std::is_same_v<typename Reducer::Combine, Mul> &&
                                  !std::is_same_v<typename Reducer::Combine, Div>;

template <class Reducer>
using StateOf = typename Reducer::State;

template <class Lane, class Element>
struct ElementsOf {
  Element at[sizeof(Lane) / sizeof(Element)];
};

/// The reducer's state for each element of a lane.
template <class Reducer, class Lane>
class LaneStates {
 public:
  __device__ __forceinline__ void init(Lane first) {
    const auto elements = bits_as<Elements>(first);
#pragma unroll
    for (int i = 0; i < kCount; ++i) states_[i] = Reducer::init(elements.at[i]);
  }

  __device__ __forceinline__ void update(Lane next, const Reduction& reduction) {
    const auto elements = bits_as<Elements>(next);
#pragma unroll
    for (int i = 0; i < kCount; ++i)
      states_[i] = Reducer::update(states_[i], elements.at[i], reduction);
  }

  [[nodiscard]] __device__ __forceinline__ Lane finish(Lane old, std::int64_t updates,
                                                       const Reduction& reduction) const {
    auto elements = bits_as<Elements>(old);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      elements.at[i] = Reducer::finish(states_[i], elements.at[i], updates, reduction);
    }
    return bits_as<Lane>(elements);
  }

  __device__ __forceinline__ void resume(const StateOf<Reducer>* carried) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) states_[i] = carried[i];
  }

  __device__ __forceinline__ void suspend(StateOf<Reducer>* carried) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) carried[i] = states_[i];
  }

 private:
  static constexpr int kCount = sizeof(Lane) / sizeof(typename Reducer::Element);
  using Elements = ElementsOf<Lane, typename Reducer::Element>;

  StateOf<Reducer> states_[kCount];
};

}  // namespace strew::cuda
