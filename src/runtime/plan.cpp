#include "strew/plan.hpp"

#include <array>

#include "backends/registry.hpp"
#include "base/fail.hpp"
#include "base/layout.hpp"
#include "lowering/lower.hpp"
#include "spec/planned_index.hpp"
#include "spec/pointers.hpp"

namespace strew {
namespace {

using Shared = std::shared_ptr<const PlannedIndex>;

// Gives the plan the memory of its index.
MutableView keep_indices(DType dtype, const Dims& shape, Device device,
                         const DeviceBackend& backend, const Options& options, PlannedIndex& plan) {
  MutableView indices(nullptr, dtype, shape);
  indices.device = device;
  plan.memory = backend.keep(static_cast<std::size_t>(byte_count(indices)), device, options.stream);
  indices.data = plan.memory->data();
  plan.indices = indices;
  return indices;
}

void copy_indices(const View& given, const DeviceBackend& backend, const Options& options,
                  PlannedIndex& plan) {
  const MutableView copy =
      keep_indices(given.dtype, given.shape, given.device, backend, options, plan);
  const Problem problem = copy_problem(copy, given);
  Options plain = options;
  plain.index_status = nullptr;
  plain.tuning.strategy = Strategy::unset;  // so that the copy needs no scratch
  backend.prepare(problem, plain)->run({nullptr, options.stream}, true);
}

void check_offsets(const View& offsets) {
  check_view(offsets, "offsets");
  if (!kIntegers.contains(offsets.dtype)) {
    fail_type("offsets have dtype ", offsets.dtype, ", but must be integers");
  }
  if (offsets.rank() != 1 || offsets.shape[0] == 0) {
    fail_value("offsets have shape ", offsets.shape,
               ", but must be 1-D, with a 0 and then the end of each segment");
  }
}

void expand_offsets(const View& offsets, const DeviceBackend& backend, const Options& options,
                    PlannedIndex& plan) {
  std::vector<std::byte> copy;
  const std::int64_t end = checked_end(backend.download(offsets, copy, options.stream), "offsets");
  Options plain = options;
  plain.index_status = nullptr;
  // No data bounds the last offset yet, so a wild one shows only in the memory that it asks for.
  const MutableView ids = named(concat("the offsets end at ", end), [&] {
    return keep_indices(DType::int64, {end}, offsets.device, backend, options, plan);
  });
  backend.expand_pointers(ids, offsets, "offsets", plain);
  plan.is_from_offsets = true;
}

// A plan is built from a scatter of single bytes, whose dst rows are then the flat destinations and
// whose src rows are the step numbers. That scatter never runs, so its tensors need no memory.
void lower_probe(Request& request, const Dims& size, bool tuples, Problem& problem) {
  static constexpr Operator kSlices{
      .name = "plan", .op = Op::set, .target_name = "the planned size"};
  static constexpr Operator kTuples{
      .name = "plan", .form = Form::nd, .op = Op::set, .target_name = kSlices.target_name};
  static std::byte nowhere{};
  Dims steps = request.indices.shape;
  if (tuples && (steps.empty() || steps.back() != size.size())) {
    fail_value("size is ", size, ", so indices needs a last axis of ", size.size(),
               ", but has shape ", steps);
  }
  if (tuples) steps.pop_back();
  request.row = tuples ? &kTuples : &kSlices;
  request.out = MutableView(&nowhere, DType::bytes1, size);
  request.updates = View(&nowhere, DType::bytes1, steps);
  request.out.device = request.updates.device = request.indices.device;
  request.x = request.out;
  lowering::validate_and_default(request);
  lowering::lower(request, problem);
}

bool has_negative(const View& indices, const Options& options) {
  if (!kSigned.contains(indices.dtype) || indices.shape.contains(0)) return false;
  // Read as unsigned, the negative indices are the largest.
  View bits = indices;
  const std::int64_t size = size_of(indices.dtype);
  for (const DType dtype : {DType::uint8, DType::uint16, DType::uint32, DType::uint64}) {
    if (size_of(dtype) == size) bits.dtype = dtype;
  }
  return *backend_for({bits}, options).largest_id(bits, options) >> (8 * size - 1) != 0;
}

// Checks and groups the index that the plan holds, which errors call `name` if that is given.
void complete(PlannedIndex& plan, const Dims& size, bool tuples, const DeviceBackend& backend,
              const Options& options, std::string_view name = {}) {
  plan.memory->note_use(options.stream);
  Request request{.indices = plan.indices, .options = options};
  request.options.index_status = nullptr;
  request.options.nan = Nan::unset;  // a rule for updates, not for the index
  request.options.scratch_limit = SIZE_MAX;
  request.options.tuning.strategy = Strategy::sort;

  Problem problem;
  lower_probe(request, size, tuples, problem);
  if (!name.empty()) problem.error_context.indices = name;
  const auto job = backend.prepare(problem, request.options);
  const auto scratch = backend.keep(job->scratch_bytes(), plan.indices.device, options.stream);
  if (!plan.is_from_offsets) job->check({scratch->data(), options.stream});
  plan.grouping = job->group({scratch->data(), options.stream});
  plan.size = size;
  plan.negative = options.negative;
  if (options.negative != Negative::unset ||
      (!plan.is_from_offsets && has_negative(plan.indices, options))) {
    plan.checked_under = request.options.negative;
  }
  plan.bounds = request.options.bounds;
  plan.indices.plan = &plan;
}

Shared make_plan(const View& indices, const Dims& size, bool tuples, const Options& options) {
  return named("plan", [&] {
    check_view(indices, "the index");
    const DeviceBackend& backend = select_backend(indices.device, options.backend);
    auto plan = std::make_shared<PlannedIndex>();
    copy_indices(indices, backend, options, *plan);
    complete(*plan, size, tuples, backend, options);
    return plan;
  });
}

void check_integers(const View& index, std::string_view name) {
  if (kIntegers.contains(index.dtype)) return;
  fail_type(name, " has dtype ", index.dtype, ", but must be of an integer dtype");
}

void introduce(PlannedIndex& plan, const PlannedIndex& partner) {
  plan.partner = &partner;
  if (!plan.grouping) return;
  const bool has_rule = partner.checked_under != Negative::unset;
  plan.pairing = plan.grouping->paired_with(
      partner.indices, {.extent = partner.size[0],
                        .window = 1,
                        .dtype = partner.indices.dtype,
                        .negative = has_rule ? partner.checked_under : Negative::from_end,
                        .bounds = partner.bounds});
}

}  // namespace

Plan::Plan(const View& index, std::int64_t size, const Options& options)
    : Plan(make_plan(index, {size}, false, options)) {}

Plan Plan::for_nd(const View& indices, const Dims& size, const Options& options) {
  return Plan(make_plan(indices, size, true, options));
}

Plan Plan::from_offsets(const View& offsets, const Options& options) {
  return named("plan_from_offsets", [&] {
    check_offsets(offsets);
    const DeviceBackend& backend = select_backend(offsets.device, options.backend);
    auto plan = std::make_shared<PlannedIndex>();
    expand_offsets(offsets, backend, options, *plan);
    complete(*plan, {offsets.shape[0] - 1}, false, backend, options);
    return Plan(std::move(plan));
  });
}

EdgePlans Plan::for_edges(const View& source_index, const View& target_index,
                          std::int64_t source_size, std::int64_t target_size,
                          const Options& options) {
  return named("plan_edges", [&] {
    check_view(source_index, "source_index");
    check_on(source_index.device, target_index, "target_index");
    check_integers(source_index, "source_index");
    check_integers(target_index, "target_index");
    lowering::check_edges(source_index, "source_index", target_index, "target_index");
    const DeviceBackend& backend = select_backend(source_index.device, options.backend);
    const auto ends = std::make_shared<std::array<PlannedIndex, 2>>();
    auto& [sources, targets] = *ends;
    copy_indices(source_index, backend, options, sources);
    complete(sources, {source_size}, false, backend, options, "source_index");
    copy_indices(target_index, backend, options, targets);
    complete(targets, {target_size}, false, backend, options, "target_index");
    introduce(sources, targets);
    introduce(targets, sources);
    return EdgePlans{Plan(Shared(ends, &sources)), Plan(Shared(ends, &targets))};
  });
}

std::optional<Plan> Plan::partner() const {
  if (planned_->partner == nullptr) return std::nullopt;
  return Plan(Shared(planned_, planned_->partner));
}

const View& Plan::index() const { return planned_->indices; }
const Dims& Plan::size() const { return planned_->size; }
Negative Plan::negative() const { return planned_->negative; }
Bounds Plan::bounds() const { return planned_->bounds; }

}  // namespace strew
