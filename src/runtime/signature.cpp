#include "runtime/signature.hpp"

#include <cstring>
#include <tuple>

#include "base/execution_options.hpp"
#include "base/layout.hpp"
#include "base/portable.hpp"

namespace strew {
namespace {

// Names every field, so that a new one cannot be forgotten. Those left out do not affect a scatter
// on the CPU.
auto fields_of(const Options& options) {
  const auto& [negative, bounds, accumulator, include_self, nan, fill_value, threads, backend,
               executor, scratch_limit, stream, index_status, include_zeros, tuning] = options;
  const auto& [isa, strategy, eager_threads, cache_bytes, counters, cuda_limits] = tuning;
  return std::tie(negative, bounds, accumulator, include_self, nan, threads, backend, executor,
                  scratch_limit, isa, strategy, eager_threads, cache_bytes, counters);
}

bool is_plain(const View& view) {
  return view.data != nullptr && view.device == Device{} && view.plan == nullptr;
}

// The two may belong to different allocations, so their distance is taken as a number.
void move(View& part, const View& from, const View& to) {
  const auto address = [](const View& view) { return reinterpret_cast<std::intptr_t>(view.data); };
  part.data = bytes_of(to) + (address(part) - address(from));
}

}  // namespace

bool Signature::can_describe(const Request& request) {
  const Operator& row = *request.row;
  return row.adapt == nullptr && row.direction == Direction::scatter && !row.gathers_updates &&
         row.form != Form::windows && row.form != Form::key && request.key.empty() &&
         request.mapping == nullptr && !request.out_is_disposable &&
         request.options.backend == Backend::unset && request.out.data == request.x.data &&
         request.out.device == Device{} && same_layout(request.x, request.out) &&
         is_plain(request.x) && is_plain(request.indices) && is_plain(request.updates);
}

Signature::Signature(const Request& request)
    : row_(request.row),
      row_bytes_(bits_as<RowBytes>(*row_)),
      op_(request.op),
      axis_(request.axis),
      batch_dims_(request.batch_dims),
      options_(request.options),
      allowed_threads_(allowed_threads(options_)),
      x_(request.x),
      indices_(request.indices),
      updates_(request.updates) {}

bool Signature::fits(const Request& request) const {
  // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): other padding only costs a planning
  const bool is_unchanged = std::memcmp(row_bytes_.data(), request.row, sizeof(Operator)) == 0;
  return row_ == request.row && is_unchanged && op_ == request.op && axis_ == request.axis &&
         batch_dims_ == request.batch_dims && same_layout(indices_, request.indices) &&
         same_layout(updates_, request.updates) && same_layout(x_, request.x) &&
         fields_of(options_) == fields_of(request.options) &&
         allowed_threads_ == allowed_threads(request.options) &&
         !may_overlap(request.updates, request.x) && !may_overlap(request.indices, request.x);
}

void Signature::move_to(const Request& request, Problem& problem) {
  move(problem.target, x_, request.x);
  move(problem.values, updates_, request.updates);
  for (Component& component : problem.components) move(component.index, indices_, request.indices);
  x_.data = problem.x.data = problem.out.data = request.out.data;
  indices_.data = request.indices.data;
  updates_.data = request.updates.data;
}

}  // namespace strew
