#include "backends/cpu/kernels/kernels.hpp"

#include "backends/cpu/kernels/apply.hpp"
#include "backends/cpu/kernels/exact.hpp"
#include "backends/cpu/kernels/fold_runs.hpp"
#include "backends/cpu/kernels/resolve.hpp"
#include "backends/cpu/kernels/stream.hpp"
#include "backends/cpu/kernels/stream_rows.hpp"

// Built once per instruction set, with STREW_ISA naming it.

namespace strew::cpu::STREW_ISA {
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

template <class Element, class Running, class Combine>
FoldKernels kernels_of(Arithmetic<Element, Running, Combine> /*types*/,
                       const Reduction& reduction) {
  constexpr bool kSums = std::is_same_v<Combine, Add>;
  if constexpr (kIsComplex<Element> && (kSums || std::is_same_v<Combine, Sub>)) {
    return {};  // the nest has split these into reals
  } else {
    FoldKernels kernels{};
    kernels.apply = Apply<Running, Element, Combine>::run;
    kernels.start = copy_kernel<Running, Element>();
    if constexpr (std::is_same_v<Running, Element>) {
      kernels.scatter_stream[0] = StreamSteps<Element, Combine, std::int32_t, false>::run;
      kernels.scatter_stream[1] = StreamSteps<Element, Combine, std::int64_t, false>::run;
      if constexpr (std::is_arithmetic_v<Element> && sizeof(Element) >= 4) {
        kernels.scatter_row_stream[0] = StreamRows<Element, Combine, std::int32_t>::run;
        kernels.scatter_row_stream[1] = StreamRows<Element, Combine, std::int64_t>::run;
      }
    }
    constexpr bool kIsCommon =
        kSums || (std::is_same_v<Running, Element> &&
                  (std::is_same_v<Combine, Sub> || !std::is_empty_v<Combine>));
    if constexpr (kIsCommon && std::is_floating_point_v<Running>) {
      kernels.fold_runs = FoldRuns<Running, Element, Combine>::run;
    }
    if constexpr (std::is_same_v<Combine, Set>) {
      kernels.gather_stream[0] = StreamSteps<Element, Combine, std::int32_t, true>::run;
      kernels.gather_stream[1] = StreamSteps<Element, Combine, std::int64_t, true>::run;
    }
    // Any wider running value is a mean's.
    if constexpr (!std::is_same_v<Running, Int128> && sizeof(Running) <= 2 * sizeof(Element))
      kernels.finish = copy_kernel<Element, Running>();
    if constexpr (kSums && (!std::is_integral_v<Element> || std::is_same_v<Running, Int128>)) {
      kernels.finish_mean = finish_mean<Element, Running>;
    }
    if constexpr (!std::is_empty_v<Combine>) {
      if (reduction.keeps_old_if_nan) kernels.finish = Apply<Element, Element, SetUnlessNan>::run;
    }
    return kernels;
  }
}

FoldKernels fold_kernels(const Reduction& reduction) {
  if (reduction.exact) return exact_kernels(reduction.element);
  return with_arithmetic(reduction, [&](auto types) { return kernels_of(types, reduction); });
}

}  // namespace

const Kernels kKernels{fold_kernels, write_ramp, unpack, resolve, count_plain, keep};

}  // namespace strew::cpu::STREW_ISA
