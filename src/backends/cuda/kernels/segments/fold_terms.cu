#include <algorithm>
#include <type_traits>

#include "backends/cuda/kernels/segments/teams.cuh"
#include "spec/reducers.hpp"

// Folds of terms that exist only in registers. A `Value` is a float if every type involved fits
// one. A double serves any call, since one operation on narrower numbers, done in float64 and then
// rounded, is that of their own type.

namespace strew::cuda {
namespace {

// The common ops have loops of their own. `any` picks its op, and rounds, at each term.
enum class Ops : std::uint8_t { sum, extreme, any };

template <class Value, int Count>
struct Term {
  Numbers<Value, Count> values;
  /// A bit for each column that takes part.
  unsigned parts;
};

template <int Count, bool Gated>
class TermReader {
 public:
  struct Ticket {
    std::uint32_t step;
    std::uint32_t row;
  };

  struct Fetched {
    Packed<Count> data;
    Packed<1> weight;
    Packed<Count> gate_row;
    Packed<1> gate_weight;
    bool lands;
  };

  __device__ __forceinline__ TermReader(const SegmentRuns& runs, const TermFold& fold,
                                        std::int64_t segment, std::int64_t column)
      : runs_(runs),
        fold_(fold),
        data_(line_of(fold.data, fold.columns, column)),
        weights_(line_of(fold.weights, fold.columns, column)) {
    if constexpr (Gated) {
      const GateMatrices& gate = fold.gate;
      gate_rows_ = line_of(gate.at_sources, fold.columns, column);
      gate_weights_ = line_of(gate.weights, fold.columns, column);
      at_target_ = Packed<Count>::read(line_of(gate.at_targets, fold.columns, column)[segment],
                                       gate.weights.bytes);
    }
  }

  [[nodiscard]] __device__ __forceinline__ Ticket ticket(std::uint32_t place) const {
    const std::uint32_t step = runs_.steps != nullptr ? runs_.steps[place] : place;
    return {step, runs_.sources != nullptr ? runs_.sources[place] : step};
  }

  [[nodiscard]] __device__ __forceinline__ Fetched fetch(Ticket ticket) const {
    Fetched fetched{};
    fetched.lands = ticket.row != kNoRow;
    const std::uint32_t row = fetched.lands ? ticket.row : 0;
    if constexpr (Gated) {
      fetched.gate_row = Packed<Count>::read(gate_rows_[row], fold_.gate.weights.bytes);
      fetched.gate_weight = Packed<1>::read(gate_weights_[ticket.step], fold_.gate.weights.bytes);
      if (fold_.reduction.op == Op::count) return fetched;
    }
    fetched.data = Packed<Count>::read(data_[row], fold_.data.bytes);
    if (has_weights()) fetched.weight = Packed<1>::read(weights_[ticket.step], fold_.weights.bytes);
    return fetched;
  }

  template <class Value>
  [[nodiscard]] __device__ __forceinline__ Term<Value, Count> term_of(
      const Fetched& fetched) const {
    Term<Value, Count> term{values_of<Value>(fetched), fetched.lands ? (1U << Count) - 1 : 0};
    if constexpr (Gated) {
      term.parts &= passing<Value>(fold_.gate, fetched.gate_row, at_target_, fetched.gate_weight);
    } else if (fold_.reduction.omits_nan) {
#pragma unroll
      for (int i = 0; i < Count; ++i) term.parts &= ~((is_nan(term.values.at[i]) ? 1U : 0U) << i);
    }
    return term;
  }

 private:
  [[nodiscard]] __device__ __forceinline__ bool has_weights() const {
    return fold_.weights.data != nullptr;
  }

  template <class Value>
  [[nodiscard]] __device__ __forceinline__ Numbers<Value, Count> values_of(
      const Fetched& fetched) const {
    if constexpr (std::is_same_v<Value, double> && Count == 1 && !Gated) {
      if (fold_.data.dtype < DType::float16)
        return {{converted_integer(fetched.data.bits, fold_.data.dtype, fold_.term)}};
    }
    auto values = unpack<Value>(fetched.data, fold_.data.dtype);
    if (has_weights()) {
      const auto weight = real_of<Value>(fetched.weight.bits, fold_.weights.dtype);
#pragma unroll
      for (int i = 0; i < Count; ++i) values.at[i] *= weight;
    } else if (fold_.term == fold_.data.dtype) {
      return values;
    }
    return rounded(values, fold_.term);
  }

  const SegmentRuns& runs_;
  const TermFold& fold_;
  Line data_;
  Line weights_;
  Line gate_rows_{};
  Line gate_weights_{};
  Packed<Count> at_target_{};
};

template <class Value>
__device__ __forceinline__ Value extreme_of(Value state, Value term, Op op, NanRule nan) {
  return op == Op::max ? FloatExtreme<true>{nan}(state, term)
                       : FloatExtreme<false>{nan}(state, term);
}

// These two are out of line, so that they are compiled once for all the terms and lanes.

[[gnu::noinline]] __device__ double combine_any(double state, double term,
                                                const Reduction& reduction) {
  const Op op = reduction.op;
  if (op == Op::min || op == Op::max) return extreme_of(state, term, op, reduction.nan);
  if (op == Op::set) return term;
  if (op == Op::first) return state;
  const double exact = op == Op::mul   ? Mul{}(state, term)
                       : op == Op::div ? Div{}(state, term)
                       : op == Op::sub ? Sub{}(state, term)
                                       : Add{}(state, term);
  return rounded_real(exact, reduction.running);
}

[[gnu::noinline]] __device__ double mean_of_terms(double sum, std::int64_t count,
                                                  const Reduction& reduction) {
  return with_float(reduction.element, [&]<class Element>(Element) {
    return widen<double>(Sum<Element, double>::finish(sum, {}, count, reduction));
  });
}

__device__ __forceinline__ std::uint64_t old_bits(const TermFold& fold, std::int64_t segment,
                                                  std::int64_t column) {
  if (fold.old.data == nullptr) return fold.fill;
  return load_bits(line_of(fold.old, fold.columns, column)[segment], fold.old.bytes);
}

template <Ops Own, class Value, int Count, bool Gated = false>
struct Folder {
  using Arguments = TermFold;
  using Reader = TermReader<Count, Gated>;
  static constexpr int kCount = Count;
  static constexpr int kResidentBlocks = Gated ? 2 : 3;

  struct State {
    Numbers<Value, Count> values;
    std::uint32_t counts[Count];
  };

  template <class Team>
  __device__ __forceinline__ static void run(const Team& team, const SegmentRuns& runs,
                                             const TermFold& fold, std::int64_t segment,
                                             std::int64_t column) {
    const Reader reader(runs, fold, segment, column);
    const auto old = [&] { return old_of(fold, segment, column); };
    State state;
    if constexpr (Own == Ops::extreme) {
      state = in_any_order(team, reader, old, fold);
    } else {
      state = in_order(team, reader, old, fold);
    }
    if (!team.writes()) return;
    result_of(state, old(), fold)
        .write(line_of(fold.out, fold.columns, column)[segment], fold.out.bytes);
  }

 private:
  template <class Team, class Old>
  __device__ __forceinline__ static State in_order(const Team& team, const Reader& reader, Old old,
                                                   const TermFold& fold) {
    const Reduction& reduction = fold.reduction;
    State state{};
    if (reduction.include_self) {
      state.values = unpack<Value>(old(), fold.out.dtype);
    } else {
      // Adding -0 changes nothing, so a sum need not know which term is its first.
#pragma unroll
      for (int i = 0; i < Count; ++i) state.values.at[i] = -Value{0};
    }
    return team.fold(
        reader, state, [&](const auto& fetched) { return reader.template term_of<Value>(fetched); },
        [&](State& own, const auto& term, std::uint32_t /*place*/) { take(own, term, reduction); });
  }

  // Among the terms, a NaN always wins or always loses. Only the old value has rules of its own.
  template <class Team, class Old>
  __device__ __forceinline__ static State in_any_order(const Team& team, const Reader& reader,
                                                       Old old, const TermFold& fold) {
    const Reduction& reduction = fold.reduction;
    const NanRule among_terms{reduction.nan.takes_nan_update, !reduction.nan.takes_nan_update};
    const auto state_of = [&](const auto& fetched, std::uint32_t /*place*/) {
      const auto term = reader.template term_of<Value>(fetched);
      State single{term.values, {}};
#pragma unroll
      for (int i = 0; i < Count; ++i) single.counts[i] = term.parts >> i & 1U;
      return single;
    };
    const auto join = [&](State& own, const State& next) {
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        if (next.counts[i] == 0) continue;
        Value& value = own.values.at[i];
        const Value other = next.values.at[i];
        value = own.counts[i] == 0 ? other : extreme_of(value, other, reduction.op, among_terms);
        own.counts[i] += next.counts[i];
      }
    };
    State state = team.join_all(reader, State{}, state_of, join);
    if (!reduction.include_self || !team.writes()) return state;
    const auto olds = unpack<Value>(old(), fold.out.dtype);
#pragma unroll
    for (int i = 0; i < Count; ++i)
      state.values.at[i] = extreme_of(olds.at[i], state.values.at[i], reduction.op, reduction.nan);
    return state;
  }

  // Wide lanes take only an old value that is the same throughout.
  __device__ __forceinline__ static Packed<Count> old_of(const TermFold& fold, std::int64_t segment,
                                                         std::int64_t column) {
    const std::uint64_t bits = old_bits(fold, segment, column);
    if constexpr (Count == 1) {
      return {bits};
    } else {
      const auto word = static_cast<std::uint32_t>(fold.out.bytes == 2 ? bits | bits << 16U : bits);
      return {{{word, word, word, word}}};
    }
  }

  __device__ __forceinline__ static void take(State& state, const Term<Value, Count>& term,
                                              const Reduction& reduction) {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const bool has_part = (term.parts >> i & 1U) != 0;
      const Value next = term.values.at[i];
      Value& value = state.values.at[i];
      if constexpr (Own == Ops::sum) {
        value += has_part ? next : -Value{0};
      } else if (has_part && state.counts[i] == 0 && !reduction.include_self) {
        value = next;
      } else if (has_part) {
        value = combine_any(value, next, reduction);
      }
      state.counts[i] += has_part ? 1 : 0;
    }
  }

  __device__ __forceinline__ static Packed<Count> result_of(State state, Packed<Count> old,
                                                            const TermFold& fold) {
    const Reduction& reduction = fold.reduction;
    const auto olds = unpack<Value>(old, fold.out.dtype);
    bool all_stay = true;
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      Value& value = state.values.at[i];
      const std::uint32_t count = state.counts[i];
      const bool stays = count == 0 || (reduction.keeps_old_if_nan() && is_nan(value));
      if (stays) {
        value = olds.at[i];
      } else if (Gated && reduction.op == Op::count) {
        value = static_cast<Value>(count);
      } else if (Own != Ops::extreme && reduction.op == Op::mean) {
        value = static_cast<Value>(mean_of_terms(value, count, reduction));
      }
      all_stay = all_stay && stays;
    }
    // As it is, since a conversion may change the bits of a NaN.
    if (all_stay) return old;
    if (reduction.element != fold.out.dtype)
      state.values = rounded(state.values, reduction.element);
    return pack(state.values, fold.out.dtype);
  }
};

/// For results of any integer type. Their numbers are extended to 64 bits, whose low ones wrap as
/// that type does.
struct IntegerWork {
  using Arguments = TermFold;
  using Reader = TermReader<1, false>;
  static constexpr int kCount = 1;
  static constexpr int kResidentBlocks = 3;

  __device__ __forceinline__ static std::uint64_t extended(std::uint64_t bits, const Matrix& type) {
    if (type.dtype == DType::boolean) return bits != 0 ? 1 : 0;
    const unsigned spare = 64 - 8 * type.bytes;
    bits <<= spare;
    if (type.dtype >= DType::uint8) return bits >> spare;
    return static_cast<std::uint64_t>(static_cast<std::int64_t>(bits) >> spare);
  }

  __device__ __forceinline__ static std::uint64_t term_of(const Reader::Fetched& fetched,
                                                          const TermFold& fold) {
    std::uint64_t bits = extended(fetched.data.bits, fold.data);
    if (fold.weights.data != nullptr) bits *= fetched.weight.bits;
    return extended(bits, fold.out);
  }
};

struct IntegerAverager : IntegerWork {
  struct Total {
    Int128 sum;
    std::uint32_t count;
  };

  template <class Team>
  __device__ __forceinline__ static void run(const Team& team, const SegmentRuns& runs,
                                             const TermFold& fold, std::int64_t segment,
                                             std::int64_t column) {
    const Matrix& out = fold.out;
    const Total total = team.join_all(
        Reader(runs, fold, segment, column), Total{},
        [&](const Reader::Fetched& fetched, std::uint32_t /*place*/) {
          return fetched.lands ? Total{whole(term_of(fetched, fold), out), 1} : Total{};
        },
        [](Total& own, const Total& next) { own = {own.sum + next.sum, own.count + next.count}; });
    if (!team.writes()) return;
    const std::uint64_t old = extended(old_bits(fold, segment, column), out);
    store_bits(line_of(out, fold.columns, column)[segment],
               total.count == 0 ? old : mean_with(old, total, fold), out.bytes);
  }

 private:
  __device__ __forceinline__ static Int128 whole(std::uint64_t bits, const Matrix& type) {
    return type.dtype >= DType::uint8 ? Int128{bits} : Int128{static_cast<std::int64_t>(bits)};
  }

  __device__ __forceinline__ static std::uint64_t mean_with(std::uint64_t old, const Total& total,
                                                            const TermFold& fold) {
    const Reduction& reduction = fold.reduction;
    Int128 sum = total.sum + (reduction.include_self ? whole(old, fold.out) : 0);
    if (reduction.mean.narrows_sum)
      sum = whole(extended(static_cast<std::uint64_t>(sum), fold.out), fold.out);
    return mean_of<std::uint64_t>(sum, total.count + reduction.self_count,
                                  MeanRule{.truncates = reduction.mean.truncates});
  }
};

/// For the other ops.
struct IntegerFolder : IntegerWork {
  /// Of some terms. `place` is that of the last for `set`, else of the first, or `kNoRow`.
  struct Part {
    std::uint64_t bits;
    std::uint32_t place;
  };

  template <class Team>
  __device__ __forceinline__ static void run(const Team& team, const SegmentRuns& runs,
                                             const TermFold& fold, std::int64_t segment,
                                             std::int64_t column) {
    const Matrix& out = fold.out;
    const Op op = fold.reduction.op;
    const auto part_of = [&](const Reader::Fetched& fetched, std::uint32_t place) {
      return Part{term_of(fetched, fold), fetched.lands ? place : kNoRow};
    };
    const auto join = [&](Part& own, Part next) {
      const Part early = own.place < next.place ? own : next;
      const Part late = own.place < next.place ? next : own;
      own = late.place == kNoRow
                ? early
                : Part{combine(early.bits, late.bits, op == Op::sub ? Op::add : op, out.dtype),
                       op == Op::set ? late.place : early.place};
    };
    const Part all =
        team.join_all(Reader(runs, fold, segment, column), Part{0, kNoRow}, part_of, join);
    if (!team.writes()) return;
    std::uint64_t bits = extended(old_bits(fold, segment, column), out);
    if (all.place != kNoRow)
      bits = fold.reduction.include_self ? combine(bits, all.bits, op, out.dtype) : all.bits;
    store_bits(line_of(out, fold.columns, column)[segment], bits, out.bytes);
  }

 private:
  [[gnu::noinline]] __device__ static std::uint64_t combine(std::uint64_t state, std::uint64_t term,
                                                            Op op, DType dtype) {
    // With its sign bit turned, a signed number is ordered as an unsigned one.
    const std::uint64_t turn = dtype >= DType::uint8 ? 0 : std::uint64_t{1} << 63U;
    switch (op) {
      case Op::add:
        return Add{}(state, term);
      case Op::sub:
        return Sub{}(state, term);
      case Op::mul:
        return Mul{}(state, term);
      case Op::min:
        return IntegerExtreme<false>{}(state ^ turn, term ^ turn) ^ turn;
      case Op::max:
        return IntegerExtreme<true>{}(state ^ turn, term ^ turn) ^ turn;
      case Op::bit_and:
        return And{}(state, term);
      case Op::bit_or:
        return Or{}(state, term);
      case Op::bit_xor:
        return Xor{}(state, term);
      default:
        return op == Op::set ? term : state;
    }
  }
};

bool has_lanes(const Matrix& matrix, const Columns& columns) {
  return matrix.column_strides[0] == matrix.bytes && is_aligned_for_lanes(matrix, columns, 1);
}

bool takes_wide_lanes(const TermFold& fold) {
  const Columns& columns = fold.columns;
  const GateMatrices& gate = fold.gate;
  const auto is_zero = [](std::int64_t stride) { return stride == 0; };
  const bool gate_fits = gate.weights.data == nullptr || (gate.weights.column_strides[0] == 0 &&
                                                          has_lanes(gate.at_sources, columns) &&
                                                          has_lanes(gate.at_targets, columns));
  return columns.extents[0].value() % kLaneColumns == 0 && has_lanes(fold.out, columns) &&
         has_lanes(fold.data, columns) && fold.weights.column_strides[0] == 0 &&
         std::ranges::all_of(fold.old.column_strides, is_zero) && !fold.reduction.omits_nan &&
         gate_fits;
}

template <Ops Own, class Value, bool Gated = false>
void launch_folder(const SegmentRuns& runs, const TermFold& fold, Queue queue) {
  using Narrow = Folder<Own, Value, 1, Gated>;
  if constexpr (Own != Ops::any) {
    if (takes_wide_lanes(fold))
      return launch_teams<Folder<Own, Value, kLaneColumns, Gated>, Narrow>(runs, fold, queue);
  }
  launch_teams<Narrow>(runs, fold, queue);
}

}  // namespace

void fold_terms(const SegmentRuns& runs, const TermFold& fold, Queue queue) {
  const Reduction& reduction = fold.reduction;
  const Op op = reduction.op;
  if (kIntegers.contains(fold.out.dtype)) {
    if (op == Op::mean) return launch_teams<IntegerAverager>(runs, fold, queue);
    return launch_teams<IntegerFolder>(runs, fold, queue);
  }
  const bool fits_floats = kFloats.contains(fold.data.dtype) && fold.data.dtype != DType::float64 &&
                           reduction.running != DType::float64;
  const bool adds = op == Op::add || op == Op::mean || op == Op::count;
  const bool adds_floats = adds && fits_floats && reduction.running == DType::float32;
  if (fold.gate.weights.data != nullptr) {
    if (adds_floats) return launch_folder<Ops::sum, float, true>(runs, fold, queue);
    return launch_folder<Ops::any, double, true>(runs, fold, queue);
  }
  if (adds_floats) return launch_folder<Ops::sum, float>(runs, fold, queue);
  if (adds && reduction.running == DType::float64)
    return launch_folder<Ops::sum, double>(runs, fold, queue);
  // A NaN that both wins and gives way makes the order matter.
  const bool has_order = reduction.nan.takes_nan_update && reduction.nan.replaces_stored_nan;
  if (fits_floats && (op == Op::min || op == Op::max) && !has_order)
    return launch_folder<Ops::extreme, float>(runs, fold, queue);
  launch_folder<Ops::any, double>(runs, fold, queue);
}

}  // namespace strew::cuda
