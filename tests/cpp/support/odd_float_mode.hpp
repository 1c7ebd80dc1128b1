#pragma once

#include <cfenv>
#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace strew::testing {

/// For a scope, gives this thread one of the eight mixes of a rounding mode and flush-to-zero.
/// Number 0 is the default.
class OddFloatMode {
 public:
  static constexpr int kCount = 8;

  explicit OddFloatMode(int number) {
    constexpr int kRoundings[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    std::fegetenv(&saved_);
    std::fesetround(kRoundings[number % 4]);
    if (number >= 4) set_controls(controls() | kFlushToZero);
    set_ = controls();
  }
  OddFloatMode(const OddFloatMode&) = delete;
  OddFloatMode& operator=(const OddFloatMode&) = delete;
  ~OddFloatMode() { std::fesetenv(&saved_); }

  [[nodiscard]] bool still_holds() const { return controls() == set_; }

 private:
#if defined(__x86_64__)
  static constexpr std::uint64_t kFlushToZero = 0x8040;  // results and inputs
  static std::uint64_t controls() { return _mm_getcsr() & ~0x3FU; }
  static void set_controls(std::uint64_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
#elif defined(__aarch64__)
  static constexpr std::uint64_t kFlushToZero = 1U << 24U | 1U << 19U;  // also for float16
  static std::uint64_t controls() {
    std::uint64_t bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  static void set_controls(std::uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#else
  static constexpr std::uint64_t kFlushToZero = 0;
  static std::uint64_t controls() { return std::fegetround(); }
  static void set_controls(std::uint64_t /*bits*/) {}
#endif

  std::fenv_t saved_{};
  std::uint64_t set_ = 0;
};

}  // namespace strew::testing
