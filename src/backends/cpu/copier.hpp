#pragma once

#include <algorithm>
#include <cstring>
#include <memory>

#include "backends/backend.hpp"
#include "backends/cpu/range.hpp"
#include "backends/cpu/schedule/schedule.hpp"
#include "backends/cpu/threads/workers.hpp"
#include "base/layout.hpp"

namespace strew::cpu {

/// Copies `x` to `out`: as bytes if their layouts agree, or else as a problem of its own.
class Copier {
 public:
  Copier(const DeviceBackend& backend, const Problem& problem, const Options& options)
      : problem_(problem) {
    if (same_dense_layout(problem.x, problem.out)) {
      constexpr double kBytesPerNanosecond = 16;
      workers_ =
          Workers(options, static_cast<double>(byte_count(problem.out)) / kBytesPerNanosecond);
      workers_.start();
    } else if (is_constant(problem.x) && byte_count(problem.out) <= kLargestDirectFill &&
               is_dense(problem.out)) {
      fills_ = true;
    } else {
      Options plain = options;
      plain.tuning.strategy = Strategy::unset;
      strided_ = std::make_unique<Problem>(copy_problem(problem.out, problem.x));
      strided_job_ = backend.prepare(*strided_, plain);
    }
  }

  [[nodiscard]] int threads() const { return workers_.count(); }

  void copy() const {
    if (strided_) {
      strided_->values.data = problem_.x.data;
      strided_->x.data = strided_->target.data = strided_->out.data = problem_.out.data;
      return strided_job_->run({}, true);
    }
    const Range bytes{0, byte_count(problem_.out)};
    if (fills_) return fill(static_cast<std::byte*>(problem_.out.data), bytes.end);
    workers_.run(workers_.count(), [&](int, std::int64_t part) {
      const Range piece = bytes.part(part, workers_.count(), 4096);
      std::memcpy(static_cast<std::byte*>(problem_.out.data) + piece.begin,
                  bytes_of(problem_.x) + piece.begin, static_cast<std::size_t>(piece.size()));
    });
  }

 private:
  // Up to here a fill stays in the cache, and planning it would cost more than doing it.
  static constexpr std::int64_t kLargestDirectFill = 32 << 10;

  void fill(std::byte* out, std::int64_t bytes) const {
    std::int64_t done = size_of(problem_.x.dtype);
    std::memcpy(out, problem_.x.data, done);
    for (; done < bytes; done *= 2) std::memcpy(out + done, out, std::min(done, bytes - done));
  }

  const Problem& problem_;
  bool fills_ = false;
  Workers workers_;
  std::unique_ptr<Problem> strided_;
  std::unique_ptr<Job> strided_job_;
};

}  // namespace strew::cpu
