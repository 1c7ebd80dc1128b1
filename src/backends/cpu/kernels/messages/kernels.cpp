// Built once per instruction set, with STREW_ISA naming it.

#include "backends/cpu/kernels/messages/kernels.hpp"

#include "backends/cpu/kernels/messages/dot.hpp"
#include "backends/cpu/kernels/messages/fold.hpp"
#include "backends/cpu/kernels/messages/rows.hpp"

namespace strew::cpu::STREW_ISA {

namespace {

using namespace message_kernels;

template <class Element>
MessageKernel fold_of(const Reduction& reduction, DType weights) {
  using Product = Computed<Element>;
  constexpr int kMost = std::is_same_v<Element, float> ? 8 : 4;
  const Op op = reduction.op;
  if constexpr (kIs16BitFloat<Element>) {
    if (weights != DType::float32) {
      const bool has_kernel = op == Op::add && reduction.running == DType::float32;
      return has_kernel ? fold_by_head<Sum<Element, Element, float>> : nullptr;
    }
  }
  if (op == Op::min || op == Op::max) return fold_by_head<Extreme<Element>, kMost>;
  if (op != Op::add && op != Op::mean) return nullptr;
  if (reduction.running == DType::float64)
    return fold_by_head<Sum<Element, Product, double>, kMost>;
  if (op == Op::mean || reduction.running != DType::float32) return nullptr;
  // These two are what models are trained in.
  if constexpr (std::is_same_v<Element, float> || std::is_same_v<Element, BFloat16>) {
    return fold_across_heads<Sum<Element, float, float>>;
  } else {
    return fold_by_head<Sum<Element, Product, Product>>;
  }
}

MessageKernel fold(const Reduction& reduction, DType weights) {
  if (reduction.exact || reduction.omits_nan || !reduction.nan.takes_nan_update) return nullptr;
  switch (reduction.element) {
    case DType::float16:
      return fold_of<Half>(reduction, weights);
    case DType::bfloat16:
      return fold_of<BFloat16>(reduction, weights);
    case DType::float32:
      return fold_of<float>(reduction, weights);
    case DType::float64:
      return fold_of<double>(reduction, weights);
    default:
      return nullptr;
  }
}

template <class Value>
MessageKernel gated_fold_of(Op op, bool is_reversed) {
  if (op == Op::count) return is_reversed ? nullptr : fold_by_head<Passing<Value, Gated::count>>;
  return is_reversed ? fold_by_head<Passing<Value, Gated::reversed_sum>>
                     : fold_by_head<Passing<Value, Gated::sum>>;
}

MessageKernel gated_fold(const Reduction& reduction, bool is_reversed) {
  if (reduction.exact || reduction.running != reduction.element) return nullptr;
  if (reduction.element == DType::float32) return gated_fold_of<float>(reduction.op, is_reversed);
  if (reduction.element == DType::float64) return gated_fold_of<double>(reduction.op, is_reversed);
  return nullptr;
}

DotKernel dot(DType element, bool is_gated) {
  if (element == DType::float32) return is_gated ? Dots<float, true>::run : Dots<float, false>::run;
  if (element == DType::float64)
    return is_gated ? Dots<double, true>::run : Dots<double, false>::run;
  if (is_gated) return nullptr;
  if (element == DType::float16) return Dots<Half, false>::run;
  return element == DType::bfloat16 ? Dots<BFloat16, false>::run : nullptr;
}

}  // namespace

extern const MessageKernels kMessageKernels{
    fold, gated_fold, dot, {plain_rows<std::uint32_t>, plain_rows<std::uint64_t>}};

}  // namespace strew::cpu::STREW_ISA
