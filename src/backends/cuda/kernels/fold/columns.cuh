#pragma once

#include <cstdint>
#include <type_traits>

#include "backends/cuda/kernels/fold/states.cuh"

// A column is one lane of one run. A fold gets each of its updates in three phases, so that many
// reads can be in flight: a `ticket` says where the update lies, `fetch` reads it, and `value` is
// the first to wait for it.

namespace strew::cuda {

/// What both kinds of column have.
struct Extent {
  std::byte* target;
  const std::byte* values;
  std::int64_t src_row_unit;
  std::uint32_t begin;
  std::uint32_t end;

  __device__ __forceinline__ Extent(const Runs& runs, const Window& window, std::uint32_t entry,
                                    std::int64_t outer, std::int64_t lane)
      : src_row_unit(window.src_row_unit), begin(runs.begins[entry]), end(runs.ends[entry]) {
    const Corner corner = corner_of(window, outer, lane);
    target = corner.target + runs.sorted.keys[begin] * window.dst_row_unit;
    values = corner.values;
  }
};

template <class T, bool Aligned>
__device__ __forceinline__ T load_if(const std::byte* address) {
  if constexpr (Aligned) {
    return load<T>(address);
  } else {
    return read_as<T>(address);
  }
}

/// The usual kind, whose payloads lead straight to the updates.
template <class Reducer, class Lane>
struct DirectColumn : Extent {
  using Ticket = std::uint32_t;
  using Fetched = Lane;

  /// Null if the values are in sorted order.
  const std::uint32_t* payloads;

  __device__ __forceinline__ DirectColumn(const Runs& runs, const Window& window,
                                          const Folding& folding, std::uint32_t entry,
                                          std::int64_t outer, std::int64_t lane)
      : Extent(runs, window, entry, outer, lane),
        payloads(folding.values_are_sorted ? nullptr : runs.sorted.payloads) {}

  [[nodiscard]] __device__ __forceinline__ Ticket ticket(std::uint32_t place) const {
    return payloads != nullptr ? payloads[place] : place;
  }

  [[nodiscard]] __device__ __forceinline__ Fetched fetch(Ticket src_row,
                                                         std::int64_t offset) const {
    return load<Lane>(values + std::int64_t{src_row} * src_row_unit + offset);
  }

  [[nodiscard]] __device__ __forceinline__ Lane value(Fetched fetched) const { return fetched; }

  /// All three phases, `offset` bytes into the update. `slots` is null unless payloads are slots.
  template <class T, bool Aligned>
  [[nodiscard]] __device__ __forceinline__ T read(std::uint32_t place, std::int64_t offset,
                                                  const std::int64_t* slots = nullptr) const {
    const Ticket payload = ticket(place);
    return load_if<T, Aligned>(
        values + (slots != nullptr ? slots[payload] : payload) * src_row_unit + offset);
  }

  [[nodiscard]] __device__ __forceinline__ StateOf<Reducer>* carried() const { return nullptr; }
  [[nodiscard]] __device__ __forceinline__ bool resumes() const { return false; }
};

/// The kind that has `Folding::sources`, and may have a carry.
template <class Reducer, class Lane>
struct ListedColumn : Extent {
  using Element = typename Reducer::Element;

  struct Ticket {
    std::int64_t src_row;
    Element weight;
  };

  struct Fetched {
    Lane lane;
    Element weight;
  };

  Sources sources;
  StateOf<Reducer>* running = nullptr;
  bool has_begun = false;

  __device__ __forceinline__ ListedColumn(const Runs& runs, const Window& window,
                                          const Folding& folding, std::uint32_t entry,
                                          std::int64_t outer, std::int64_t lane)
      : Extent(runs, window, entry, outer, lane), sources(folding.sources) {
    if (folding.last_only) begin = end - 1;
    if (folding.carry.running == nullptr) return;
    const std::int64_t dst_row = runs.sorted.keys[begin];
    const std::int64_t number = (dst_row * window.outer_size + outer) * window.lanes.value() + lane;
    running = reinterpret_cast<StateOf<Reducer>*>(folding.carry.running) + number * kCount<Lane>;
    has_begun = folding.carry.counts[dst_row] != 0;
  }

  [[nodiscard]] __device__ __forceinline__ Ticket ticket(std::uint32_t place) const {
    const auto* weights = reinterpret_cast<const Element*>(sources.weights);
    return {sources.src_rows[place], weights != nullptr ? weights[place] : Element{}};
  }

  [[nodiscard]] __device__ __forceinline__ Fetched fetch(Ticket ticket, std::int64_t offset) const {
    return {unscaled<Lane, true>(ticket.src_row, offset), ticket.weight};
  }

  [[nodiscard]] __device__ __forceinline__ Lane value(Fetched fetched) const {
    return scaled(fetched.lane, fetched.weight);
  }

  template <class T, bool Aligned>
  [[nodiscard]] __device__ __forceinline__ T read(std::uint32_t place, std::int64_t offset,
                                                  const std::int64_t* /*slots*/ = nullptr) const {
    const Ticket found = ticket(place);
    return scaled(unscaled<T, Aligned>(found.src_row, offset), found.weight);
  }

  /// Where the lane's running values stay between slabs, if they do.
  [[nodiscard]] __device__ __forceinline__ StateOf<Reducer>* carried() const { return running; }
  /// Whether an earlier slab has left them there.
  [[nodiscard]] __device__ __forceinline__ bool resumes() const { return has_begun; }

 private:
  template <class T>
  static constexpr int kCount = sizeof(T) / sizeof(Element);

  template <class T, bool Aligned>
  [[nodiscard]] __device__ __forceinline__ T unscaled(std::int64_t src_row,
                                                      std::int64_t offset) const {
    return load_if<T, Aligned>(values + src_row * src_row_unit + offset);
  }

  // Each product is rounded to the element's type.
  template <class T>
  [[nodiscard]] __device__ __forceinline__ T scaled(T update, Element weight) const {
    if (kIsComplex<Element> || sources.weights == nullptr) return update;
    auto elements = bits_as<ElementsOf<T, Element>>(update);
#pragma unroll
    for (int i = 0; i < kCount<T>; ++i) elements.at[i] = product(elements.at[i], weight);
    return bits_as<T>(elements);
  }

  [[nodiscard]] __device__ __forceinline__ static Element product(Element a, Element b) {
    if constexpr (std::is_integral_v<Element>) {
      using Wrapping = std::make_unsigned_t<Element>;
      return static_cast<Element>(Mul{}(static_cast<Wrapping>(a), static_cast<Wrapping>(b)));
    } else {
      return fold(a, b, Mul{});
    }
  }
};

}  // namespace strew::cuda
