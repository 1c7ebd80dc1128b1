#include "spec/index_errors.hpp"

#include <algorithm>
#include <limits>
#include <string>

#include "base/fail.hpp"
#include "base/float_mode.hpp"
#include "base/float_text.hpp"

namespace strew {
namespace {

std::string describe_position(const Problem& problem, const Dims& position, int component) {
  Dims coordinates;
  for (const int axis : problem.error_context.position) {
    coordinates.push_back(axis == kNoAxis ? component : position[axis]);
  }
  return coordinates.empty() ? concat(problem.error_context.indices)
                             : concat(problem.error_context.indices, coordinates);
}

template <class Float>
std::string describe_float(const void* address) {
  return float_text(read_as<Float>(address), std::numeric_limits<Float>::max_digits10);
}

std::string describe_value(const void* address, DType dtype) {
  if (dtype == DType::float32) return describe_float<float>(address);
  if (dtype == DType::float64) return describe_float<double>(address);
  return concat(read_index(address, dtype).value);
}

std::string describe_range(const AxisRule& rule) {
  if (rule.extent == 0) return "is empty";
  const std::int64_t last = rule.extent - rule.window;
  const bool wraps = rule.negative == Negative::from_end;
  if (rule.window <= 1) {
    return concat("has extent ", rule.extent, " (valid: ", wraps ? -rule.extent : 0, " to ", last,
                  ")");
  }
  return concat("has extent ", rule.extent, " and the window ", rule.window, " (valid: 0 to ", last,
                wraps ? concat(", or ", -rule.extent, " to ", -rule.window) : "", ")");
}

std::string_view way_out(const Problem& problem, const Component& component, Index index) {
  if (!problem.error_context.advice.empty()) return problem.error_context.advice;
  if (!component.follows_options) return "no policy applies to it, so correct the index";
  if (index.value < 0 && component.rule.negative == Negative::out_of_range) {
    return "pass negative=\"drop\" if negative indices are padding";
  }
  if (problem.error_context.has_edges) return "pass bounds=\"drop\" to skip such edges";
  return problem.direction == Direction::scatter ? "pass bounds=\"drop\" to skip such updates"
                                                 : "pass bounds=\"drop\" to read fill_value there";
}

void refuse_component(const Problem& problem, const Dims& position, int c) {
  const Component& component = problem.components[c];
  const void* address = address_at(component.index, position);
  const Index index = read_index(address, component.rule.dtype);
  const AxisRule rule = problem.index_rule(c);
  if (place(index, 0, rule).outcome != IndexOutcome::refused) return;
  const std::string found = concat(describe_position(problem, position, c), " is ",
                                   describe_value(address, component.rule.dtype));
  if (!index.valid) {
    fail_index(found, ", but a ", component.rule.dtype, " index must be a whole number within 2^",
               component.rule.dtype == DType::float32 ? 24 : 53, " of zero; use integer indices");
  }
  if (problem.error_context.has_slots) {
    fail_index(found, ", but the range of slots in ", problem.error_context.target, " ",
               describe_range(rule), "; ", way_out(problem, component, index));
  }
  const int axis =
      problem.error_context.axes.empty() ? component.target_axis : problem.error_context.axes[c];
  fail_index(found, ", but axis ", axis, " of ", problem.error_context.target, " ",
             describe_range(rule), "; ", way_out(problem, component, index));
}

// The tuple at a position, with the element of its window that is likeliest to survive a crop.
struct NearestElement : TupleAt {
  [[nodiscard]] Int128 start(int c) const {
    return start_of(read_index(address(c), rule(c).dtype), problem.index_rule(c));
  }
  [[nodiscard]] std::int64_t offset(int c) const {
    return start(c) < 0 ? std::max<std::int64_t>(rule(c).window - 1, 0) : 0;
  }
};

struct Verdict {
  bool is_skipped = false;
  bool is_out_of_range = false;
};

// Throws if the tuple at `position` is refused.
Verdict judge(const Problem& problem, const Dims& position) {
  const NearestElement tuple{{problem, position}};
  const IndexOutcome outcome = locate(tuple, [](int, std::int64_t) {});
  bool fits = true;
  for (int c = 0; c < tuple.depth(); ++c) {
    if (outcome == IndexOutcome::refused) refuse_component(problem, position, c);
    fits = fits && window_fits(tuple.start(c), problem.index_rule(c));
  }
  return {outcome != IndexOutcome::inside, outcome != IndexOutcome::padding && !fits};
}

// Moves along `axis` for as long as the only index plainly fits, but not past the last step.
void skip_fitting(const Problem& problem, int axis, Dims& position) {
  const View& index = problem.components[0].index;
  const AxisRule rule = problem.index_rule(0);
  const std::byte* address = address_at(index, position);
  std::int64_t step = position[axis];
  for (const std::int64_t last = problem.values.extent(axis) - 1; step < last; ++step) {
    const Index found = read_index(address, rule.dtype);
    if (!found.valid || !window_fits(found.value, rule)) break;
    address += index.strides[axis];
  }
  position[axis] = step;
}

// A step counts once, whether its own tuple or that of `rows` is at fault.
IndexErrorCounts count_faults(const Problem& problem, const Problem* rows) {
  IndexErrorCounts errors;
  // Steps along which no index changes share one verdict.
  Axes varying;
  std::int64_t repeats = 1;
  for (const int axis : problem.steps) {
    const auto varies = [axis](const Component& c) { return c.index.strides[axis] != 0; };
    if (rows != nullptr || std::ranges::any_of(problem.components, varies)) {
      varying.push_back(axis);
    } else {
      repeats *= problem.values.extent(axis);
    }
  }
  const Dims shape = problem.values.loop_shape();
  Dims position = Dims::filled(shape.size(), 0);
  const bool has_one_index = rows == nullptr && problem.components.size() == 1 && !varying.empty();
  do {
    if (has_one_index) skip_fitting(problem, varying.back(), position);
    const Verdict own = judge(problem, position);
    const Verdict row = rows != nullptr ? judge(*rows, position) : Verdict{};
    if (own.is_skipped || row.is_skipped) errors.skipped += repeats;
    if (own.is_out_of_range || row.is_out_of_range) errors.out_of_range += repeats;
  } while (advance(position, varying, shape));
  return errors;
}

}  // namespace

IndexErrorCounts scan_index_errors(const Problem& problem) {
  const DefaultFloatMode mode;  // for float indices
  if (problem.count_of(problem.steps) == 0) return {};
  if (problem.values.is_plain()) return count_faults(problem, nullptr);
  const Problem rows = row_gather(problem);
  count_faults(rows, nullptr);  // a refused row is reported before any refused destination
  return count_faults(problem, &rows);
}

void refuse_indices(const Problem& problem) {
  scan_index_errors(problem);
  fail_index(problem.error_context.indices, " changed while the call was reading them");
}

}  // namespace strew
