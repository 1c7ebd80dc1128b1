#include "cpu/spills.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <span>

#include "core/exact_sum.hpp"

namespace strew::cpu {
namespace {

template <class Visit>
auto with_real(const Reduction& reduction, Visit visit) {
  return reduction.element == DType::float64 ? visit(double{}) : visit(float{});
}

template <class Real>
constexpr std::int64_t kRunningBytes = 2 * sizeof(Real);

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

bool is_sealed(const std::byte* running) { return std::isnan(read_as<double>(running)); }

}  // namespace

template <class Real>
struct Spills::Entry {
  ExactSum<Real> sum;
  std::int64_t element;
};

std::int64_t Spills::bytes_per_sum(const Reduction& reduction) {
  return with_real(reduction, []<class Real>(Real) { return std::int64_t{sizeof(Entry<Real>)}; });
}

Spills::Spills(const Reduction& rules, std::byte* running_values, const Memory& memory)
    : reduction(rules), values_(running_values), memory_(memory) {}

template <class Real>
Spills::Entry<Real>* Spills::entry_for(std::byte* running) {
  if (!has_numbers_) std::fill_n(memory_.numbers, memory_.elements, 0);
  has_numbers_ = true;
  auto* entries = reinterpret_cast<Entry<Real>*>(memory_.sums);
  const std::int64_t element = (running - values_) / kRunningBytes<Real>;
  std::uint32_t& number = memory_.numbers[element];
  if (number > 0) return entries + (number - 1);
  overflowed_ = used_ == memory_.capacity;
  if (overflowed_) return nullptr;
  number = static_cast<std::uint32_t>(++used_);
  return std::construct_at(entries + (number - 1), Entry<Real>{{}, element});
}

template <class Real>
const Spills::Entry<Real>& Spills::sealed_entry(const std::byte* running) const {
  const std::uint32_t number = memory_.numbers[(running - values_) / kRunningBytes<Real>];
  return reinterpret_cast<const Entry<Real>*>(memory_.sums)[number - 1];
}

void Spills::take(std::byte* running, double term) {
  with_real(reduction, [&]<class Real>(Real) {
    Entry<Real>* entry = entry_for<Real>(running);
    if (entry == nullptr) return;
    add_running(entry->sum, running);
    entry->sum.add(term);
    set_running<Real>(running, -0.0);
  });
}

void Spills::take_all(const Spills& other) {
  with_real(reduction, [&]<class Real>(Real) {
    for (std::int64_t element = 0; element < memory_.elements; ++element) {
      const std::int64_t offset = element * kRunningBytes<Real>;
      const std::byte* running = other.values_ + offset;
      const auto high = read_as<double>(running);
      if (high == 0 && std::signbit(high)) continue;
      Entry<Real>* entry = entry_for<Real>(values_ + offset);
      if (entry == nullptr) return;
      if (is_sealed(running)) {
        entry->sum.add(other.sealed_entry<Real>(running).sum);
      } else {
        add_running(entry->sum, running);
      }
    }
  });
}

void Spills::seal() {
  with_real(reduction, [&]<class Real>(Real) {
    for (Entry<Real>& entry : std::span(reinterpret_cast<Entry<Real>*>(memory_.sums), used_)) {
      std::byte* running = values_ + entry.element * kRunningBytes<Real>;
      add_running(entry.sum, running);
      set_running<Real>(running, std::numeric_limits<double>::quiet_NaN());
    }
  });
}

double Spills::rounded(const std::byte* running, double term, std::int64_t count) const {
  return with_real(reduction, [&]<class Real>(Real) {
    ExactSum<Real> sum = is_sealed(running) ? sealed_entry<Real>(running).sum : ExactSum<Real>{};
    if (!is_sealed(running)) add_running(sum, running);
    sum.add(term);
    return sum.rounded(reduction.element, count);
  });
}

void Spills::clear() {
  with_real(reduction, [&]<class Real>(Real) {
    for (const auto& entry : std::span(reinterpret_cast<Entry<Real>*>(memory_.sums), used_))
      memory_.numbers[entry.element] = 0;
  });
  used_ = 0;
  overflowed_ = false;
}

}  // namespace strew::cpu
