#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace cub {

/// What a radix sort does: it is stable, and blind to the bits from `end_bit` up.
template <class Key, class Value>
void stable_sort_on_bits(Key* keys, Value* values, std::size_t count, int end_bit) {
  const Key mask = ~Key{0} >> (8 * sizeof(Key) - end_bit);
  std::vector<std::pair<Key, Value>> pairs;
  for (std::size_t i = 0; i < count; ++i) pairs.emplace_back(keys[i], values[i]);
  std::stable_sort(pairs.begin(), pairs.end(), [mask](const auto& a, const auto& b) {
    return (a.first & mask) < (b.first & mask);
  });
  for (std::size_t i = 0; i < count; ++i) {
    keys[i] = pairs[i].first;
    values[i] = pairs[i].second;
  }
}

}  // namespace cub
