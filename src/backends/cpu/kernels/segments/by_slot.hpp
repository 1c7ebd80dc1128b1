#pragma once

#include <limits>
#include <type_traits>

#include "backends/cpu/kernels/segments/ids.hpp"
#include "backends/cpu/kernels/segments/tile.hpp"
#include "spec/arithmetic.hpp"

namespace strew::cpu::STREW_ISA::segment_kernels {

/// `TermFolds::stream` and `by_slot`. Lanes hold different columns, so no arithmetic is reordered.
/// Streamed single terms may be `Stored` in a narrower float.
template <class State, class Combine, class Stored = State>
class BySlot {
 public:
  template <class Index>
  static Streamed stream(const SlotTable& table, const IdSpan& ids, const SelectedRange& range,
                         const ListedRows& terms, const Upcoming upcoming) {
    if (terms.width == 1 && !table.is_cold && range.end - range.first == range.segments)
      return stream_all<Index>(table.states, range.end, ids, terms.first, upcoming);
    Streamed done{0, false};
    if (terms.width * kSize > lesser<std::int64_t>(2 * kVectorBytes, kLineBytes)) return done;
    for_each_tile<State>(terms.width, [&]<class Row>(Row tile, std::int64_t /*offset*/) {
      if constexpr (Row::kBytes <= (std::is_same_v<Stored, State> ? 2 * kVectorBytes : kSize)) {
        // Rows have work enough to hide a prefetch that was not needed.
        const auto kernel = table.is_cold ? stream_range<Index, true, Row>
                                          : stream_range<Index, (Row::kBytes > kSize), Row>;
        done = kernel(tile, table.states, ids, range, terms, upcoming);
      }
    });
    return done;
  }

  static bool listed(const SlotTable& table, const std::uint32_t* slots, const ListedRows& terms) {
    bool met_identity = false;
    for_each_tile<State>(terms.width, [&](auto tile, std::int64_t offset) {
      ListedRows part = terms;
      part.first += offset;
      met_identity |= listed_tiles(tile, {table.states + offset, table.is_cold}, slots, part);
    });
    return met_identity;
  }

 private:
  using Term = Computed<Stored>;
  using Bits = std::conditional_t<sizeof(Term) == 4, std::uint32_t, std::uint64_t>;
  static constexpr std::int64_t kSize = sizeof(State);
  static constexpr int kGroup = 8;
  // -0 and the lowest integer have the same bits.
  static constexpr Bits kIdentity = Bits{1} << (8 * sizeof(Bits) - 1);
  static constexpr bool kWatches =
      std::is_same_v<Combine, Add> ? std::is_floating_point_v<State> : std::is_integral_v<State>;

  STREW_INLINE static bool is_identity(const std::byte* term) {
    return kWatches && read_as<Bits>(term) == kIdentity;
  }

  static constexpr int kWatched = kLanes<Bits> < kGroup ? kLanes<Bits> : kGroup;
  using Hits = decltype(Lanes<Bits, kWatched>{} == 0);

  STREW_INLINE static void watch_group(Hits& hits, const std::byte* terms) {
#pragma GCC unroll 4
    for (int j = 0; kWatches && j < kGroup; j += kWatched)
      hits |= read_as<Lanes<Bits, kWatched>>(terms + j * sizeof(Bits)) == kIdentity;
  }

  STREW_INLINE static bool any_hit(const Hits hits) {
    bool found = false;
#pragma GCC unroll 8
    for (int lane = 0; lane < kWatched; ++lane) found |= hits[lane] != 0;
    return found;
  }

  // Returns a group of `Term`s. Floats pass through `room`, which the compiler keeps in a vector,
  // and so leave the loads to the states.
  STREW_INLINE static const std::byte* group_at(const std::byte* stored, Term (&room)[kGroup]) {
    if constexpr (std::is_same_v<Term, float>) {
#pragma GCC unroll 2
      for (int j = 0; j < kGroup; j += kWatched)
        write_at(room + j, load<Term, Stored, kWatched>(stored + j * sizeof(Stored)));
      return reinterpret_cast<const std::byte*>(room);
    }
    return stored;
  }

  STREW_INLINE static void update_one(std::byte* state, const std::byte* term) {
    write_at(state, Combine{}(read_as<State>(state), load<State, Term, 1>(term)));
  }

  // A group's ids are all read before its first store, so that no load waits on a guess.
  template <class Index>
  [[gnu::noinline]] static Streamed stream_all(std::byte* states, std::uint64_t slots,
                                               const IdSpan ids, const std::byte* terms,
                                               const Upcoming upcoming) {
    const auto slot_at = [&](std::int64_t i) {
      return load<std::uint64_t, Index, 1>(ids.data + i * sizeof(Index));
    };
    Hits hits{};
    const auto take_group = [&](std::int64_t i) __attribute__((always_inline)) {
      std::uint64_t at[kGroup];
#pragma GCC unroll 8
      for (int j = 0; j < kGroup; ++j) {
        at[j] = slot_at(i + j);
        if (at[j] >= slots) [[unlikely]]
          return false;
      }
      Term room[kGroup];
      const std::byte* group = group_at(terms + i * sizeof(Stored), room);
#pragma GCC unroll 8
      for (int j = 0; j < kGroup; ++j) update_one(states + at[j] * kSize, group + j * sizeof(Term));
      watch_group(hits, group);
      return true;
    };
    std::int64_t i = 0;
    for (; i + kGroup <= ids.count && take_group(i); i += kGroup) {
      __builtin_prefetch(ids.data + i * sizeof(Index) + kIdBytesAhead / 2);
      __builtin_prefetch(upcoming.first + i * upcoming.stride);
    }
    bool met_identity = any_hit(hits);
    for (; i < ids.count; ++i) {
      const std::uint64_t slot = slot_at(i);
      if (slot >= slots) break;
      const Term term = load<Term, Stored, 1>(terms + i * sizeof(Stored));
      update_one(states + slot * kSize, reinterpret_cast<const std::byte*>(&term));
      met_identity |= is_identity(reinterpret_cast<const std::byte*>(&term));
    }
    return {i, met_identity};
  }

  // Choosing ids keeps a core busy, and folding mostly waits for the cache. So the two take turns
  // in one loop, in which the folding lags far enough to prefetch for. It keeps the pace at which
  // the last round chose, since following the choices themselves would be unpredictable.
  template <class Index, bool Cold, class Row>
  [[gnu::noinline]] static Streamed stream_range(const Row tile, std::byte* states,
                                                 const IdSpan ids, const SelectedRange range,
                                                 const ListedRows terms, const Upcoming upcoming) {
    constexpr std::int64_t kLag = 48;
    constexpr std::int64_t kTurn = 4 * std::int64_t{kGroup};
    constexpr std::int64_t kRound = 96 * kTurn;
    constexpr int kAtOnce = 4;
    // A term that fits the place of its step is listed there.
    constexpr bool kCarries = Row::kBytes == kSize && sizeof(Term) == sizeof(std::uint32_t);
    constexpr bool kIsRow = Row::kBytes > kSize;
    const std::int64_t unit = kIsRow ? terms.width * kSize : kSize;
    const std::int64_t term_unit = kIsRow ? terms.unit : kSize;
    std::uint32_t slots[kRound + 2 * kLag];
    std::uint32_t steps[kRound + 2 * kLag];
    Selector<Index> selector(range);
    Hits hits{};
    bool met_identity = false;
    std::int64_t listed = 0;
    std::int64_t done = 0;

    const auto choose_turn = [&](std::int64_t first) __attribute__((always_inline)) {
      if (!selector.template all_fit<kTurn>(ids.data + first * sizeof(Index))) [[unlikely]]
        return false;
#pragma GCC unroll 4
      for (std::int64_t j = 0; j < kTurn; j += kGroup) {
        const std::int64_t i = first + j;
        __builtin_prefetch(ids.data + i * sizeof(Index) + kIdBytesAhead);
        Term room[kGroup];
        const std::byte* group = group_at(terms.first + i * sizeof(Stored), room);
        listed += selector.template take<kCarries>(slots + listed, steps + listed,
                                                   ids.data + i * sizeof(Index), i, group);
        if (kIsRow) continue;
        __builtin_prefetch(upcoming.first + i * upcoming.stride);
        watch_group(hits, group);
      }
      return true;
    };
    const auto fold = [&](std::int64_t slot, std::int64_t entry) __attribute__((always_inline)) {
      const std::byte* term = kCarries ? reinterpret_cast<const std::byte*>(steps + entry)
                                       : terms.first + steps[entry] * term_unit;
      if (!kIsRow) return update_one(states + slot * unit, term);
      tile.template update<Combine>(states + slot * unit, term);
      met_identity |= is_identity(term);
    };
    const auto fold_up_to = [&](std::int64_t end) __attribute__((always_inline)) {
      for (; done + kAtOnce <= end; done += kAtOnce) {
        std::int64_t slot[kAtOnce];
#pragma GCC unroll 4
        for (int j = 0; j < kAtOnce; ++j) {
          slot[j] = slots[done + j];
          if (Cold) tile.prefetch(states + slots[done + j + kLag / 2] * unit);
          if (kIsRow)
            tile.prefetch(terms.first + steps[done + j + kLag] * term_unit + kIdBytesAhead / 2);
        }
        if constexpr (kCarries && std::is_same_v<Term, float>) {
          const auto carried = read_as<Lanes<float, kAtOnce>>(steps + done);
#pragma GCC unroll 4
          for (int j = 0; j < kAtOnce; ++j) {
            const float term = carried[j];
            update_one(states + slot[j] * unit, reinterpret_cast<const std::byte*>(&term));
          }
        } else {
#pragma GCC unroll 4
          for (int j = 0; j < kAtOnce; ++j) fold(slot[j], done + j);
        }
      }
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
    for (; done < listed; ++done) fold(slots[done], done);
    return {i, met_identity || any_hit(hits)};
  }

  template <class Row>
  [[gnu::noinline]] static bool listed_tiles(const Row tile, const SlotTable table,
                                             const std::uint32_t* slots, const ListedRows terms) {
    constexpr bool kIsRow = Row::kBytes > kSize;
    const std::int64_t unit = kIsRow ? terms.width * kSize : kSize;
    const std::int64_t term_unit = kIsRow ? terms.unit : kSize;
    const std::int64_t ahead = rows_ahead(unit) / (kIsRow ? 1 : 2);
    bool met_identity = false;
    for (std::int64_t i = 0; table.is_cold && i < lesser(ahead, terms.count); ++i)
      tile.prefetch(table.states + slots[i] * unit);
#pragma GCC unroll 2
    for (std::int64_t i = 0; i < terms.count; ++i) {
      if (table.is_cold) tile.prefetch(table.states + slots[i + ahead] * unit);
      if (kIsRow && terms.is_cold) tile.prefetch(terms.first + terms.rows[i + ahead] * term_unit);
      const std::byte* term = terms.first + terms.rows[i] * term_unit;
      met_identity |= is_identity(term);
      tile.template update<Combine>(table.states + slots[i] * unit, term);
    }
    return met_identity;
  }
};

}  // namespace strew::cpu::STREW_ISA::segment_kernels
