#pragma once

#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <functional>
#include <list>
#include <memory>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "backends/backend.hpp"
#include "base/function_ref.hpp"
#include "base/recycling.hpp"
#include "strew/request.hpp"

namespace strew {

/// Work that is neither a scatter nor a gather, such as a cast. `passes.hpp` makes them.
struct Pass {
  MutableView out;
  View a = {};
  View b = {};
  std::function<void(const DeviceBackend& backend, const Pass& pass, const Options& options)> run;
};

/// All that one call will do, as a list of stages over the caller's tensors and temporaries.
///
/// Building it reads no data, and checks everything but the values of the indices. A temporary has
/// a placeholder for its address until a run gives it a place in the workspace. An argmax, say:
///
///     const MutableView maxima = program.temporary(data.dtype, out.shape);
///     program.add({.row = &kFold, .out = maxima, .x = program.constant(lowest, out.shape), ...});
///     program.add({.row = &kSpread, .out = wanted, .x = maxima, .indices = ids});
///     mark_equal(program, positions, data, wanted, ...);
///     program.add({.row = &kFold, .out = out, .updates = positions, .op = Op::min, ...});
///
/// Only the last stage should write an output, so that a refused index leaves outputs unchanged.
class Program final : public Recycled<Program> {
 public:
  enum class Purpose : std::uint8_t {
    run,
    check,    ///< prepare no job, so the tensors need no memory
    inspect,  ///< prepare only the stages before `main_stage()`, for `inspect`
  };

  /// Errors begin with `name`. `options` says how the passes run.
  Program(std::string_view name, Device device, const Options& options,
          Purpose purpose = Purpose::run);
  /// The program of some requests, as `Call` takes them.
  static std::unique_ptr<Program> of(std::span<const Request> requests,
                                     Purpose purpose = Purpose::run);

  /// Dense and row-major, with unspecified contents.
  MutableView temporary(DType dtype, const Dims& shape);
  /// `value` broadcast to `shape`: all strides are 0.
  View constant(const Scalar& value, const Dims& shape = {});
  /// Appends the stages of requests that act as one: each reads its inputs as they were before any
  /// of them, and if one is refused none writes.
  void add(std::span<const Request> requests);
  void add(const Request& request) { add({&request, 1}); }
  void add(Pass pass);
  /// Appends one stage that works out `statistics` of the updates that `scatter` sends to each
  /// element of a table, of which `scatter.x` gives only the shape. False, with nothing appended,
  /// if the back end has no such stage. Any `offsets` stand in for the scatter's index.
  bool add_fused(Request scatter, std::vector<Statistic> statistics,
                 const std::optional<View>& offsets);
  /// The same for any problem that is for `DeviceBackend::fuse`, and the request that it came from.
  /// A program that only checks takes them all.
  bool add_fused(const Request& lowered, Problem problem);
  /// Has `explain` describe a problem that the next stages work out. The main one among them must
  /// read its indices.
  void describe_as(const Problem& problem);

  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] Purpose purpose() const { return purpose_; }
  [[nodiscard]] std::size_t workspace_size() const;
  /// Roughly the elements read or written.
  [[nodiscard]] std::int64_t work() const;

  /// One scatter or gather.
  struct Stage {
    Stage() {}  // NOLINT(modernize-use-equals-default): see InlineVector

    Form form = Form::slices;
    Op op = Op::unset;
    Options options;
    Problem problem;
    std::unique_ptr<Job> job;
    /// How many stages, from this one on, are checked before any runs. 0 in the rest of the group.
    std::size_t group_size = 1;
  };
  /// The first scatter or gather whose operator is not `is_auxiliary`, or null.
  [[nodiscard]] Stage* main_stage() { return main_; }

  /// As in `Call`.
  Explanation explain();
  void run();
  void run(std::span<std::byte> workspace, void* stream);
  /// Runs the stages before the main one, and shows `look` the request that would come next.
  void inspect(FunctionRef<void(const Request&)> look);

 private:
  using Stages = std::list<std::variant<Stage, Pass>, Recycling<std::variant<Stage, Pass>>>;
  // The main stage's request, with the key that it refers to.
  struct Inspected {
    Request request;
    std::vector<KeyPart> key;
  };
  class Workspace;

  void supply_operands(Request& request);
  View on_host(const Scalar& value, const Dims& shape);
  void lower(Request& request, Stage& stage);
  bool lower_on_offsets(Request request, std::int64_t extent, Stage& stage);
  bool adopt_if_fused(const Request& lowered, Problem& problem, Stage& stage);
  void plan(Stages& group);
  void plan(Stage& stage);
  void run_until(const Stage* end, std::byte* workspace, void* stream);
  void move_temporaries(std::byte* to);
  void require_main_stage() const;
  void describe_stages(Explanation& explanation) const;

  std::string_view name_;
  Device device_;
  Options options_;
  Purpose purpose_;
  const DeviceBackend& backend_;

  Stages stages_;
  Stage* main_ = nullptr;
  std::unique_ptr<const Problem> described_;
  std::unique_ptr<Inspected> inspected_;
  std::forward_list<Bytes16> constants_;

  std::uintptr_t temporaries_at_;
  std::size_t temporary_bytes_ = 0;
  std::size_t scratch_bytes_ = 0;
  MutableView largest_temporary_;
};

}  // namespace strew
