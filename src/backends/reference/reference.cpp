#include "backends/reference/reference.hpp"

#include <cstring>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "backends/cpu/passes/host_backend.hpp"
#include "base/float_mode.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "spec/dispatch.hpp"
#include "spec/exact_sum.hpp"
#include "spec/quantization.hpp"
#include "spec/update_filter.hpp"

// The specification: every other back end must give these bits. Unlike them, it allocates as it
// runs.

namespace strew::reference {
namespace {

// Calls `visit(element of target, position in values)` for each step in order, and within it for
// each element of the window. The first is null where a policy skips the element.
template <class Visit>
void for_each_pair(const Problem& problem, Visit visit) {
  const Dims shape = problem.values.loop_shape();
  if (shape.contains(0)) return;
  Dims position = Dims::filled(shape.size(), 0);
  do {
    do {
      Dims destination = Dims::filled(problem.target.rank(), 0);
      for (int axis = 0; axis < shape.size(); ++axis) {
        if (problem.walks[axis] != kNoAxis) destination[problem.walks[axis]] = position[axis];
      }
      const IndexOutcome outcome =
          locate(TupleAt{problem, position}, [&](int c, std::int64_t coordinate) {
            destination[problem.components[c].target_axis] = coordinate;
          });
      const std::byte* element =
          outcome == IndexOutcome::inside ? address_at(problem.target, destination) : nullptr;
      visit(const_cast<std::byte*>(element), position);
    } while (advance(position, problem.window, shape));
  } while (advance(position, problem.steps, shape));
}

void copy_x_to_out(const Problem& problem) {
  const auto size = static_cast<std::size_t>(size_of(problem.x.dtype));
  if (!problem.needs_copy()) return;
  for_each_pair(copy_problem(problem.out, problem.x), [&](std::byte* to, const Dims& position) {
    std::memcpy(to, address_at(problem.x, position), size);
  });
}

// Room for any element or state. The loops carry these and only the arithmetic knows the
// types, because a copy of each loop for every type and op takes long to compile.
using Untyped = Bytes16;

// Nothing if the update takes no part.
std::optional<Untyped> update_at(const Problem& problem, const Dims& position) {
  const std::optional<Untyped> update = problem.update_at(position);
  if (!update || !problem.reduction.omits_nan) return update;
  const auto* bytes = reinterpret_cast<const std::byte*>(&*update);
  return is_nan_at(bytes, problem.reduction.element) ? std::nullopt : update;
}

// What has reached one element so far.
struct Progress {
  Untyped state{};
  std::int64_t count = 0;
  // All of an exact sum's updates.
  std::vector<Untyped> terms;
};

using Reached = std::unordered_map<std::byte*, Progress>;

// The elements of `out` that a scatter's indices reach. It is all that the scatter allocates.
Reached find_reached(const Problem& problem) {
  Reached reached;
  for_each_pair(problem, [&](std::byte* element, const Dims& position) {
    if (element == nullptr) return;
    Progress& progress = reached[element];
    if (!problem.reduction.exact) return;
    if (const auto update = update_at(problem, position)) progress.terms.push_back(*update);
  });
  return reached;
}

// Adds up the real number that lies `offset` bytes into the element and into each update.
template <class Real>
void sum_exactly(const Reduction& reduction, std::byte* element,
                 const std::vector<Untyped>& updates, std::size_t offset) {
  const auto real_in = [offset](const void* bytes) {
    return convert<double>(read_as<Real>(static_cast<const std::byte*>(bytes) + offset));
  };
  ExactSum<double> sum;
  if (reduction.include_self) sum.add(real_in(element));
  for (const Untyped& update : updates) {
    sum.add(reduction.op == Op::sub ? -real_in(&update) : real_in(&update));
  }
  const auto count = reduction.op == Op::mean ? std::ssize(updates) + reduction.self_count : 1;
  write_at(element + offset, convert<Real>(sum.rounded(reduction.element, count)));
}

void scatter_exactly(const Problem& problem, const Reached& reached) {
  const Reduction& reduction = problem.reduction;
  with_float(part_type(reduction.element), [&]<class Real>(Real) {
    for (const auto& [element, progress] : reached) {
      if (progress.terms.empty()) continue;
      sum_exactly<Real>(reduction, element, progress.terms, 0);
      if (kComplex.contains(reduction.element))
        sum_exactly<Real>(reduction, element, progress.terms, sizeof(Real));
    }
  });
}

template <class Reducer, class Element = Reducer::Element, class State = Reducer::State>
void take_update(Reducer /*reducer*/, const Reduction& reduction, Progress& progress,
                 const std::byte* old, const Untyped& update_bytes) {
  static_assert(sizeof(State) <= sizeof(Untyped));
  const auto update = read_as<Element>(&update_bytes);
  if (progress.count++ == 0) {
    write_at(&progress.state,
             Reducer::init(reduction.include_self ? read_as<Element>(old) : update));
    if (!reduction.include_self) return;
  }
  write_at(&progress.state, Reducer::update(read_as<State>(&progress.state), update, reduction));
}

template <class Reducer, class Element = Reducer::Element, class State = Reducer::State>
void write_result(Reducer /*reducer*/, const Reduction& reduction, const Progress& progress,
                  std::byte* element) {
  write_at(element, Reducer::finish(read_as<State>(&progress.state), read_as<Element>(element),
                                    progress.count, reduction));
}

void scatter(const Problem& problem, Reached reached) {
  copy_x_to_out(problem);
  if (problem.reduction.exact) return scatter_exactly(problem, reached);

  const Reduction& reduction = problem.reduction;
  for_each_pair(problem, [&](std::byte* element, const Dims& position) {
    const auto update = element != nullptr ? update_at(problem, position) : std::nullopt;
    if (!update) return;
    Progress& progress = reached.at(element);
    with_reducer(reduction, [&](auto reducer) {
      take_update(reducer, reduction, progress, element, *update);
    });
  });

  for (const auto& entry : reached) {
    if (entry.second.count == 0) continue;
    with_reducer(reduction, [&](auto reducer) {
      write_result(reducer, reduction, entry.second, entry.first);
    });
  }
}

void gather(const Problem& problem) {
  const auto size = static_cast<std::size_t>(size_of(problem.values.dtype));
  for_each_pair(problem, [&](const std::byte* element, const Dims& position) {
    auto* value = const_cast<std::byte*>(address_at(problem.values, position));
    if (element != nullptr && problem.scaling) {
      const View& scale = problem.scaling->scale;
      const float factor = read_float(address_at(scale, position), scale.dtype);
      write_float(value, problem.values.dtype, dequantize_as(problem.x.dtype, *element, factor));
    } else {
      std::memcpy(value, element != nullptr ? element : problem.fill.data(), size);
    }
  });
}

class ReferenceJob final : public Job {
 public:
  explicit ReferenceJob(const Problem& problem) : problem_(problem) {}

  [[nodiscard]] std::size_t scratch_bytes() const override { return 0; }

  void describe(Explanation& explanation) const override {
    explanation.backend = explanation.strategy = "reference";
    explanation.row_elements = 1;
  }

  [[nodiscard]] IndexErrorCounts scan_index_errors(void* /*stream*/) const override {
    return strew::scan_index_errors(problem_);
  }

  // It allocates too, so that no job of a call runs out of memory after another has written.
  void check(const Resources& /*resources*/) const override {
    const DefaultFloatMode mode;
    strew::scan_index_errors(problem_);
    if (problem_.direction == Direction::scatter) reached_ = find_reached(problem_);
  }

  void run(const Resources& resources, bool checked) const override {
    const DefaultFloatMode mode;
    if (!checked) check(resources);
    if (problem_.direction == Direction::gather) return gather(problem_);
    scatter(problem_, reached_ ? *std::exchange(reached_, std::nullopt) : find_reached(problem_));
  }

 private:
  const Problem& problem_;
  mutable std::optional<Reached> reached_;
};

class ReferenceBackend final : public cpu::HostBackend {
 public:
  [[nodiscard]] std::unique_ptr<Job> prepare(const Problem& problem,
                                             const Options& /*options*/) const override {
    return std::make_unique<ReferenceJob>(problem);
  }

  // The loop takes a scale of any shape as it stands.
  [[nodiscard]] std::unique_ptr<Job> fuse(const Problem& problem,
                                          const Options& options) const override {
    const GatheredUpdates& updates = problem.values;
    const bool takes = updates.rows && (!updates.scale || updates.scale->dtype == updates.dtype) &&
                       !problem.gate && !problem.takes_dots;
    return takes ? prepare(problem, options) : nullptr;
  }
};

constexpr ReferenceBackend kBackend;

}  // namespace

const DeviceBackend* backend() { return &kBackend; }

}  // namespace strew::reference
