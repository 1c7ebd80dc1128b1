#pragma once

#include <array>
#include <optional>

#include "backends/cpu/segments/buffers.hpp"
#include "backends/cpu/segments/context.hpp"
#include "backends/cpu/segments/grouping.hpp"

namespace strew::cpu::segments {

/// Memory for each table of a recipe, for some consecutive segments of one window.
class States {
 public:
  /// A gap before each further owner's slots keeps two threads off one pair of cache lines.
  static constexpr std::int64_t kGapBytes = 128;

  States(Arena& arena, const Recipe& recipe, std::int64_t slots, std::int64_t columns,
         std::int64_t owners = 1)
      : recipe_(&recipe), width_(columns) {
    for (int table = 0; table < std::ssize(recipe.tables); ++table) {
      const std::int64_t size = size_of(recipe.tables[table].state);
      tables_[table] =
          arena.take<std::byte>(slots * width(table) * size + (owners - 1) * kGapBytes);
    }
  }

  /// The same memory, without the first `slots`, and past so many `gaps`.
  [[nodiscard]] States from_slot(std::int64_t slots, std::int64_t gaps = 0) const {
    States later = *this;
    for (int table = 0; table < std::ssize(recipe_->tables); ++table)
      later.tables_[table] = at(table, slots) + gaps * kGapBytes;
    return later;
  }
  /// Puts one table elsewhere.
  void move(int table, std::byte* first) { tables_[table] = first; }
  [[nodiscard]] std::int64_t width(int table) const {
    return recipe_->tables[table].has_columns ? width_ : 1;
  }
  [[nodiscard]] Matrix matrix(int table) const {
    const DType state = recipe_->tables[table].state;
    return {tables_[table], width(table) * size_of(state), size_of(state), state};
  }
  [[nodiscard]] std::byte* at(int table, std::int64_t slot = 0) const {
    return matrix(table).from_row(slot).first;
  }

 private:
  const Recipe* recipe_;
  std::int64_t width_;
  std::array<std::byte*, kMostTables> tables_;
};

/// Some consecutive segments of one window, as one thread sees them. Slot 0 is the first.
struct Batch {
  const Context& context;
  const Buffers& buffers;
  Window window;
  Range segments;
  States states;
  /// Null if the steps are taken in their own order, each to the slot of its id.
  const Groups* groups = nullptr;
  /// The tables do not fit the cache.
  bool is_cold = false;
  /// If the ids are known to be sorted and valid: exactly the steps that land in it.
  std::optional<Range> stretch = std::nullopt;

  [[nodiscard]] std::int64_t width() const { return window.columns.size(); }
  [[nodiscard]] const Table& table(int number) const { return context.recipe.tables[number]; }
  [[nodiscard]] Matrix matrix(const Operand& operand) const {
    return context.layout.matrix(operand, window);
  }
};

using TableList = InlineVector<int, kMostTables>;

}  // namespace strew::cpu::segments
