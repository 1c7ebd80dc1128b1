#include "ops/segments/running_values.hpp"

#include <memory>
#include <type_traits>

#include "base/fail.hpp"
#include "base/float_mode.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "spec/dispatch.hpp"
#include "spec/exact_sum.hpp"
#include "spec/update_filter.hpp"

namespace strew::segments {
namespace {

// A kind of total has a `Part` for each real number in an element, and a `Total` for each part.
template <class Real>
struct ExactTotals {
  using Part = Real;
  using Total = ExactSum<std::conditional_t<std::is_same_v<Real, double>, double, float>>;

  static void add(Total& total, Part update, const Reduction& reduction) {
    const auto term = convert<double>(update);
    total.add(reduction.op == Op::sub ? -term : term);
  }

  static void merge(Total& total, const Total& other) { total.add(other); }

  static Part finish(Total total, Part old, std::int64_t count, const Reduction& reduction) {
    if (reduction.include_self) total.add(convert<double>(old));
    const std::int64_t divisor = reduction.op == Op::mean ? count + reduction.self_count : 1;
    return convert<Part>(total.rounded(reduction.element, divisor));
  }
};

template <class Reducer>
struct IntegerTotals {
  using Part = Reducer::Element;
  using Total = Reducer::State;

  static void add(Total& total, Part update, const Reduction& reduction) {
    total = Reducer::update(total, update, reduction);
  }

  static void merge(Total& total, Total other) { total += other; }

  static Part finish(Total total, Part old, std::int64_t count, const Reduction& reduction) {
    if (reduction.include_self) add(total, old, reduction);
    return Reducer::finish(total, old, count, reduction);
  }
};

bool has_totals(const Reduction& reduction) {
  return reduction.exact || (reduction.op == Op::mean && kIntegers.contains(reduction.element));
}

template <class Visit>
void with_totals(const Reduction& reduction, Visit visit) {
  if (!has_totals(reduction)) fail_value("this ", reduction.op, " has no totals");
  if (reduction.exact) {
    return with_float(part_type(reduction.element),
                      [&]<class Real>(Real) { visit(ExactTotals<Real>{}); });
  }
  with_reducer(reduction, [&]<class Reducer>(Reducer) {
    if constexpr (std::is_same_v<typename Reducer::State, Int128>) visit(IntegerTotals<Reducer>{});
  });
}

std::int64_t parts_of(const Reduction& reduction) {
  return kComplex.contains(reduction.element) ? 2 : 1;
}

// States that have crossed a network may be unaligned, so only those that are written are cast.
template <class Total>
std::span<Total> as_totals(std::span<std::byte> bytes) {
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % alignof(Total) != 0) {
    fail_value("the totals are not aligned");
  }
  return {reinterpret_cast<Total*>(bytes.data()), bytes.size() / sizeof(Total)};
}

void check_matrix(const View& matrix, DType dtype) {
  if (matrix.rank() != 2 || matrix.dtype != dtype || matrix.device != Device{}) {
    fail_value("an array is not a matrix of ", dtype, " on the CPU");
  }
}

// Calls `finish(element, number of the element, count)` wherever the count is not 0.
template <class Finish>
void for_each_reached(const MutableView& x, const View& counts, Finish finish) {
  for (std::int64_t row = 0; row < x.shape[0]; ++row) {
    for (std::int64_t column = 0; column < x.shape[1]; ++column) {
      const auto count = read_as<std::int64_t>(bytes_of(counts) + row * counts.strides[0] +
                                               column * counts.strides[1]);
      if (count == 0) continue;
      finish(static_cast<std::byte*>(x.data) + row * x.strides[0] + column * x.strides[1],
             row * x.shape[1] + column, count);
    }
  }
}

}  // namespace

std::size_t state_bytes(const Reduction& reduction) {
  if (!has_totals(reduction)) return size_of(reduction.running);
  std::size_t bytes = 0;
  with_totals(reduction, [&]<class Kind>(Kind) { bytes = sizeof(typename Kind::Total); });
  return bytes * parts_of(reduction);
}

void sum_into_totals(const Reduction& reduction, std::span<std::byte> totals,
                     std::span<const std::int64_t> slots, const View& updates) {
  check_matrix(updates, reduction.element);
  if (updates.shape[0] != std::ssize(slots)) fail_value("each row of updates needs one slot");
  const DefaultFloatMode mode;
  const std::int64_t parts = parts_of(reduction);
  const std::int64_t width = updates.shape[1];
  with_totals(reduction, [&]<class Kind, class Part = Kind::Part>(Kind) {
    const auto table = as_totals<typename Kind::Total>(totals);
    std::ranges::uninitialized_value_construct(table);
    const std::int64_t rows = width == 0 ? 0 : std::ssize(table) / (width * parts);
    for (std::int64_t step = 0; step < updates.shape[0] && width > 0; ++step) {
      const std::int64_t slot = slots[step];
      if (slot < 0) continue;
      if (slot >= rows) fail_index("slot ", slot, " is outside a table of ", rows, " rows");
      auto* total = table.data() + slot * width * parts;
      const std::byte* update = bytes_of(updates) + step * updates.strides[0];
      for (std::int64_t i = 0; i < width; ++i, total += parts, update += updates.strides[1]) {
        if (reduction.omits_nan && is_nan_at(update, reduction.element)) continue;
        for (std::int64_t part = 0; part < parts; ++part) {
          Kind::add(total[part], read_as<Part>(update + part * sizeof(Part)), reduction);
        }
      }
    }
  });
}

void merge_totals(const Reduction& reduction, std::span<std::byte> totals,
                  std::span<const std::byte> others) {
  if (totals.size() != others.size()) fail_value("the two tables of totals differ in size");
  const DefaultFloatMode mode;
  with_totals(reduction, [&]<class Kind, class Total = Kind::Total>(Kind) {
    const std::byte* other = others.data();
    for (Total& total : as_totals<Total>(totals)) {
      Kind::merge(total, read_as<Total>(other));
      other += sizeof(Total);
    }
  });
}

void finish_states(const Reduction& reduction, const MutableView& x,
                   std::span<const std::byte> states, const View& counts) {
  check_matrix(x, reduction.element);
  check_matrix(counts, DType::int64);
  const std::size_t size = state_bytes(reduction);
  if (counts.shape != x.shape || states.size() != element_count(x.shape) * size) {
    fail_value("each element needs one state and one count");
  }
  const DefaultFloatMode mode;
  if (has_totals(reduction)) {
    return with_totals(reduction, [&]<class Kind, class Part = Kind::Part>(Kind) {
      using Total = Kind::Total;
      for_each_reached(x, counts, [&](std::byte* part, std::int64_t number, std::int64_t count) {
        for (std::size_t at = 0; at < size; at += sizeof(Total), part += sizeof(Part)) {
          const auto total = read_as<Total>(&states[number * size + at]);
          write_at(part, Kind::finish(total, read_as<Part>(part), count, reduction));
        }
      });
    });
  }
  with_reducer(reduction, [&]<class Reducer>(Reducer) {
    for_each_reached(x, counts, [&](std::byte* element, std::int64_t number, std::int64_t count) {
      const auto state = read_as<typename Reducer::State>(&states[number * size]);
      const auto old = read_as<typename Reducer::Element>(element);
      write_at(element, Reducer::finish(state, old, count, reduction));
    });
  });
}

}  // namespace strew::segments
