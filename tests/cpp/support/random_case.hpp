#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "strew/strew.hpp"

// Seeded requests over every form, type, layout, op and policy. It needs no test framework.

namespace strew::testing {

/// A request and the memory that it points into.
struct Case {
  Case() = default;
  Case(Case&&) = default;

  Request request;
  /// Every view points into one of these. Bytes between a tensor's elements are random too.
  std::list<std::vector<std::byte>> buffers;
  std::vector<KeyPart> key;
  std::vector<View> gate;
  /// The native operator, with some of the dialects' quirks now and then.
  std::list<Operator> row;
};

/// The same seed gives the same case. It has up to about `elements` updates; in some cases an index
/// is one that its policy refuses.
Case random_case(std::uint64_t seed, std::int64_t elements);

/// Like those, but always `gather_scatter`.
Case random_messages(std::uint64_t seed, std::int64_t elements);

/// A `gather_scatter` with weights of any shape, or a `gather_dot`; now and then with a gate. Its
/// tensors are mostly dense floats, as the message kernels want them.
Case random_edges(std::uint64_t seed, std::int64_t elements);

enum class PlannedEnds : std::uint8_t { none, sources, targets, each, pair, reversed_pair };

/// Puts plans in the place of the indices of such a case, unless one is refused. Returns them.
std::vector<Plan> plan_ends(Request& request, PlannedEnds ends);

/// One of the first two kinds, but always an exact sum, and often of terms that no double can add
/// up.
Case random_exact_sum(std::uint64_t seed, std::int64_t elements);

/// A scatter of integers or bools under `and`, `or` or `xor`.
Case random_bitwise(std::uint64_t seed, std::int64_t elements);

/// A paged cache, with any op if it has no scale, or a static cache with a scale.
Case random_cache(std::uint64_t seed, std::int64_t elements);

/// Runs the request, and returns the message if an index is refused.
std::optional<std::string> run_or_refusal(const Request& request);

/// Runs the request through a job that was planned on other addresses. False, with nothing done,
/// if an input overlaps the output.
bool run_planned_elsewhere(const Request& given);

/// Gives every NaN the same sign and payload, which are all that may differ between machines.
void unify_nans(const MutableView& view);
/// Does so in the output, unless the request only copies.
void unify_nans(const Request& request);

/// Compares all memory of two cases of one seed, and describes the first difference, if any. NaNs
/// that went through arithmetic are first made equal, in place.
std::optional<std::string> difference(Case& expected, Case& actual);

/// Enough to tell what a failing case was.
std::string describe(const Case& test);

}  // namespace strew::testing
