#include <cmath>

#include "backends/cuda/kernels/segments/teams.cuh"
#include "spec/exp_log.hpp"
#include "spec/update_filter.hpp"

// The statistics of `spec/statistic.hpp` that are no plain fold. One that needs a mean or a maximum
// first walks its run twice.

namespace strew::cuda {
namespace {

using Kind = Statistic::Kind;

/// One column of the data.
struct ElementReader {
  using Ticket = std::uint32_t;
  using Fetched = std::uint64_t;

  const std::uint32_t* steps;
  Line line;
  unsigned bytes;

  __device__ __forceinline__ ElementReader(const SegmentRuns& runs, const Summary& summary,
                                           std::int64_t column)
      : steps(runs.steps),
        line(line_of(summary.data, summary.columns, column)),
        bytes(summary.data.bytes) {}

  [[nodiscard]] __device__ __forceinline__ Ticket ticket(std::uint32_t place) const {
    return steps != nullptr ? steps[place] : place;
  }

  [[nodiscard]] __device__ __forceinline__ Fetched fetch(Ticket step) const {
    return load_bits(line[step], bytes);
  }
};

/// What all of these have.
struct Summarizer {
  using Arguments = Summary;
  static constexpr int kCount = 1;
  static constexpr int kResidentBlocks = 3;

  template <class Team>
  __device__ __forceinline__ static void write(const Team& team, const Summary& summary,
                                               std::int64_t segment, std::int64_t column,
                                               bool is_empty, std::uint64_t bits) {
    if (!team.writes()) return;
    store_bits(line_of(summary.out, summary.columns, column)[segment],
               is_empty ? summary.fill : bits, summary.out.bytes);
  }

  __device__ __forceinline__ static double value_of(const Summary& summary, std::uint64_t bits) {
    return converted_real(bits, summary.data.dtype, summary.out.dtype);
  }

  __device__ __forceinline__ static bool is_left_out(const Summary& summary, double value) {
    return summary.skips_nan && is_nan(value);
  }
};

// Out of line, like `power_of`, since each is long and a team unrolls its loops.

[[gnu::noinline]] __device__ double exponential_of(double x) { return exponential(x); }

[[gnu::noinline]] __device__ bool holds_nan(std::uint64_t bits, DType dtype) {
  const Bytes16 element{bits, 0};
  return is_nan_at(reinterpret_cast<const std::byte*>(&element), dtype);
}

struct Counter : Summarizer {
  template <class Team>
  __device__ __forceinline__ static void run(const Team& team, const SegmentRuns& runs,
                                             const Summary& summary, std::int64_t segment,
                                             std::int64_t column) {
    std::uint32_t count = team.end - team.begin;
    if (summary.skips_nan) {
      count = team.join_all(
          ElementReader(runs, summary, column), 0U,
          [&](std::uint64_t bits, std::uint32_t /*place*/) {
            return holds_nan(bits, summary.data.dtype) ? 0U : 1U;
          },
          [](std::uint32_t& total, std::uint32_t part) { total += part; });
    }
    write(team, summary, segment, column, count == 0, count);
  }
};

/// `argmin` and `argmax`.
struct Finder : Summarizer {
  /// The greater key wins.
  struct Candidate {
    std::uint64_t key;
    bool has_part;
  };

  struct Best {
    std::uint64_t key;
    std::uint32_t place;
  };

  template <class Team>
  __device__ __forceinline__ static void run(const Team& team, const SegmentRuns& runs,
                                             const Summary& summary, std::int64_t segment,
                                             std::int64_t column) {
    const ElementReader reader(runs, summary, column);
    const Best best = team.join_all(
        reader, Best{0, kNoRow},
        [&](std::uint64_t bits, std::uint32_t place) {
          const Candidate candidate = candidate_of(summary, bits);
          return candidate.has_part ? Best{candidate.key, place} : Best{0, kNoRow};
        },
        [](Best& own, Best next) {
          if (next.key > own.key || (next.key == own.key && next.place < own.place)) own = next;
        });
    const bool is_empty = best.place == kNoRow;
    write(team, summary, segment, column, is_empty, is_empty ? 0 : reader.ticket(best.place));
  }

 private:
  __device__ __forceinline__ static Candidate candidate_of(const Summary& summary,
                                                           std::uint64_t bits) {
    constexpr std::uint64_t kTop = ~std::uint64_t{0};
    const DType dtype = summary.data.dtype;
    const std::uint64_t sign = std::uint64_t{1} << (8 * summary.data.bytes - 1);
    std::uint64_t key = bits;
    if (dtype == DType::time64) {
      if (bits == kNotATime) return {kTop, !summary.skips_nan};
      // No other time has the key 0, so this leaves room for NaT at both ends.
      key = (bits ^ sign) - (summary.kind == Kind::argmax ? 1 : 0);
    } else if (dtype >= DType::float16) {
      const double value = real_of(bits, dtype);
      if (is_nan(value)) return {kTop, !summary.skips_nan};
      if (summary.zeros_tie && value == 0) bits = 0;
      key = (bits & sign) != 0 ? (sign - 1) & ~bits : bits | sign;
    } else if (dtype >= DType::int8 && dtype <= DType::int64) {
      key = bits ^ sign;
    }
    return {summary.kind == Kind::argmin ? ~key : key, true};
  }
};

/// `var` and `std`.
struct Spreader : Summarizer {
  struct Sums {
    double first;
    double second;
  };

  template <class Team>
  __device__ __forceinline__ static void run(const Team& team, const SegmentRuns& runs,
                                             const Summary& summary, std::int64_t segment,
                                             std::int64_t column) {
    const ElementReader reader(runs, summary, column);
    const auto add = [](Sums& sums, Sums terms, std::uint32_t /*place*/) {
      sums = {sums.first + terms.first, sums.second + terms.second};
    };
    const auto value_and_one = [&](std::uint64_t bits) {
      const double value = value_of(summary, bits);
      return is_left_out(summary, value) ? Sums{} : Sums{value, 1};
    };
    const auto [sum, count] = team.fold(reader, Sums{}, value_and_one, add);

    const auto deviation_and_square = [&, mean = sum / count](std::uint64_t bits) {
      const double value = value_of(summary, bits);
      const double deviation = is_left_out(summary, value) ? 0 : value - mean;
      return Sums{deviation, deviation * deviation};
    };
    const auto [drift, squares] = team.fold(reader, Sums{}, deviation_and_square, add);

    const double variance = squares_about_mean(squares, drift * (drift / count)) /
                            degrees_of_freedom(count, static_cast<double>(summary.ddof));
    const double result = summary.kind == Kind::std ? std::sqrt(variance) : variance;
    write(team, summary, segment, column, count == 0, bits_of_real(result, summary.out.dtype));
  }
};

struct LogSummer : Summarizer {
  struct Peak {
    double maximum;
    bool is_empty;
  };

  template <class Team>
  __device__ __forceinline__ static void run(const Team& team, const SegmentRuns& runs,
                                             const Summary& summary, std::int64_t segment,
                                             std::int64_t column) {
    const ElementReader reader(runs, summary, column);
    // A NaN that is not skipped spoils the sum, so it need not reach the maximum.
    const Peak peak = team.fold(
        reader, Peak{-__builtin_huge_val(), true},
        [&](std::uint64_t bits) { return value_of(summary, bits); },
        [&](Peak& own, double value, std::uint32_t /*place*/) {
          own = {value > own.maximum ? value : own.maximum,
                 own.is_empty && is_left_out(summary, value)};
        });
    const double shift = shift_for(peak.maximum);
    const double sum = team.fold(
        reader, 0.0,
        [&](std::uint64_t bits) {
          const double value = value_of(summary, bits);
          return is_left_out(summary, value) ? 0 : exponential_of(value - shift);
        },
        [](double& own, double power, std::uint32_t /*place*/) { own += power; });
    write(team, summary, segment, column, peak.is_empty,
          bits_of_real(logarithm(sum) + shift, summary.out.dtype));
  }
};

// The parts of a softmax.

__device__ __forceinline__ double entry_of(const Matrix& matrix, const Columns& columns,
                                           std::int64_t row, std::int64_t column) {
  return real_of(load_bits(line_of(matrix, columns, column)[row], matrix.bytes), matrix.dtype);
}

__device__ __forceinline__ double shifted(const Summary& summary, double value, double shift) {
  return rounded_real(value - shift, summary.shifts.dtype);
}

[[gnu::noinline]] __device__ double power_of(const Summary& summary, double value, double shift) {
  return rounded_real(exponential(shifted(summary, value, shift)), summary.shifts.dtype);
}

struct PowerSummer : Summarizer {
  template <class Team>
  __device__ __forceinline__ static void run(const Team& team, const SegmentRuns& runs,
                                             const Summary& summary, std::int64_t segment,
                                             std::int64_t column) {
    const double shift = entry_of(summary.shifts, summary.columns, segment, column);
    const bool rounds = summary.out.dtype == DType::float32;
    const double sum = team.fold(
        ElementReader(runs, summary, column), 0.0,
        [&](std::uint64_t bits) {
          return power_of(summary, real_of(bits, summary.data.dtype), shift);
        },
        [&](double& own, double power, std::uint32_t /*place*/) {
          own = rounds ? static_cast<float>(own + power) : own + power;
        });
    write(team, summary, segment, column, team.begin == team.end,
          bits_of_real(sum, summary.out.dtype));
  }
};

__device__ __forceinline__ double normalized(const Summary& summary, std::int64_t step,
                                             std::int64_t segment, std::int64_t column) {
  const Columns& columns = summary.columns;
  double value = entry_of(summary.data, columns, step, column);
  if (summary.kind != Kind::quotients) {
    const double shift = entry_of(summary.shifts, columns, segment, column);
    value = summary.kind == Kind::log_softmax ? shifted(summary, value, shift)
                                              : power_of(summary, value, shift);
  }
  if (summary.kind == Kind::powers) return value;
  const double sum = entry_of(summary.sums, columns, segment, column);
  return summary.kind == Kind::log_softmax ? value - sum : value / sum;
}

__global__ void __launch_bounds__(kThreads)
    normalize_kernel(const __grid_constant__ RowIndex ids, const __grid_constant__ Summary summary,
                     const Items items, const std::int32_t* gate) {
  if (is_shut(gate)) return;
  for (std::int64_t item = thread_in_grid(); item < items.count(); item += threads_in_grid()) {
    const auto [step, column] = items[item];
    const std::int64_t segment = row_of(ids, step);
    const std::uint64_t bits =
        segment < 0 ? summary.fill
                    : bits_of_real(normalized(summary, step, segment, column), summary.out.dtype);
    store_bits(line_of(summary.out, summary.columns, column)[step], bits, summary.out.bytes);
  }
}

}  // namespace

void summarize_runs(const SegmentRuns& runs, const Summary& summary, Queue queue) {
  switch (summary.kind) {
    case Kind::count: {
      // Unless it looks for NaNs, a count reads no data, and no run is long to it.
      SegmentRuns own = runs;
      if (!summary.skips_nan) own.long_list = nullptr;
      return launch_teams<Counter>(own, summary, queue);
    }
    case Kind::argmin:
    case Kind::argmax:
      return launch_teams<Finder>(runs, summary, queue);
    case Kind::logsumexp:
      return launch_teams<LogSummer>(runs, summary, queue);
    case Kind::sum_of_powers:
      return launch_teams<PowerSummer>(runs, summary, queue);
    default:
      return launch_teams<Spreader>(runs, summary, queue);
  }
}

void normalize_steps(const RowIndex& ids, std::int64_t count, const Summary& summary, Queue queue) {
  const Items items(count, summary.columns.count, summary.data);
  launch(normalize_kernel, looping_blocks(items.count()), queue.stream, ids, summary, items,
         queue.gate);
}

}  // namespace strew::cuda
