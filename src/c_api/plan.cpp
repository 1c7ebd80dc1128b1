#include "c_api/plan.hpp"

#include <memory>

#include "c_api/options.hpp"
#include "c_api/status.hpp"
#include "c_api/structs.hpp"

using namespace strew::c_api;

struct strew_plan {
  explicit strew_plan(strew::Plan made)
      : plan(std::move(made)),
        index{.data = this,
              .device = {kPlanDevice, 0},
              .ndim = plan.index().rank(),
              .dtype = to_c_dtype(plan.index().dtype),
              .shape = plan.index().shape.begin()} {}

  strew::Plan plan;
  // Its `data` points to this `strew_plan`, so that even a copy of it identifies the plan.
  strew_tensor index;
};

namespace {

template <class Make>
strew_status create(const strew_tensor* index, std::string_view name, const strew_options* options,
                    strew_plan** plan, const Make& make) {
  if (plan != nullptr) *plan = nullptr;
  return guarded([&] {
    strew_plan*& made = required(plan, "plan");
    LentThreads threads;
    made = new strew_plan(make(to_view(index, name), to_options(options, std::nullopt, threads)));
  });
}

}  // namespace

const strew::Plan* strew::c_api::plan_in(const strew_tensor* tensor, std::string_view name) {
  strew_tensor given;
  std::memcpy(&given, &required(tensor, name), sizeof given);
  if (given.device.type != kPlanDevice) return nullptr;
  const strew_plan& owner = required(static_cast<const strew_plan*>(given.data), name);
  static_assert(std::has_unique_object_representations_v<strew_tensor>);
  if (std::memcmp(&given, &owner.index, sizeof given) != 0) {
    fail_value(name, " is a changed copy of a plan's index, which can only be passed as it is");
  }
  return &owner.plan;
}

strew::View strew::c_api::to_index(const strew_tensor* tensor, std::string_view name,
                                   Addresses addresses) {
  if (const Plan* plan = plan_in(tensor, name)) return plan->index();
  return to_view(tensor, name, addresses);
}

strew_status strew_create_plan(const strew_tensor* index, int64_t size,
                               const strew_options* options, strew_plan** plan) {
  return create(index, "index", options, plan,
                [&](const strew::View& view, const strew::Options& rules) {
                  return strew::Plan(view, size, rules);
                });
}

strew_status strew_create_nd_plan(const strew_tensor* indices, strew_list size,
                                  const strew_options* options, strew_plan** plan) {
  return create(indices, "index", options, plan,
                [&](const strew::View& view, const strew::Options& rules) {
                  return strew::Plan::for_nd(view, to_dims(size, "size"), rules);
                });
}

strew_status strew_create_plan_from_offsets(const strew_tensor* offsets,
                                            const strew_options* options, strew_plan** plan) {
  return create(offsets, "offsets", options, plan, strew::Plan::from_offsets);
}

strew_status strew_create_edge_plans(const strew_tensor* source_index,
                                     const strew_tensor* target_index, int64_t source_size,
                                     int64_t target_size, const strew_options* options,
                                     strew_plan** sources, strew_plan** targets) {
  if (sources != nullptr) *sources = nullptr;
  if (targets != nullptr) *targets = nullptr;
  return guarded([&] {
    strew_plan*& first = required(sources, "sources");
    strew_plan*& second = required(targets, "targets");
    if (sources == targets) strew::fail_value("sources and targets must be two variables");
    LentThreads threads;
    const strew::View from = to_view(source_index, "source_index");
    const strew::View to = to_view(target_index, "target_index");
    const strew::EdgePlans pair = strew::Plan::for_edges(
        from, to, source_size, target_size, to_options(options, std::nullopt, threads));
    auto made = std::make_unique<strew_plan>(pair.sources);
    second = new strew_plan(pair.targets);
    first = made.release();
  });
}

const strew_tensor* strew_plan_index(const strew_plan* plan) {
  return plan == nullptr ? nullptr : &plan->index;
}

void strew_destroy_plan(strew_plan* plan) { delete plan; }
