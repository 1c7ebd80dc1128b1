#include "plans.hpp"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "../arguments.hpp"
#include "../arrays.hpp"
#include "../plan_object.hpp"
#include "backends/registry.hpp"
#include "base/layout.hpp"
#include "description.hpp"
#include "spec/planned_index.hpp"

namespace strew::python::xla {
namespace {

enum Outcome : std::uint8_t { kByAddress, kByValues, kMissed, kPair, kOutcomes };
std::array<std::atomic<std::int64_t>, kOutcomes> outcomes{};

std::size_t bytes_in(const View& index) { return static_cast<std::size_t>(byte_count(index)); }

// A hash of a few values of a dense index, so that a lookup seldom meets any other plan.
std::size_t fingerprint(const View& index) {
  constexpr std::int64_t kSamples = 16;
  const std::int64_t count = element_count(index.shape);
  const std::int64_t size = size_of(index.dtype);
  auto hash = static_cast<std::uint64_t>(count);
  for (std::int64_t i = 0; i < count; i += count / kSamples + 1) {
    std::uint64_t value = 0;
    std::memcpy(&value, bytes_of(index) + i * size, static_cast<std::size_t>(size));
    hash = (hash ^ value) * 0x100000001b3U;
  }
  return hash;
}

struct Offer {
  Plan plan;
  // The index as JAX sees it: the plan's own, or `narrowed`.
  View index;
  std::shared_ptr<KeptMemory> narrowed{};
  std::string rules;
};

struct Registry {
  std::mutex mutex;
  std::unordered_multimap<std::size_t, std::shared_ptr<Offer>> offers;
};

// Never destroyed, since XLA's threads may still run while the process exits.
Registry* registry = nullptr;

// `_core.XlaOffer`. The offer stands for as long as this does.
class OfferObject {
 public:
  OfferObject(const PlanObject& plan, nb::handle narrowed, nb::handle rules)
      : offer_(std::make_shared<Offer>(Offer{.plan = plan_of(plan),
                                             .index = plan.index,
                                             .rules = std::string(read_text(rules, "rules"))})) {
    if (!narrowed.is_none()) keep(input_view(narrowed, "the index"));
    fingerprint_ = fingerprint(offer_->index);
    const std::scoped_lock lock(registry->mutex);
    registry->offers.emplace(fingerprint_, offer_);
  }

  ~OfferObject() {
    const std::scoped_lock lock(registry->mutex);
    const auto [first, last] = registry->offers.equal_range(fingerprint_);
    const auto is_own = [&](const auto& entry) { return entry.second == offer_; };
    registry->offers.erase(std::find_if(first, last, is_own));
  }

  OfferObject(const OfferObject&) = delete;
  OfferObject& operator=(const OfferObject&) = delete;

  [[nodiscard]] nb::ndarray<nb::numpy, const std::uint8_t> bytes() const {
    return {static_cast<const std::uint8_t*>(offer_->index.data), {bytes_in(offer_->index)}};
  }

 private:
  void keep(const View& dense) {
    offer_->narrowed = select_backend({}, Backend::unset).keep(bytes_in(dense), {}, nullptr);
    std::copy_n(bytes_of(dense), bytes_in(dense), offer_->narrowed->data());
    offer_->index = dense;
    offer_->index.data = offer_->narrowed->data();
  }

  std::shared_ptr<Offer> offer_;
  std::size_t fingerprint_ = 0;
};

// An offer that may stand for `index`. One that goes by values has yet to be compared.
struct Candidate {
  std::shared_ptr<const Offer> offer;
  const View* index = nullptr;
  Outcome outcome = kMissed;

  [[nodiscard]] bool matches() const {
    const std::size_t bytes = bytes_in(*index);
    return outcome != kByValues || bytes == 0 ||
           std::memcmp(index->data, offer->index.data, bytes) == 0;
  }
};

using Candidates = std::vector<Candidate>;

Candidates candidates_for(std::string_view rules, const View& index) {
  const std::size_t hash = fingerprint(index);
  Candidates sure;
  Candidates unsure;
  const std::scoped_lock lock(registry->mutex);
  for (auto [entry, last] = registry->offers.equal_range(hash); entry != last; ++entry) {
    const Offer& offer = *entry->second;
    if (offer.rules != rules || offer.index.dtype != index.dtype ||
        offer.index.shape != index.shape) {
      continue;
    }
    if (offer.index.data == index.data) {
      sure.push_back({entry->second, &index, kByAddress});
    } else {
      unsure.push_back({entry->second, &index, kByValues});
    }
  }
  return sure.empty() ? unsure : sure;
}

// Several live plans may have one index, and of those only partners make a CSR matrix.
Candidates choose_pair(const Candidates& firsts, const Candidates& seconds) {
  for (const Candidate& first : firsts) {
    const PlannedIndex* partner = first.offer->plan.index().plan->partner;
    for (const Candidate& second : seconds) {
      if (second.offer->plan.index().plan == partner && first.matches() && second.matches()) {
        return {first, second};
      }
    }
  }
  return {};
}

Candidates choose_each(const std::vector<Candidates>& each) {
  Candidates chosen;
  for (const Candidates& candidates : each) {
    const auto match = std::ranges::find_if(candidates, &Candidate::matches);
    if (match == candidates.end()) {
      ++outcomes[kMissed];
    } else {
      chosen.push_back(*match);
    }
  }
  return chosen;
}

nb::dict count_outcomes() {
  constexpr std::array kNames{"address", "values", "missed", "pair"};
  nb::dict counts;
  for (std::size_t i = 0; i < kNames.size(); ++i) counts[kNames[i]] = outcomes[i].load();
  return counts;
}

}  // namespace

bool run_with_plans(std::string_view keys, const ops::Tensors& tensors,
                    FunctionRef<void(const ops::Tensors&)> run) {
  std::vector<Candidates> each;
  for (const View& index : tensors.indices) {
    const std::string_view key = take_until(keys, ';');
    if (!key.empty()) each.push_back(candidates_for(key, index));
  }
  Candidates chosen = each.size() == 2 ? choose_pair(each[0], each[1]) : Candidates{};
  const bool is_pair = !chosen.empty();
  if (!is_pair) chosen = choose_each(each);
  if (chosen.empty()) return false;

  ops::Tensors planned = tensors;
  for (const Candidate& one : chosen) {
    planned.indices[static_cast<int>(one.index - tensors.indices.begin())] =
        one.offer->plan.index();
  }
  try {
    run(planned);
  } catch (const Error& error) {
    // A gradient may use a plan's index in a way that the plan was not made for.
    if (error.kind() != ErrorKind::value) throw;
    outcomes[kMissed] += std::ssize(chosen);
    return false;
  }
  for (const Candidate& one : chosen) ++outcomes[one.outcome];
  if (is_pair) ++outcomes[kPair];
  return true;
}

void bind_plans(nb::module_& module) {
  registry = new Registry;
  nb::class_<OfferObject>(module, "XlaOffer")
      .def(nb::init<const PlanObject&, nb::handle, nb::handle>(), nb::arg(), nb::arg().none(),
           nb::arg())
      .def("bytes", &OfferObject::bytes, nb::rv_policy::reference_internal);
  module.def("xla_plan_outcomes", count_outcomes);
}

}  // namespace strew::python::xla
