#include "runtime/program.hpp"

#include <algorithm>
#include <iterator>

#include "base/arena.hpp"
#include "base/fail.hpp"
#include "base/layout.hpp"

// Runs and explains a `Program`.

namespace strew {
namespace {

template <class Visit>
void for_each_address(Request& request, Visit visit) {
  for (View* view : {&request.x, &request.indices, &request.updates}) visit(view->data);
  visit(request.out.data);
}

void check_scaling(const Problem& problem) {
  if (problem.scaling) check_scale(problem.scaling->scale, problem.scaling->name);
}

}  // namespace

// The workspace of one run, where the caller has lent none.
class Program::Workspace {
 public:
  Workspace(const Program& program, bool is_needed) : program_(program) {
    const std::size_t bytes = is_needed ? program.workspace_size() : 0;
    if (bytes == 0) return;
    try {
      memory_ = program.backend_.allocate(bytes, program.device_, program.options_.stream);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::memory || program.temporary_bytes_ < bytes / 2) throw;
      // The shape shows the cause, such as a huge number of segments.
      const MutableView& largest = program.largest_temporary_;
      throw Error(error.kind(),
                  concat(error.what(), ", for ", largest.dtype, " of shape ", largest.shape));
    }
  }

  ~Workspace() {
    if (memory_ == nullptr) return;
    program_.backend_.release(memory_, program_.device_, program_.options_.stream);
  }

  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  [[nodiscard]] std::byte* data() const { return memory_; }

 private:
  const Program& program_;
  std::byte* memory_ = nullptr;
};

std::size_t Program::workspace_size() const {
  const std::size_t bytes = temporary_bytes_ + scratch_bytes_;
  return bytes == 0 ? 0 : bytes + Arena::kAlignment;
}

std::int64_t Program::work() const {
  std::int64_t elements = 0;
  for (const auto& entry : stages_) {
    const auto* stage = std::get_if<Stage>(&entry);
    if (stage == nullptr) continue;
    const Problem& problem = stage->problem;
    elements += problem.count_of(problem.steps) *
                std::max<std::int64_t>(problem.count_of(problem.window), 1);
    if (problem.needs_copy()) elements += element_count(problem.x.shape);
  }
  return elements;
}

void Program::move_temporaries(std::byte* to) {
  const auto move = [&](auto*& address) {
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - temporaries_at_;
    if (offset < temporary_bytes_) address = to + offset;
  };
  for (auto& entry : stages_) {
    if (auto* pass = std::get_if<Pass>(&entry)) {
      move(pass->out.data);
      move(pass->a.data);
      move(pass->b.data);
    } else {
      std::get<Stage>(entry).problem.for_each_address(move);
    }
  }
  if (inspected_) for_each_address(inspected_->request, move);
  temporaries_at_ = reinterpret_cast<std::uintptr_t>(to);
}

// The temporaries come first in the workspace, and then the scratch that all jobs share.
void Program::run_until(const Stage* end, std::byte* workspace, void* stream) {
  workspace = Arena::align(workspace);
  if (temporary_bytes_ > 0) move_temporaries(workspace);
  const Resources resources{workspace + temporary_bytes_, stream};

  for (auto entry = stages_.begin(); entry != stages_.end(); ++entry) {
    if (const auto* pass = std::get_if<Pass>(&*entry)) {
      Options options = options_;
      options.stream = stream;
      pass->run(backend_, *pass, options);
      continue;
    }
    const auto& stage = std::get<Stage>(*entry);
    std::for_each_n(entry, stage.group_size,
                    [](const auto& member) { check_scaling(std::get<Stage>(member).problem); });
    if (&stage == end) return;
    if (stage.group_size > 1) {
      std::for_each_n(entry, stage.group_size,
                      [&](const auto& member) { std::get<Stage>(member).job->check(resources); });
    }
    stage.job->run(resources, stage.group_size != 1);
  }
}

void Program::run() {
  named(name_, [&] {
    const Workspace workspace(*this, true);
    run_until(nullptr, workspace.data(), options_.stream);
  });
}

void Program::run(std::span<std::byte> workspace, void* stream) {
  named(name_, [&] {
    const std::size_t needed = workspace_size();
    if (workspace.size() < needed) {
      fail_value("the workspace has ", workspace.size(), " bytes, but the call needs ", needed);
    }
    if (workspace.data() == nullptr && needed > 0) fail_value("the workspace is null");
    run_until(nullptr, needed > 0 ? workspace.data() : nullptr,
              stream != nullptr ? stream : options_.stream);
  });
}

void Program::require_main_stage() const {
  if (main_ == nullptr) fail_value("there is no scatter or gather to describe");
}

void Program::inspect(FunctionRef<void(const Request&)> look) {
  const Workspace workspace(*this, true);
  named(name_, [&] {
    require_main_stage();
    run_until(main_, workspace.data(), options_.stream);
  });
  look(inspected_->request);
}

void Program::describe_stages(Explanation& explanation) const {
  explanation.strategy = {};
  explanation.kernel = "stages";
  explanation.row_elements = explanation.window_elements;
  for (const auto& entry : stages_) {
    const auto* stage = std::get_if<Stage>(&entry);
    if (stage == nullptr) continue;
    Explanation own;
    stage->job->describe(own);
    explanation.threads = std::max(explanation.threads, own.threads);
  }
}

Explanation Program::explain() {
  return named(name_, [&] {
    require_main_stage();
    const Workspace workspace(*this, temporary_bytes_ > 0);
    run_until(main_, workspace.data(), options_.stream);

    const Problem& problem = described_ ? *described_ : main_->problem;
    const Reduction& reduction = problem.reduction;
    const IndexErrorCounts errors = main_->job->scan_index_errors(options_.stream);
    Explanation explanation;
    explanation.name = without_variant(name_);
    explanation.form = main_->form;
    const Op op = described_ ? reduction.op : main_->op;
    explanation.op = problem.direction == Direction::scatter ? op : Op::unset;
    explanation.negative = main_->options.negative;
    explanation.bounds = main_->options.bounds;
    explanation.accumulator =
        reduction.exact ? name_of(Accumulator::exact) : name_of(reduction.running);
    explanation.x_elements = element_count(problem.x.shape);
    explanation.x_strides = row_major_strides(problem.x.shape, DType::bytes1);
    explanation.steps = problem.count_of(problem.steps);
    explanation.index_depth = problem.splits_slots() ? 1 : problem.components.size();
    explanation.window_elements = problem.count_of(problem.window);
    explanation.skipped = errors.skipped;
    explanation.out_of_range = errors.out_of_range;
    explanation.scratch_bytes = workspace_size();
    main_->job->describe(explanation);
    if (described_) describe_stages(explanation);
    return explanation;
  });
}

}  // namespace strew
