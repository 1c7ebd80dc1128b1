#include <algorithm>

#include "base/fail.hpp"
#include "base/layout.hpp"
#include "dialects/common_rules.hpp"
#include "dialects/operators.hpp"
#include "ops/caches.hpp"
#include "runtime/run.hpp"
#include "spec/quantization.hpp"
#include "strew/dialects/ascend.hpp"

// The Ascend operators that torch_npu's manual describes.

namespace strew::dialects {
namespace ascend {
namespace {

constexpr int kRankLimit = 8;
// The last axis of a "PA_NZ" cache.
constexpr std::int64_t kFragmentBytes = 32;

void canonicalize_scatter_nd_update(Request& request) {
  require_rank("input", request.x.shape, 1, kRankLimit);
  require_rank("indices", request.indices.shape, 2, kMaxRank);
  require_updates_shape(request, nd_updates_shape(request));
}

// Cuts `axis` into `outer` runs of `inner` entries.
template <class Memory>
void split_axis(BasicView<Memory>& view, int axis, std::int64_t outer, std::int64_t inner) {
  view.shape[axis] = inner;
  view.shape.insert(axis, outer);
  view.strides.insert(axis, outer > 1 ? view.strides[axis] * inner : 0);
}

// Gives the tokens the axes that a "PA_NZ" cache has besides its pages and positions.
void cut_into_fragments(Request& request) {
  View& tokens = request.updates;
  const std::int64_t heads = tokens.shape[1];
  const std::int64_t width = tokens.shape[2];
  const std::int64_t fragment = kFragmentBytes / size_of(tokens.dtype);
  const Dims& cache = request.x.shape;
  const std::int64_t row = element_count({heads, width});
  if (cache[3] != fragment || row % fragment != 0 || cache[1] != row / fragment) {
    fail_value("the cache has shape ", cache, ", but tokens of shape ", tokens.shape,
               " need [pages, ", row, " / ", fragment, ", page size, ", fragment,
               R"(] under "PA_NZ"; pass cache_mode="Norm" for [pages, page size, heads, d])");
  }
  if (width % fragment == 0 && row > 0) {
    split_axis(tokens, 2, width / fragment, fragment);
    split_axis(request.x, 1, heads, width / fragment);
    // An `out` of another shape is about to be refused.
    if (request.out.rank() == 4 && request.out.strides.size() == 4 &&
        request.out.shape[1] == row / fragment)
      split_axis(request.out, 1, heads, width / fragment);
    request.axis = 3;
    return;
  }
  if (width == 1) tokens.strides[2] = tokens.strides[1];
  if (!tokens.shape.contains(0) && tokens.strides[1] != Int128{tokens.strides[2]} * width) {
    fail_value("a fragment of ", fragment, " elements spans heads of ", width,
               ", but those are not evenly spaced; pass contiguous tokens");
  }
  tokens.shape.erase(1);
  tokens.strides.erase(1);
  split_axis(tokens, 1, row / fragment, fragment);
  request.axis = 2;
}

void canonicalize_scatter_pa_kv_cache(Request& request) {
  const bool is_plain = request.mode.empty() || request.mode == "Norm";
  if (!is_plain && request.mode != "PA_NZ")
    fail_value("cache_mode is \"", request.mode, R"(", but must be "Norm" or "PA_NZ")");
  const Dims& tokens = request.updates.shape;
  require_rank("a cache", request.x.shape, 4, 4);
  if (tokens.size() != 3 || request.indices.shape != Dims{tokens[0]}) {
    fail_value("the tokens have shape ", tokens, " and slot_mapping ", request.indices.shape,
               ", but they must be [n, heads, d] and [n]");
  }
  if (!is_plain) return cut_into_fragments(request);
  request.axis = 1;
  require_updates_shape(request, {tokens[0], request.x.shape[2], request.x.shape[3]});
}

// Leaves one axis, with an entry for each channel.
void flatten_channels(View& view, std::string_view name, DTypeSet types, std::int64_t channels) {
  check_view(view, name);
  if (!types.contains(view.dtype))
    fail_type(name, " has dtype ", view.dtype, ", but must be one of ", types);
  const Dims given = view.shape;
  const bool fits = element_count(given) == channels;
  if (fits) merge_axes(view.shape, {&view.strides, 1});
  if (!fits || view.rank() != 1) {
    fail_value(name, " has shape ", given, ", but needs one entry for each of the ", channels,
               " channels on the last axis of updates; pass a vector");
  }
}

using enum DType;

// The cache form checks the rest.
void canonicalize_quant_scatter(Request& request) {
  const Dims& input = request.x.shape;
  const View& updates = request.updates;
  if (!request.mode.empty() && request.mode != "update")
    fail_value("reduce is \"", request.mode, R"(", but must be "update")");
  if (!request.cache_scale) fail_type("quant_scales is missing; use scatter to copy values");
  if (size_of(updates.dtype) != 2)
    fail_type("updates has dtype ", updates.dtype, ", but must be float16 or bfloat16");
  require_rank("input", input, 3, kRankLimit);
  require_rank("indices", request.indices.shape, 1, 2);
  if (normalize_axis(request.axis, input.size(), "input") == input.size() - 1)
    fail_value("axis ", request.axis, " is the axis of channels; name the axis of positions");
  if (updates.rank() > 0 && updates.shape[0] > input[0])
    fail_value("updates has ", updates.shape[0], " batch entries, but input has only ", input[0]);
  flatten_channels(*request.cache_scale, "quant_scales", {bfloat16, float32}, input.back());
  if (request.zero_point) {
    flatten_channels(*request.zero_point, "quant_zero_points", {bfloat16, float32, int32},
                     input.back());
  }
}

constexpr std::string_view kAdvice = "Ascend has no way to skip it, so correct the index";

constexpr Operator kScatterNdUpdate{
    .name = "ascend.scatter_nd_update",
    .form = Form::nd,
    .op = Op::set,
    .negative = Negative::out_of_range,
    .element_types = {boolean, int8, int64, float16, bfloat16, float32},
    .index_types = {int32, int64},
    .in_place = true,
    .advice = kAdvice,
    .target_name = "input",
    .canonicalize = canonicalize_scatter_nd_update};

constexpr Operator kScatterPaKvCache{
    .name = "ascend.scatter_pa_kv_cache",
    .form = Form::paged,
    .op = Op::set,
    .negative = Negative::out_of_range,
    .element_types =
        kCodeTypes | DTypeSet{uint8, int16, uint16, int32, uint32, float16, bfloat16, float32},
    .index_types = {int32, int64},
    .in_place = true,
    .advice = "correct the slot, or use update_paged_cache, which can skip it",
    .indices_name = "slot_mapping",
    .canonicalize = canonicalize_scatter_pa_kv_cache};

constexpr Operator kQuantScatter{.name = "ascend.quant_scatter",
                                 .form = Form::cache,
                                 .op = Op::set,
                                 .negative = Negative::out_of_range,
                                 .element_types = kCodeTypes,
                                 .index_types = {int32, int64},
                                 .in_place = true,
                                 .takes_scale = true,
                                 .scale_name = "quant_scales",
                                 .zero_point_name = "quant_zero_points",
                                 .advice = kAdvice,
                                 .target_name = "input",
                                 .indices_name = "indices",
                                 .canonicalize = canonicalize_quant_scatter};

}  // namespace

void scatter_nd_update(const MutableView& input, const View& indices, const View& updates,
                       const Options& execution) {
  run_on(kScatterNdUpdate, input, input, indices, updates, {.options = execution_only(execution)});
}

void scatter_pa_kv_cache(const View& key, const View& value, const MutableView& key_cache,
                         const MutableView& value_cache, const View& slot_mapping,
                         std::string_view cache_mode, const Options& execution) {
  const MutableView caches[] = {key_cache, value_cache};
  const View tokens[] = {key, value};
  ops::update_caches({.row = &kScatterPaKvCache,
                      .indices = slot_mapping,
                      .mode = cache_mode,
                      .options = execution_only(execution)},
                     caches, tokens);
}

void quant_scatter(const MutableView& input, const View& indices, const View& updates,
                   const View& quant_scales, const std::optional<View>& quant_zero_points, int axis,
                   const Options& execution) {
  run_on(kQuantScatter, input, input, indices, updates,
         {.axis = axis,
          .options = execution_only(execution),
          .cache_scale = quant_scales,
          .zero_point = quant_zero_points});
}

}  // namespace ascend

std::span<const Operator> ascend_torch_npu_operators() {
  static constexpr Operator kOperators[] = {ascend::kScatterNdUpdate, ascend::kScatterPaKvCache,
                                            ascend::kQuantScatter};
  return kOperators;
}

}  // namespace strew::dialects
