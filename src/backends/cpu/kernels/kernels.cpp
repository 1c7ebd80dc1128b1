#include "backends/cpu/kernels/kernels.hpp"

#include "backends/cpu/kernels/apply.hpp"
#include "backends/cpu/kernels/exact.hpp"
#include "backends/cpu/kernels/fold_runs.hpp"
#include "backends/cpu/kernels/resolve.hpp"
#include "backends/cpu/kernels/stream.hpp"
#include "backends/cpu/kernels/stream_rows.hpp"
#include "backends/cpu/kernels/stream_tuples.hpp"
#include "spec/dispatch.hpp"

// Built once per instruction set, with STREW_ISA naming it.

namespace strew::cpu::STREW_ISA {

extern const SegmentKernels kSegmentKernels;
extern const MessageKernels kMessageKernels;

namespace {

template <class To, class From>
constexpr ApplyKernel copy_kernel() {
  if constexpr (!std::is_same_v<To, From>) {
    return Apply<To, From, Set>::run;
  } else {
    using Bits = std::conditional_t<
        sizeof(To) <= 2, std::conditional_t<sizeof(To) == 1, std::uint8_t, std::uint16_t>,
        std::conditional_t<sizeof(To) == 4, std::uint32_t,
                           std::conditional_t<sizeof(To) == 8, std::uint64_t, Bytes16>>>;
    return Apply<Bits, Bits, Set>::run;
  }
}

template <class Reducer>
FoldKernels kernels_of(Reducer /*reducer*/, const Reduction& reduction) {
  using Element = Reducer::Element;
  using State = Reducer::State;
  using Combine = Reducer::Combine;
  constexpr bool kSums = std::is_same_v<Combine, Add>;
  if constexpr (kIsComplex<Element> && (kSums || std::is_same_v<Combine, Sub>)) {
    return {};  // the nest has split these into reals
  } else {
    FoldKernels kernels{};
    kernels.apply = Apply<State, Element, Combine>::run;
    kernels.init = copy_kernel<State, Element>();
    if constexpr (std::is_same_v<State, Element>) {
      kernels.scatter_stream[0] = StreamSteps<Element, Combine, std::int32_t, false>::run;
      kernels.scatter_stream[1] = StreamSteps<Element, Combine, std::int64_t, false>::run;
      if constexpr (std::is_arithmetic_v<Element> && sizeof(Element) >= 4) {
        kernels.scatter_row_stream[0] = StreamRows<Element, Combine, std::int32_t>::run;
        kernels.scatter_row_stream[1] = StreamRows<Element, Combine, std::int64_t>::run;
      }
      if constexpr (std::is_same_v<Combine, Set> ||
                    (std::is_arithmetic_v<Element> && sizeof(Element) >= 4))
        kernels.scatter_tuple_stream = StreamTuples<Element, Combine, false>::run;
    }
    constexpr bool kIsCommon =
        kSums || (std::is_same_v<State, Element> &&
                  (std::is_same_v<Combine, Sub> || !std::is_empty_v<Combine>));
    if constexpr (kIsCommon && std::is_floating_point_v<State>) {
      kernels.fold_runs = FoldRuns<State, Element, Combine>::run;
    }
    if constexpr (std::is_same_v<Combine, Set>) {
      kernels.gather_stream[0] = StreamSteps<Element, Combine, std::int32_t, true>::run;
      kernels.gather_stream[1] = StreamSteps<Element, Combine, std::int64_t, true>::run;
      kernels.gather_row_stream[0] = GatherRows<std::int32_t>::run<sizeof(Element)>;
      kernels.gather_row_stream[1] = GatherRows<std::int64_t>::run<sizeof(Element)>;
      kernels.gather_tuple_stream = StreamTuples<Element, Combine, true>::run;
    }
    // Any wider running value is a mean's.
    if constexpr (!std::is_same_v<State, Int128> && sizeof(State) <= 2 * sizeof(Element))
      kernels.store = copy_kernel<Element, State>();
    if constexpr (Reducer::kMayUseCount) {
      if (reduction.op == Op::mean) {
        kernels.finish = finish_rows<Reducer>;
        kernels.store = nullptr;
      }
    }
    if constexpr (!std::is_empty_v<Combine>) {
      if (reduction.keeps_old_if_nan()) kernels.store = Apply<Element, Element, SetUnlessNan>::run;
    }
    return kernels;
  }
}

FoldKernels fold_kernels(const Reduction& reduction) {
  if (reduction.exact) return exact_kernels(reduction.element);
  return with_reducer(reduction, [&](auto reducer) { return kernels_of(reducer, reduction); });
}

}  // namespace

const Kernels kKernels{fold_kernels,
                       write_ramp,
                       unpack,
                       resolve,
                       count_plain,
                       keep,
                       {largest<std::int32_t>, largest<std::int64_t>},
                       &kSegmentKernels,
                       &kMessageKernels};

}  // namespace strew::cpu::STREW_ISA
