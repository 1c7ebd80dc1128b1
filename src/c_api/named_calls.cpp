#include "c_api/executor.hpp"
#include "c_api/status.hpp"
#include "c_api/structs.hpp"
#include "c_api/tensor.hpp"
#include "strew/dialects/ascend.hpp"

// The calls that have a name of their own. Each only spells out a request.

using namespace strew::c_api;

namespace {

// `request` holds the attributes.
strew_status run_on(const char* name, const strew_tensor* out, const strew_tensor* x,
                    const strew_tensor* indices, strew_request request) {
  request.name = name;
  request.out = out;
  request.x = x;
  request.indices = indices;
  return run(request);
}

strew_status run_on(const char* name, const strew_tensor* out, const strew_tensor* x,
                    const strew_tensor* indices, const strew_tensor* updates,
                    strew_request request) {
  request.updates = updates;
  return run_on(name, out, x, indices, request);
}

// `request` holds what the caches share.
strew_status update_caches(strew_request request, size_t count, const strew_tensor* const* caches,
                           const strew_tensor* const* updates, const strew_tensor* const* scales) {
  request.struct_size = sizeof(request);
  return guarded([&] {
    strew::named(request.name, [&] {
      std::forward_list<OwnedRequest> owned;
      std::vector<strew::Request> requests;
      for (size_t i = 0; i < count; ++i) {
        request.out = request.x = (&required(caches, "caches"))[i];
        request.updates = (&required(updates, "updates"))[i];
        request.scale = scales != nullptr ? scales[i] : nullptr;
        requests.push_back(owned.emplace_front(&request).get());
      }
      strew::Call(requests).run();
    });
  });
}

strew_request ascend_scatter(const strew_tensor* data, const strew_tensor* indices,
                             const strew_tensor* updates, int64_t axis) {
  // Saturating keeps a wild axis out of range, where wrapping might not.
  const auto narrow = static_cast<int32_t>(std::clamp<int64_t>(axis, INT32_MIN, INT32_MAX));
  return {.name = "ascend.scatter",
          .out = data,
          .x = data,
          .indices = indices,
          .updates = updates,
          .axis = narrow};
}

strew_request ascend_tensor_scatter_sub(const strew_tensor* x, const strew_tensor* indices,
                                        const strew_tensor* updates, const strew_tensor* y) {
  return {.name = "ascend.tensor_scatter_sub",
          .out = y,
          .x = x,
          .indices = indices,
          .updates = updates};
}

}  // namespace

strew_status strew_scatter(const strew_tensor* out, const strew_tensor* x,
                           const strew_tensor* index, const strew_tensor* updates, strew_op op,
                           int32_t axis, const strew_options* options) {
  return run_on("scatter", out, x, index, updates, {.op = op, .axis = axis, .options = options});
}

strew_status strew_scatter_nd(const strew_tensor* out, const strew_tensor* x,
                              const strew_tensor* indices, const strew_tensor* updates, strew_op op,
                              const strew_options* options) {
  return run_on("scatter_nd", out, x, indices, updates, {.op = op, .options = options});
}

strew_status strew_scatter_elements(const strew_tensor* out, const strew_tensor* x,
                                    const strew_tensor* index, const strew_tensor* updates,
                                    strew_op op, int32_t axis, const strew_options* options) {
  return run_on("scatter_elements", out, x, index, updates,
                {.op = op, .axis = axis, .options = options});
}

strew_status strew_scatter_windows(const strew_tensor* out, const strew_tensor* x,
                                   const strew_tensor* indices, const strew_tensor* updates,
                                   strew_op op, const strew_scatter_dims* dims,
                                   const strew_options* options) {
  return run_on("scatter_windows", out, x, indices, updates,
                {.op = op, .scatter_dims = dims, .options = options});
}

strew_status strew_scatter_at(const strew_tensor* out, const strew_tensor* x,
                              const strew_key_part* key, int32_t key_size,
                              const strew_tensor* updates, strew_op op,
                              const strew_options* options) {
  return run({.name = "at",
              .out = out,
              .x = x,
              .updates = updates,
              .op = op,
              .key_size = key_size,
              .key = key,
              .options = options});
}

strew_status strew_update_cache(const strew_tensor* cache, const strew_tensor* starts,
                                const strew_tensor* updates, int32_t axis,
                                const strew_options* options) {
  return run_on("update_cache", cache, cache, starts, updates, {.axis = axis, .options = options});
}

strew_status strew_gather(const strew_tensor* out, const strew_tensor* x, const strew_tensor* index,
                          int32_t axis, const strew_options* options) {
  return run_on("gather", out, x, index, {.axis = axis, .options = options});
}

strew_status strew_gather_nd(const strew_tensor* out, const strew_tensor* x,
                             const strew_tensor* indices, const strew_options* options) {
  return run_on("gather_nd", out, x, indices, {.options = options});
}

strew_status strew_gather_elements(const strew_tensor* out, const strew_tensor* x,
                                   const strew_tensor* index, int32_t axis,
                                   const strew_options* options) {
  return run_on("gather_elements", out, x, index, {.axis = axis, .options = options});
}

strew_status strew_gather_windows(const strew_tensor* out, const strew_tensor* x,
                                  const strew_tensor* indices, const strew_gather_dims* dims,
                                  strew_list slice_sizes, const strew_options* options) {
  return run_on("gather_windows", out, x, indices,
                {.gather_dims = dims, .slice_sizes = slice_sizes, .options = options});
}

strew_status strew_gather_at(const strew_tensor* out, const strew_tensor* x,
                             const strew_key_part* key, int32_t key_size,
                             const strew_options* options) {
  return run(
      {.name = "at.get", .out = out, .x = x, .key_size = key_size, .key = key, .options = options});
}

strew_status strew_read_cache(const strew_tensor* out, const strew_tensor* cache,
                              const strew_tensor* starts, int64_t length, int32_t axis,
                              const strew_options* options) {
  return run_on("read_cache", out, cache, starts,
                {.axis = axis, .slice_sizes = {&length, 1}, .options = options});
}

strew_status strew_update_paged_cache(size_t count, const strew_tensor* const* caches,
                                      const strew_tensor* slots, const strew_tensor* const* updates,
                                      const strew_tensor* const* scales, int32_t axis,
                                      const strew_options* options) {
  return update_caches(
      {.name = "update_paged_cache", .indices = slots, .axis = axis, .options = options}, count,
      caches, updates, scales);
}

strew_status strew_read_paged_cache(const strew_tensor* out, const strew_tensor* cache,
                                    const strew_tensor* slots, const strew_tensor* scale,
                                    int32_t axis, const strew_options* options) {
  return run_on("read_paged_cache", out, cache, slots,
                {.axis = axis, .options = options, .scale = scale});
}

strew_status strew_update_scaled_cache(size_t count, const strew_tensor* const* caches,
                                       const strew_tensor* starts,
                                       const strew_tensor* const* updates,
                                       const strew_tensor* const* scales, int32_t axis,
                                       const strew_options* options) {
  return update_caches(
      {.name = "update_cache", .indices = starts, .axis = axis, .options = options}, count, caches,
      updates, scales);
}

strew_status strew_read_scaled_cache(const strew_tensor* out, const strew_tensor* cache,
                                     const strew_tensor* starts, int64_t length,
                                     const strew_tensor* scale, int32_t axis,
                                     const strew_options* options) {
  return run_on("read_cache", out, cache, starts,
                {.axis = axis, .slice_sizes = {&length, 1}, .options = options, .scale = scale});
}

strew_status strew_gather_scatter(const strew_tensor* out, const strew_tensor* x,
                                  const strew_tensor* source_index,
                                  const strew_tensor* target_index, strew_op op,
                                  const strew_tensor* weights, const strew_options* options) {
  return run_on("gather_scatter", out, x, target_index,
                {.op = op, .options = options, .source_index = source_index, .weights = weights});
}

strew_status strew_gather_dot(const strew_tensor* out, const strew_tensor* a,
                              const strew_tensor* a_index, const strew_tensor* b,
                              const strew_tensor* b_index, const strew_options* options) {
  return run_on("gather_dot", out, a, b_index,
                {.options = options, .source_index = a_index, .weights = b});
}

strew_status strew_ascend_scatter(const strew_tensor* data, const strew_tensor* indices,
                                  const strew_tensor* updates, int64_t axis) {
  return run(ascend_scatter(data, indices, updates, axis));
}

strew_status strew_ascend_prepare_scatter(const strew_tensor* data, const strew_tensor* indices,
                                          const strew_tensor* updates, int64_t axis,
                                          size_t* workspace_size, strew_executor** executor) {
  return prepare(ascend_scatter(data, indices, updates, axis), workspace_size, executor);
}

strew_status strew_ascend_tensor_scatter_sub(const strew_tensor* x, const strew_tensor* indices,
                                             const strew_tensor* updates, const strew_tensor* y) {
  return run(ascend_tensor_scatter_sub(x, indices, updates, y));
}

strew_status strew_ascend_prepare_tensor_scatter_sub(const strew_tensor* x,
                                                     const strew_tensor* indices,
                                                     const strew_tensor* updates,
                                                     const strew_tensor* y, size_t* workspace_size,
                                                     strew_executor** executor) {
  return prepare(ascend_tensor_scatter_sub(x, indices, updates, y), workspace_size, executor);
}

strew_status strew_ascend_infer_tensor_scatter_sub(const strew_shape* x, const strew_shape* indices,
                                                   const strew_shape* updates, strew_shape* y) {
  return guarded([&] {
    std::optional<strew::Dims> known_updates;
    if (updates != nullptr) known_updates = to_dims(updates, "updates");
    required(y, "y") = to_shape(strew::dialects::ascend::infer_tensor_scatter_sub(
        to_dims(x, "x"), to_dims(indices, "indices"), known_updates));
  });
}

strew_status strew_jax_at_update(const strew_tensor* out, const strew_tensor* x,
                                 const strew_key_part* key, int32_t key_size,
                                 const strew_tensor* updates, strew_op op, const char* mode,
                                 const strew_options* options) {
  return run({.name = "jax.at",
              .out = out,
              .x = x,
              .updates = updates,
              .op = op,
              .key_size = key_size,
              .key = key,
              .mode = mode,
              .options = options});
}

strew_status strew_jax_at_get(const strew_tensor* out, const strew_tensor* x,
                              const strew_key_part* key, int32_t key_size, const char* mode,
                              const strew_options* options) {
  return run({.name = "jax.at.get",
              .out = out,
              .x = x,
              .key_size = key_size,
              .key = key,
              .mode = mode,
              .options = options});
}

strew_status strew_tenferro_scatter(const strew_tensor* out, const strew_tensor* operand,
                                    const strew_tensor* indices, const strew_tensor* updates,
                                    const strew_scatter_dims* config) {
  return run_on("tenferro.scatter", out, operand, indices, updates, {.scatter_dims = config});
}

strew_status strew_tenferro_gather(const strew_tensor* out, const strew_tensor* operand,
                                   const strew_tensor* indices, const strew_gather_dims* config,
                                   strew_list slice_sizes) {
  return run_on("tenferro.gather", out, operand, indices,
                {.gather_dims = config, .slice_sizes = slice_sizes});
}

strew_status strew_tenferro_set_at(const strew_tensor* out, const strew_tensor* x,
                                   const strew_tensor* ids, const strew_tensor* updates) {
  return run_on("tenferro.set_at", out, x, ids, updates, {});
}
