#pragma once

#include <type_traits>

#include "backends/cpu/kernels/segments/ids.hpp"
#include "backends/cpu/kernels/segments/slot_row.hpp"
#include "spec/arithmetic.hpp"

namespace strew::cpu::STREW_ISA::segment_kernels {

/// `TermFolds::stream` and `by_slot`. Lanes hold different columns, so no arithmetic is reordered.
template <class State, class Combine, class Stored = State>
class BySlot {
 public:
  template <class Index>
  static Streamed stream(const SlotTable& table, const IdSpan& ids, const SelectedRange& range,
                         const ListedRows& terms, const Upcoming upcoming) {
    const bool takes_all = !table.is_cold && range.takes_all;
    // Single keys come faster from a map, which has wider vectors to work with.
    if constexpr (!kMaps<Combine> || sizeof(State) > sizeof(Stored)) {
      // Subtracting the first segment would add a tenth to that loop.
      if (takes_all && terms.width == 1)
        return (range.first == 0
                    ? all_singles<Index, true>
                    : all_singles<Index, false>)(table, range, ids, terms.first, upcoming);
    }
    return with_slot_row<State, Stored>(combine_for(table), terms.width, [&]<class Row>(Row row) {
      if constexpr (Row::kIsSingle) {
        return (table.is_cold
                    ? in_range<Index, true, Row>
                    : in_range<Index, false, Row>)(row, table, ids, range, terms, upcoming);
      } else if constexpr (std::is_same_v<Combine, Add> || kMaps<Combine>) {
        if (takes_all) return all_rows<Index>(row, table, range, ids, terms);
        // Rows have work enough to hide a prefetch that was not needed.
        return in_range<Index, true>(row, table, ids, range, terms, upcoming);
      } else {
        return Streamed{0, false};
      }
    });
  }

  static bool listed(const SlotTable& table, const std::uint32_t* slots, const ListedRows& terms) {
    return with_slot_row<State, Stored>(combine_for(table), terms.width, [&]<class Row>(Row row) {
      const bool is_cold = table.is_cold || (!Row::kIsSingle && terms.is_cold);
      return (is_cold ? listed_rows<true, Row> : listed_rows<false, Row>)(row, table.states, slots,
                                                                          terms);
    });
  }

 private:
  using Term = Computed<Stored>;
  using Bits = std::conditional_t<sizeof(Term) == 4, std::uint32_t, std::uint64_t>;
  static constexpr std::int64_t kSize = sizeof(State);
  static constexpr int kGroup = 8;

  // -0 and the lowest integer have the same bits.
  static constexpr Bits kIdentity = Bits{1} << (8 * sizeof(Bits) - 1);
  static constexpr bool kWatches = std::is_same_v<Combine, Add>
                                       ? std::is_floating_point_v<State>
                                       : std::is_integral_v<State> && !kMaps<Combine>;
  // Notes which lanes have held the identity, in groups of so many terms.
  template <int Group>
  struct Hits {
    static constexpr int kN = kLanes<Bits> < Group ? kLanes<Bits> : Group;
    decltype(Lanes<Bits, kN>{} == 0) lanes{};

    [[nodiscard]] STREW_INLINE bool any() const {
      bool found = false;
#pragma GCC unroll 16
      for (int lane = 0; lane < kN; ++lane) found |= lanes[lane] != 0;
      return found;
    }
  };

  // See `SlotTable::counts`.
  struct Counts {
    std::uint32_t* first;

    template <bool Asks = false, int N>
    STREW_INLINE void add(const std::uint64_t (&slots)[N],
                          const std::uint32_t* later = nullptr) const {
      if (!std::is_same_v<State, double> || !std::is_same_v<Combine, Add> || first == nullptr)
        return;
#pragma GCC unroll 8
      for (int j = 0; j < N; ++j) {
        if (Asks) __builtin_prefetch(first + later[j]);
        ++first[slots[j]];
      }
    }
  };

  STREW_INLINE static Combine combine_for(const SlotTable& table) {
    if constexpr (kMaps<Combine>) {
      return Combine::of(table);
    } else {
      return {};
    }
  }

  STREW_INLINE static bool is_identity(const std::byte* stored) {
    if constexpr (kIs16BitFloat<Stored>) return read_as<std::uint16_t>(stored) == 0x8000;
    return kWatches && read_as<Bits>(stored) == kIdentity;
  }

  // Returns a group of `Term`s, and notes any identity among them. Floats pass through `room`,
  // which the compiler keeps in a vector, and so leave the loads to the states.
  template <int Group>
  STREW_INLINE static const std::byte* group_at(const std::byte* stored, Term (&room)[Group],
                                                Hits<Group>& hits) {
    constexpr int kN = Hits<Group>::kN;
    if constexpr (std::is_same_v<Term, float>) {
#pragma GCC unroll 2
      for (int j = 0; j < Group; j += kN)
        write_at(room + j, load<Term, Stored, kN>(stored + j * sizeof(Stored)));
      stored = reinterpret_cast<const std::byte*>(room);
    }
#pragma GCC unroll 4
    for (int j = 0; kWatches && j < Group; j += kN)
      hits.lanes |= read_as<Lanes<Bits, kN>>(stored + j * sizeof(Bits)) == kIdentity;
    return stored;
  }

  STREW_INLINE static void update_one(std::byte* state, Term term) {
    write_at(state, Combine{}(read_as<State>(state), State{term}));
  }

  template <class Index>
  STREW_INLINE static std::uint64_t id_at(const IdSpan& ids, std::int64_t i) {
    return load<std::uint64_t, Index, 1>(ids.data + i * sizeof(Index));
  }

  STREW_INLINE static void fold_group(const Combine& combine, std::byte* states,
                                      const std::uint64_t (&slots)[kGroup], const std::byte* stored,
                                      std::int64_t step, Hits<kGroup>& hits) {
    if constexpr (kMaps<Combine>) {
      constexpr int kN = kLanes<Stored> < kGroup ? kLanes<Stored> : kGroup;
      State room[kGroup];
#pragma GCC unroll 4
      for (int j = 0; j < kGroup; j += kN)
        combine.template write_terms<kN>(reinterpret_cast<std::byte*>(room + j),
                                         stored + j * sizeof(Stored), step + j);
      // Or the compiler would take each term from its vector, which is slower than loading it.
      asm("" : "+m"(room));
#pragma GCC unroll 8
      for (int j = 0; j < kGroup; ++j) {
        std::byte* state = states + slots[j] * kSize;
        write_at(state, IntegerExtreme<true>{}(read_as<State>(state), room[j]));
      }
    } else {
      Term room[kGroup];
      const std::byte* group = group_at(stored, room, hits);
#pragma GCC unroll 8
      for (int j = 0; j < kGroup; ++j)
        update_one(states + slots[j] * kSize, read_as<Term>(group + j * sizeof(Term)));
    }
  }

  // A group's ids are all read before its first store, so that no load waits on a guess.
  template <class Index, bool FromZero>
  [[gnu::noinline]] static Streamed all_singles(const SlotTable& table, const SelectedRange range,
                                                const IdSpan ids, const std::byte* terms,
                                                const Upcoming upcoming) {
    const SlotRow<State, Combine, Stored, 1> row{combine_for(table)};
    std::byte* states = table.states;
    const Counts counts{table.counts};
    const std::uint64_t first = FromZero ? 0 : range.first;
    const std::uint64_t slots = range.end - first;
    Hits<kGroup> hits;
    const auto take_group = [&](std::int64_t i) __attribute__((always_inline)) {
      std::uint64_t at[kGroup];
#pragma GCC unroll 8
      for (int j = 0; j < kGroup; ++j) {
        at[j] = id_at<Index>(ids, i + j) - first;
        if (at[j] >= slots) [[unlikely]]
          return false;
      }
      fold_group(row.combine, states, at, terms + i * sizeof(Stored), ids.first_step + i, hits);
      counts.add(at);
      return true;
    };
    std::int64_t i = 0;
    for (; i + kGroup <= ids.count && take_group(i); i += kGroup) {
      __builtin_prefetch(ids.data + i * sizeof(Index) + kScanBytesAhead);
      __builtin_prefetch(upcoming.first + i * upcoming.stride);
    }
    bool met_identity = hits.any();
    for (; i < ids.count; ++i) {
      const std::uint64_t slot = id_at<Index>(ids, i) - first;
      if (slot >= slots) break;
      const std::byte* term = terms + i * sizeof(Stored);
      row.at_step(ids.first_step + i)
          .template update<false, false>(states + slot * kSize, term, nullptr, nullptr);
      counts.add({slot});
      met_identity |= is_identity(term);
    }
    return {i, met_identity};
  }

  template <class Index, class Row>
  [[gnu::noinline]] static Streamed all_rows(const Row row, const SlotTable& table,
                                             const SelectedRange range, const IdSpan ids,
                                             const ListedRows terms) {
    std::byte* states = table.states;
    const Counts counts{table.counts};
    const std::uint64_t slots = range.end - range.first;
    bool met_identity = false;
    const std::byte* term = terms.first;
    std::int64_t i = 0;
#pragma GCC unroll 2
    for (; i < ids.count; ++i, term += terms.unit) {
      const std::uint64_t slot = id_at<Index>(ids, i) - range.first;
      if (slot >= slots) [[unlikely]]
        break;
      if (is_identity(term)) [[unlikely]]
        met_identity = true;
      row.at_step(ids.first_step + i)
          .template update<false, true>(states + slot * row.state_bytes(), term, nullptr,
                                        term + kNearBytesAhead);
      counts.add({slot});
    }
    return {i, met_identity};
  }

  // Choosing ids keeps a core busy, and folding mostly waits for the cache. So the two take turns
  // in one loop, in which the folding lags far enough to prefetch for. It keeps the pace at which
  // the last round chose, since following the choices themselves would be unpredictable.
  template <class Index, bool Cold, class Row>
  [[gnu::noinline]] static Streamed in_range(const Row row, const SlotTable& table,
                                             const IdSpan ids, const SelectedRange range,
                                             const ListedRows terms, const Upcoming upcoming) {
    // Single terms go so fast that many must be on their way to cover the latency of memory.
    constexpr bool kLooksFar = Row::kIsSingle && Cold;
    constexpr std::int64_t kLag = kLooksFar ? kRoomForPairsAhead / 2 : 48;
    constexpr std::int64_t kTurn = 4 * std::int64_t{kGroup};
    constexpr std::int64_t kRound = 96 * kTurn;
    constexpr int kAtOnce = Row::kIsFixed ? 4 : 1;
    // A term that fits the place of its step is listed there.
    constexpr bool kCarries = Row::kIsSingle && sizeof(Term) == sizeof(std::uint32_t);
    std::byte* states = table.states;
    const Counts counts{table.counts};
    const std::int64_t unit = row.state_bytes();
    [[maybe_unused]] const std::int64_t term_unit = Row::kIsSingle ? sizeof(Stored) : terms.unit;
    const std::int64_t ahead = lesser(kLooksFar        ? kMostPairsAhead / 2
                                      : Row::kIsNarrow ? 3 * kMostPairsAhead / 16
                                                       : rows_ahead(unit),
                                      kLag);
    std::uint32_t slots[kRound + 2 * kLag];
    std::uint32_t steps[kRound + 2 * kLag];
    Selector<Index> selector(range);
    Hits<kIdsAtOnce> hits;
    bool met_identity = false;
    std::int64_t listed = 0;
    std::int64_t done = 0;

    const auto choose_turn = [&](std::int64_t first) __attribute__((always_inline)) {
      if (!selector.template all_fit<kTurn>(ids.data + first * sizeof(Index))) [[unlikely]]
        return false;
#pragma GCC unroll 4
      for (std::int64_t j = 0; j < kTurn; j += kIdsAtOnce) {
        const std::int64_t i = first + j;
        Term room[kIdsAtOnce];
        const std::byte* group = nullptr;
        prefetch_ids<Index, Row::kIsSingle>(ids, i, upcoming);
        if (Row::kIsSingle) group = group_at(terms.first + i * sizeof(Stored), room, hits);
        listed += selector.template take<true, kCarries>(slots + listed, steps + listed,
                                                         ids.data + i * sizeof(Index), i, group);
      }
      return true;
    };
    // Folds `Count` entries from `done` on, and prefetches for those `distance` further on.
    const auto fold = [&]<int Count>(std::int64_t distance) __attribute__((always_inline)) {
      std::uint64_t slot[Count];
#pragma GCC unroll 4
      for (int j = 0; j < Count; ++j) slot[j] = slots[done + j];
      Term carried[Count];
      if constexpr (kCarries) write_at(carried, read_as<Lanes<Term, Count>>(steps + done));
#pragma GCC unroll 4
      for (int j = 0; j < Count; ++j) {
        const std::int64_t entry = done + j;
        std::byte* state = states + slot[j] * unit;
        const std::byte* later = states + slots[entry + distance] * unit;
        if constexpr (kCarries) {
          if (Cold) __builtin_prefetch(later);
          update_one(state, carried[j]);
        } else {
          const std::byte* term = terms.first + steps[entry] * term_unit;
          // Narrow rows share their lines with those of other threads, so all lines are read.
          const std::byte* later_term = Row::kIsNarrow
                                            ? term + kBytesAhead
                                            : terms.first + steps[entry + distance] * term_unit;
          if (!Row::kIsSingle && is_identity(term)) [[unlikely]]
            met_identity = true;
          row.at_step(ids.first_step + steps[entry])
              .template update<Cold, !Row::kIsSingle>(state, term, later, later_term);
        }
      }
      counts.template add<Cold>(slot, slots + done + distance);
    };
    const auto fold_up_to = [&](std::int64_t end) __attribute__((always_inline)) {
      for (; done + kAtOnce <= end; done += kAtOnce) fold.template operator()<kAtOnce>(ahead);
    };

    std::int64_t i = 0;
    std::int64_t pace = kTurn * (range.end - range.first) / range.segments;
    for (bool goes_on = true; goes_on;) {
      const std::int64_t before = listed;
      const std::int64_t round_end = i + kRound;
      const std::int64_t per_turn = (pace + kAtOnce / 2) / kAtOnce * kAtOnce;
      for (; i < round_end && i + kTurn <= ids.count && choose_turn(i); i += kTurn) {
        if (listed - done >= kLag + per_turn) fold_up_to(done + per_turn);
      }
      goes_on = i == round_end;
      pace = (listed - before) * kTurn / kRound;
      fold_up_to(listed - kLag);
      __builtin_memmove(slots, slots + done, (listed - done) * sizeof(slots[0]));
      __builtin_memmove(steps, steps + done, (listed - done) * sizeof(steps[0]));
      listed -= done;
      done = 0;
    }
    fold_up_to(listed - ahead);
    for (; done < listed; ++done) fold.template operator()<1>(0);
    return {i, met_identity || hits.any()};
  }

  template <bool Cold, class Row>
  [[gnu::noinline]] static bool listed_rows(const Row row, std::byte* states,
                                            const std::uint32_t* slots, const ListedRows terms) {
    const std::int64_t unit = row.state_bytes();
    const std::int64_t term_unit = Row::kIsSingle ? sizeof(Stored) : terms.unit;
    const std::int64_t ahead = rows_ahead(unit) / (Row::kIsNarrow ? 2 : 1);
    bool met_identity = false;
#pragma GCC unroll 2
    for (std::int64_t i = 0; i < terms.count; ++i) {
      const std::byte* term = terms.first + terms.rows[i] * term_unit;
      met_identity |= is_identity(term);
      row.at_step(terms.rows[i])
          .template update<Cold, Cold && !Row::kIsSingle>(
              states + slots[i] * unit, term, states + slots[i + ahead] * unit,
              terms.first + terms.rows[i + ahead] * term_unit);
    }
    return met_identity;
  }
};

}  // namespace strew::cpu::STREW_ISA::segment_kernels
