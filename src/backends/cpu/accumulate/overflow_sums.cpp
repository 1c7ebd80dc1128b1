#include "backends/cpu/accumulate/overflow_sums.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>

#include "spec/exact_sum.hpp"

namespace strew::cpu {
namespace {

constexpr std::int64_t kNumbersPerEntry = 2;
constexpr std::int64_t kTableBytesPerEntry = kNumbersPerEntry * sizeof(std::uint32_t);

template <class Visit>
auto with_real(const Reduction& reduction, Visit visit) {
  return reduction.element == DType::float64 ? visit(double{}) : visit(float{});
}

template <class Real>
void add_running(ExactSum<Real>& sum, const std::byte* running) {
  sum.add(read_as<double>(running));
  if constexpr (std::is_same_v<Real, double>) {
    // The high part alone knows the sign of a zero.
    const auto low = read_as<double>(running + sizeof(double));
    if (low != 0) sum.add(low);
  }
}

template <class Real>
void set_running(std::byte* running, double value) {
  write_at(running, value);
  if constexpr (std::is_same_v<Real, double>) write_at(running + sizeof(double), 0.0);
}

}  // namespace

template <class Real>
struct OverflowSums::Entry {
  std::byte* running;
  ExactSum<Real> sum;
};

std::int64_t OverflowSums::bytes_per_sum(const Reduction& reduction) {
  return kTableBytesPerEntry +
         with_real(reduction, []<class Real>(Real) { return std::int64_t{sizeof(Entry<Real>)}; });
}

OverflowSums::OverflowSums(const Reduction& rules, std::byte* running_values,
                           std::span<std::byte> memory)
    : reduction(rules),
      values(running_values),
      capacity_(std::min<std::int64_t>(std::ssize(memory) / bytes_per_sum(rules), INT32_MAX)),
      entries_(memory.data() + capacity_ * kTableBytesPerEntry),
      numbers_(reinterpret_cast<std::uint32_t*>(memory.data()), capacity_ * kNumbersPerEntry) {}

template <class Real>
std::span<OverflowSums::Entry<Real>> OverflowSums::entries() const {
  return {reinterpret_cast<Entry<Real>*>(entries_), static_cast<std::size_t>(used_)};
}

template <class Real>
std::uint32_t& OverflowSums::number_of(const std::byte* running) const {
  constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  const std::uint64_t hash = (running - values) / (2 * sizeof(Real)) * kGoldenRatio >> 32U;
  std::size_t place = hash * numbers_.size() >> 32U;
  while (numbers_[place] != 0 && entries<Real>()[numbers_[place] - 1].running != running)
    place = place + 1 < numbers_.size() ? place + 1 : 0;
  return numbers_[place];
}

void OverflowSums::take(std::byte* running, double term) {
  if (used_ == 0) std::ranges::fill(numbers_, 0);
  with_real(reduction, [&]<class Real>(Real) {
    std::uint32_t& number = number_of<Real>(running);
    if (number == 0) {
      out_of_room_ = used_ == capacity_;
      if (out_of_room_) return;
      number = static_cast<std::uint32_t>(++used_);
      std::construct_at(&entries<Real>().back(), Entry<Real>{running, {}});
    }
    ExactSum<Real>& sum = entries<Real>()[number - 1].sum;
    add_running(sum, running);
    sum.add(term);
    set_running<Real>(running, -0.0);
  });
}

void OverflowSums::seal() {
  with_real(reduction, [&]<class Real>(Real) {
    for (Entry<Real>& entry : entries<Real>()) {
      add_running(entry.sum, entry.running);
      set_running<Real>(entry.running, std::numeric_limits<double>::quiet_NaN());
    }
  });
}

double OverflowSums::rounded(const std::byte* running, double term, std::int64_t count) const {
  return with_real(reduction, [&]<class Real>(Real) {
    ExactSum<Real> sum;
    sum.add(term);
    for (const OverflowSums* tile = this; tile != nullptr; tile = tile->next) {
      const std::byte* part = tile->values + (running - values);
      if (std::isnan(read_as<double>(part))) {
        sum.add(tile->entries<Real>()[tile->number_of<Real>(part) - 1].sum);
      } else {
        add_running(sum, part);
      }
    }
    return sum.rounded(reduction.element, count);
  });
}

void OverflowSums::clear() {
  used_ = 0;
  out_of_room_ = false;
}

}  // namespace strew::cpu
