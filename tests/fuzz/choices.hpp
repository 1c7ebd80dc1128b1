#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <span>
#include <utility>

namespace strew::fuzz {

/// SplitMix64.
struct Noise {
  std::uint64_t state;

  std::uint64_t operator()() {
    std::uint64_t bits = state += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30U) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27U) * 0x94D049BB133111EB;
    return bits ^ bits >> 31U;
  }
};

/// Turns the fuzzer's bytes into decisions. Noise takes over where they end, so that a short input
/// is a whole case too.
class Choices {
 public:
  explicit Choices(std::span<const std::uint8_t> bytes) : bytes_(bytes) {
    for (const std::uint8_t byte : bytes) rest_.state = rest_() + byte;
    odd_percent_ = one_of({0, 0, 0, 1, 3, 10});
  }

  /// For bulk data, which would use up the input.
  [[nodiscard]] Choices fork() { return Choices(Noise{rest_()}); }
  std::uint64_t bits() { return rest_(); }

  std::int64_t between(std::int64_t low, std::int64_t high) {
    if (high <= low) return low;
    const std::uint64_t steps = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
    const std::uint64_t drawn = steps < 256 && !bytes_.empty() ? next_byte() : rest_();
    return low + static_cast<std::int64_t>(drawn % (steps + 1));
  }
  int below(std::int64_t end) { return static_cast<int>(between(0, end - 1)); }
  bool chance(int percent) { return below(256) * 100 < percent * 256; }

  template <class T>
  T one_of(std::initializer_list<T> items) {
    return items.begin()[below(std::ssize(items))];
  }

  template <class List>
  void shuffle(List& list) {
    for (auto i = std::ssize(list) - 1; i > 0; --i) std::swap(list[i], list[below(i + 1)]);
  }

  /// At or beside the end of an integer type's range, or another power of two of either sign.
  std::int64_t extreme() {
    const int exponent = chance(70) ? one_of({7, 8, 15, 16, 31, 32, 63}) : below(64);
    const std::uint64_t near = (std::uint64_t{1} << exponent) + between(-1, 1);
    return static_cast<std::int64_t>(chance(30) ? -near : near);
  }

  /// Whether to break a rule here. Half of the cases never do.
  bool is_odd() { return odd_percent_ > 0 && chance(odd_percent_); }

  /// `value`, or now and then a neighbour or an extreme.
  template <class T>
  T oddly(T value) {
    if (!is_odd()) return value;
    return static_cast<T>(chance(50) ? static_cast<std::uint64_t>(value) + between(-2, 2)
                                     : extreme());
  }

 private:
  explicit Choices(Noise noise) : rest_(noise) {}

  // Masked, since the fuzzer is fond of runs of 0 and 255.
  std::uint8_t next_byte() {
    const std::uint8_t byte = bytes_.front();
    bytes_ = bytes_.subspan(1);
    return static_cast<std::uint8_t>(byte ^ mask_());
  }

  std::span<const std::uint8_t> bytes_;
  Noise mask_{0};
  Noise rest_{0};
  int odd_percent_ = 0;
};

}  // namespace strew::fuzz
