#include "reference/reference.hpp"

#include <cstring>
#include <functional>
#include <unordered_map>
#include <vector>

#include "core/dispatch.hpp"
#include "core/exact_sum.hpp"
#include "core/float_mode.hpp"
#include "core/host_memory.hpp"
#include "core/layout.hpp"

// The specification: every other back end must give these bits. Unlike them, it allocates as it
// runs.

namespace strew::reference {
namespace {

// Calls `visit(element of target, position in values)` for each step in order, and within it for
// each element of the window. The first is null where a policy skips the element.
template <class Visit>
void for_each_pair(const Problem& problem, Visit visit) {
  const Dims& shape = problem.values.shape;
  if (shape.contains(0)) return;
  Dims position = Dims::filled(shape.size(), 0);
  do {
    do {
      Dims destination = Dims::filled(problem.target.rank(), 0);
      for (int axis = 0; axis < shape.size(); ++axis) {
        if (problem.walks[axis] != kNoAxis) destination[problem.walks[axis]] = position[axis];
      }
      const Fate fate = locate(TupleAt{problem, position}, [&](int c, std::int64_t coordinate) {
        destination[problem.components[c].target_axis] = coordinate;
      });
      const std::byte* element =
          fate == Fate::inside ? address_at(problem.target, destination) : nullptr;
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

// `product *= weight`, for two elements of `dtype`.
void multiply(void* product, const void* weight, DType dtype) {
  with_arithmetic({.op = Op::mul, .element = dtype}, [&]<class Types>(Types) {
    using Element = Types::Element;
    if constexpr (std::is_same_v<typename Types::Combine, Mul>) {
      write_at(product, fold(read_as<Element>(product), read_as<Element>(weight), Mul{}));
    }
  });
}

template <class Element>
Element update_at(const Problem& problem, Dims position) {
  if (!problem.feed) return read_as<Element>(address_at(problem.values, position));
  const Feed& feed = *problem.feed;
  const std::int64_t step = position[0];
  const Fate fate =
      locate(TupleAt{feed.gather, position}, [&](int, std::int64_t row) { position[0] = row; });
  Element message =
      fate == Fate::inside ? read_as<Element>(address_at(feed.gather.target, position)) : Element{};
  if (feed.weights) multiply(&message, select(*feed.weights, 0, step).data, feed.weights->dtype);
  return message;
}

// The result for one real number, whose updates `part` picks from the elements.
template <class Real, class Element, class Part>
Real exact_result(const Reduction& reduction, Real old, const std::vector<Element>& updates,
                  Part part) {
  ExactSum<double> sum;
  if (reduction.include_self) sum.add(convert<double>(old));
  for (const Element& update : updates) {
    const auto term = convert<double>(std::invoke(part, update));
    sum.add(reduction.op == Op::sub ? -term : term);
  }
  const auto count = reduction.op == Op::mean ? std::ssize(updates) + reduction.self_count : 1;
  return convert<Real>(sum.rounded(reduction.element, count));
}

template <class Element>
void scatter_exactly(const Problem& problem) {
  std::unordered_map<std::byte*, std::vector<Element>> reached;
  for_each_pair(problem, [&](std::byte* element, const Dims& position) {
    if (element != nullptr) reached[element].push_back(update_at<Element>(problem, position));
  });
  copy_x_to_out(problem);

  const Reduction& reduction = problem.reduction;
  for (const auto& [element, updates] : reached) {
    const auto old = read_as<Element>(element);
    if constexpr (kIsComplex<Element>) {
      write_at(element, Element{exact_result(reduction, old.real, updates, &Element::real),
                                exact_result(reduction, old.imag, updates, &Element::imag)});
    } else {
      write_at(element, exact_result(reduction, old, updates, std::identity{}));
    }
  }
}

template <class Element, class Running, class Combine>
void scatter(const Problem& problem, Arithmetic<Element, Running, Combine> /*types*/) {
  const Reduction& reduction = problem.reduction;
  if constexpr (!std::is_integral_v<Element> && !std::is_same_v<Combine, Set>) {
    if (reduction.exact) return scatter_exactly<Element>(problem);
  }
  const auto combine = make_combine<Combine>(reduction.nan);
  struct State {
    Running value;
    std::int64_t count = 0;
  };
  std::unordered_map<std::byte*, State> reached;
  // Where `out` will hold each old value, once there is no allocation left that could fail.
  for_each_pair(problem, [&](std::byte* element, const Dims&) {
    if (element != nullptr) reached[element];
  });
  copy_x_to_out(problem);

  for_each_pair(problem, [&](std::byte* element, const Dims& position) {
    if (element == nullptr) return;
    State& state = reached.at(element);
    const auto update = update_at<Element>(problem, position);
    if (state.count++ > 0) {
      state.value = fold(state.value, update, combine);
    } else if (reduction.include_self) {
      state.value = fold(convert<Running>(read_as<Element>(element)), update, combine);
    } else {
      state.value = convert<Running>(update);
    }
  });

  for (const auto& [element, state] : reached) {
    auto result = convert<Element>(state.value);
    if constexpr (std::is_same_v<Combine, Add>) {
      if (reduction.op == Op::mean) {
        result = mean_of<Element>(state.value, state.count + reduction.self_count, reduction.mean);
      }
    } else if constexpr (!std::is_empty_v<Combine>) {
      if (reduction.keeps_old_if_nan)
        result = fold(read_as<Element>(element), result, SetUnlessNan{});
    }
    write_at(element, result);
  }
}

void gather(const Problem& problem) {
  const auto size = static_cast<std::size_t>(size_of(problem.x.dtype));
  for_each_pair(problem, [&](const std::byte* element, const Dims& position) {
    auto* value = const_cast<std::byte*>(address_at(problem.values, position));
    std::memcpy(value, element != nullptr ? element : problem.fill.data(), size);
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

  [[nodiscard]] Survey survey(void* /*stream*/) const override { return survey_indices(problem_); }

  void check(const Resources& /*resources*/) const override { survey_indices(problem_); }

  void run(const Resources& resources, bool checked) const override {
    const DefaultFloatMode mode;
    if (!checked) check(resources);
    if (problem_.direction == Direction::gather) {
      gather(problem_);
    } else {
      with_arithmetic(problem_.reduction, [this](auto types) { scatter(problem_, types); });
    }
  }

 private:
  const Problem& problem_;
};

std::unique_ptr<Job> prepare(const Problem& problem, const Options& /*options*/) {
  return std::make_unique<ReferenceJob>(problem);
}

}  // namespace

const BackendEntry kBackend{prepare, allocate_host, release_host};

}  // namespace strew::reference
