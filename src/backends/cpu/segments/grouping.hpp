#pragma once

#include "backends/cpu/segments/ids.hpp"
#include "backends/cpu/threads/workers.hpp"
#include "strew/view.hpp"

// Three ways to the `Groups` of the steps. `offsets` has one entry more than there are segments.

namespace strew::cpu::segments {

/// The steps in the order of their segments: segment s has `order[offsets[s]]` and those after it,
/// up to `order[offsets[s + 1]]`.
struct Groups {
  const std::int64_t* offsets;
  /// Null if the steps are in that order already.
  const std::uint32_t* order = nullptr;
};

/// Part `part` of `parts` ranges of the segments, with equal work: one for each step and segment.
Range segments_of_part(FunctionRef<std::int64_t(std::int64_t segment)> offset_of,
                       std::int64_t segments, std::int64_t part, std::int64_t parts);
inline Range segments_of_part(const std::int64_t* offsets, std::int64_t segments, std::int64_t part,
                              std::int64_t parts) {
  return segments_of_part([=](std::int64_t segment) { return offsets[segment]; }, segments, part,
                          parts);
}

/// Whether ids that are `Ids::is_plain` ascend, and all name a segment.
bool are_sorted(const IdSource& source, const Workers& workers);

/// Only sets `refused` if an id is refused.
void check_ids(const IdSource& source, const Workers& workers);

/// From `Problem::offsets`. Throws `Error` if they fall, or lie outside the steps.
void copy_offsets(const View& given, std::int64_t steps, std::int64_t* offsets);

/// From ids that ascend, and all name a segment. False if they do not, or are not
/// `Ids::is_plain`.
bool find_runs(const IdSource& source, const Workers& workers, std::int64_t* offsets);

/// From any ids, by a stable counting sort. `cursors` has one entry for each segment and each of
/// `chunks` stretches of the steps. Sets `refused` if an id is refused. `order` has room for
/// `kListPadding` entries more than there are steps.
void sort_steps(const IdSource& source, const Workers& workers, std::int64_t chunks,
                std::uint32_t* cursors, std::int64_t* offsets, std::uint32_t* order);

}  // namespace strew::cpu::segments
