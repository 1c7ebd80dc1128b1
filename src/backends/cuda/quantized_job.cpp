#include "backends/cuda/quantized_job.hpp"

#include "backends/cuda/device/runtime.hpp"
#include "backends/cuda/job.hpp"
#include "backends/cuda/pipeline/geometry.hpp"
#include "base/arena.hpp"
#include "base/layout.hpp"
#include "spec/quantization.hpp"

// NOLINTBEGIN(bugprone-unchecked-optional-access): every problem here has a scaling

namespace strew::cuda {
namespace {

Factor factor_of(const View& view) {
  if (view.device.kind != Device::Kind::cpu) return {operand_of(view), 0};
  return {{}, read_float(bytes_of(view), view.dtype)};
}

// An ordinary job moves the codes, and an elementwise kernel comes before or after it.
class QuantizedJob final : public Job {
 public:
  QuantizedJob(const Problem& problem, const Options& options)
      : problem_(problem),
        status_(options.index_status),
        scatters_(problem.direction == Direction::scatter),
        marks_skips_(!scatters_ && problem.can_skip()) {
    Arena counting;
    bind(counting);
    own_bytes_ = counting.used();
    move_codes_ = prepare_job(of_codes_, options);
    if (marks_skips_) mark_skips_ = prepare_job(of_skips_, options);
  }

  [[nodiscard]] std::size_t scratch_bytes() const override {
    return own_bytes_ +
           std::max(move_codes_->scratch_bytes(), mark_skips_ ? mark_skips_->scratch_bytes() : 0);
  }

  void describe(Explanation& explanation) const override { move_codes_->describe(explanation); }

  [[nodiscard]] IndexErrorCounts scan_index_errors(void* stream) const override {
    Arena counting;
    bind(counting);
    return move_codes_->scan_index_errors(stream);
  }

  void check(const Resources& resources) const override { move_codes_->check(bind(resources)); }

  void run(const Resources& resources, bool checked) const override {
    const Resources rest = bind(resources);
    if (problem_.values.is_empty()) return move_codes_->run(rest, checked);
    const OnDevice current(problem_.x.device.id);
    const Queue queue{static_cast<cudaStream_t>(resources.stream), status_};
    const Scaling& scaling = *problem_.scaling;
    const View& codes = of_codes_.values;
    const View& reals = problem_.values;
    const Walk walk = walk_of(reals.shape, {codes.strides, reals.strides, scaling.scale.strides,
                                            scaling.zero_point.value_or(scaling.scale).strides});
    if (scatters_) {
      quantize_reals(walk, operand_of(codes), operand_of(reals), factor_of(scaling.scale),
                     scaling.zero_point ? factor_of(*scaling.zero_point) : Factor{{}, kNoZeroPoint},
                     queue.stream);
      return move_codes_->run(rest, checked);
    }
    move_codes_->run(rest, checked);
    Skips skips{nullptr, read_as<std::uint64_t>(problem_.fill.data())};
    if (mark_skips_) {
      clear(const_cast<void*>(of_skips_.x.data), 1, queue.stream);
      mark_skips_->run(rest, true);
      skips.marks = bytes_of(of_skips_.values);
    }
    dequantize_codes(walk, operand_of(codes), operand_of(reals), factor_of(scaling.scale), skips,
                     queue);
  }

 private:
  // Returns what is left for the ordinary jobs.
  Resources bind(const Resources& resources) const {
    Arena arena(resources.scratch);
    bind(arena);
    return {resources.scratch + own_bytes_, resources.stream};
  }

  // Restates the problem on bytes, at its present addresses.
  void bind(Arena& arena) const {
    const auto on_new_bytes = [&](Problem& restated) {
      const Dims& shape = problem_.values.shape;
      MutableView bytes(arena.take<std::byte>(element_count(shape)), problem_.x.dtype, shape);
      bytes.device = problem_.x.device;
      restated = problem_;
      restated.scaling.reset();
      restated.values = bytes;
      if (scatters_) return;
      restated.out = bytes;
      restated.out_is_disposable = true;
    };
    on_new_bytes(of_codes_);
    if (!marks_skips_) return;
    // Any byte may be a code, so the skips need a gather of their own: from zeros, with fill 1.
    on_new_bytes(of_skips_);
    of_skips_.target.data = arena.take<std::byte>(1);
    of_skips_.target.strides = Dims::filled(of_skips_.target.rank(), 0);
    of_skips_.x = of_skips_.target;
    of_skips_.fill = {std::byte{1}};
  }

  const Problem& problem_;
  const std::int32_t* status_;
  bool scatters_;
  bool marks_skips_;
  std::size_t own_bytes_ = 0;
  mutable Problem of_codes_;
  mutable Problem of_skips_;
  std::unique_ptr<Job> move_codes_;
  std::unique_ptr<Job> mark_skips_;
};

}  // namespace

std::unique_ptr<Job> prepare_quantized_job(const Problem& problem, const Options& options) {
  return std::make_unique<QuantizedJob>(problem, options);
}

}  // namespace strew::cuda

// NOLINTEND(bugprone-unchecked-optional-access)
