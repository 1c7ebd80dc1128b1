#include "runtime/recent_programs.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "base/execution_options.hpp"
#include "base/layout.hpp"
#include "base/per_thread.hpp"
#include "runtime/shapes.hpp"
#include "spec/op_table.hpp"

namespace strew {
namespace {

constexpr std::size_t kMostKept = 16;
constexpr std::int64_t kMostSerialWork = 1024;

// All that checking and planning read of a simple request.
using Signature = std::array<std::uint64_t, 32 + 8 * kMaxRank>;

struct Entry {
  std::vector<std::uint64_t> signature;
  std::unique_ptr<Program> program;
  // What `allowed_threads` gave, or 0 if the program is too small for that to matter.
  int threads = 0;
  // Where the tensors were when the program last ran.
  std::array<const void*, 4> addresses{};
};

std::array<const void*, 4> addresses_of(const Request& request) {
  return {request.x.data, request.out.data, request.indices.data, request.updates.data};
}

// Whether the program has one stage, and no attribute that the signature lacks.
bool is_simple(const Request& request) {
  const Operator& op_def = operator_of(request);
  const std::span table = operators();
  const auto is_apart = [&](const View& input) {
    return input.plan == nullptr && input.device == Device{} && !may_overlap(input, request.out);
  };
  const bool scatters = op_def.direction == Direction::scatter;
  return op_def.native && &op_def >= table.data() && &op_def <= &table.back() &&
         op_def.expand == nullptr && !is_composed(request.op) && !op_def.gathers_updates &&
         op_def.form != Form::windows && op_def.form != Form::key && request.mapping == nullptr &&
         !request.scale && !request.cache_scale && !request.value && !request.options.fill_value &&
         request.slice_sizes.empty() && request.out.device == Device{} &&
         is_apart(request.indices) &&
         (!scatters || (is_apart(request.updates) && request.updates.dtype == request.out.dtype)) &&
         (request.omits_x || is_apart(request.x) ||
          (scatters && request.x.device == Device{} && same_elements(request.x, request.out)));
}

// Returns the part of `words` that it has written.
std::span<const std::uint64_t> sign(const Request& request, Signature& words) {
  std::uint64_t* end = words.data();
  const auto add = [&](auto... fields) { ((*end++ = static_cast<std::uint64_t>(fields)), ...); };
  const auto number = [](const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
  const auto add_layout = [&](const auto& view) {
    add(view.dtype, view.rank());
    for (int axis = 0; axis < view.rank(); ++axis) add(view.shape[axis], view.strides[axis]);
  };
  // Names every option, so that a new one cannot be forgotten. Those left out mean nothing to a
  // simple request.
  const auto& [negative, bounds, accumulator, include_self, nan, fill_value, threads, backend,
               executor, scratch_limit, stream, index_status, include_zeros, segment_axis, ddof,
               tuning] = request.options;
  const auto& [isa, strategy, eager_threads, cache_bytes, counters, cuda_limits] = tuning;
  add(number(request.row), request.op, request.axis, request.batch_dims, request.omits_x,
      request.size.has_value(), request.size.value_or(0), request.out_is_disposable,
      request.x.data == request.out.data);
  add(segment_axis, negative, bounds, accumulator, include_self, nan, threads, backend,
      number(executor), scratch_limit, isa, strategy, eager_threads, cache_bytes, number(counters));
  add_layout(request.out);
  for (const View* view : {&request.x, &request.indices, &request.updates}) add_layout(*view);
  return {words.data(), end};
}

void move_to(const Request& request, Entry& entry) {
  const auto now = addresses_of(request);
  // The two may belong to different allocations, so their distance is taken as a number.
  const auto move = [&](View& part, std::size_t tensor) {
    const auto number = [](const void* at) { return reinterpret_cast<std::intptr_t>(at); };
    part.data = static_cast<const std::byte*>(now[tensor]) +
                (number(part.data) - number(entry.addresses[tensor]));
  };
  Problem& problem = entry.program->main_stage()->problem;
  const bool scatters = problem.direction == Direction::scatter;
  if (!request.omits_x) move(problem.x, 0);
  problem.out.data = request.out.data;
  move(problem.target, scatters ? 1 : 0);
  move(problem.values, scatters ? 3 : 1);
  for (Component& component : problem.components) move(component.index, 2);
  entry.addresses = now;
}

}  // namespace

Program& recent_program(std::span<const Request> requests, std::unique_ptr<Program>& made) {
  if (requests.size() != 1 || !is_simple(requests[0])) return *(made = Program::of(requests));
  const Request& request = requests[0];
  auto& entries = per_thread<std::vector<Entry>>();
  Signature words;
  const std::span signature = sign(request, words);
  for (Entry& kept : entries) {
    if (!std::equal(signature.begin(), signature.end(), kept.signature.begin(),
                    kept.signature.end()))
      continue;
    if (kept.threads != 0 && kept.threads != allowed_threads(request.options)) continue;
    move_to(request, kept);
    return *kept.program;
  }
  thread_local std::size_t misses = 0;
  std::unique_ptr<Program> program = Program::of(requests);
  Entry& entry =
      entries.size() < kMostKept ? entries.emplace_back() : entries[misses++ % kMostKept];
  entry.signature.assign(signature.begin(), signature.end());
  const bool is_serial =
      program->work() <= kMostSerialWork && !request.options.tuning.eager_threads;
  entry.threads = is_serial ? 0 : allowed_threads(request.options);
  entry.program = std::move(program);
  entry.addresses = addresses_of(request);
  return *entry.program;
}

}  // namespace strew
