#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "base/layout.hpp"
#include "harness.hpp"
#include "on_gpu.hpp"
#include "spec/op_table.hpp"
#include "strew/strew.hpp"

// Segments and edges take the kernels that fold runs in registers, and so need no memory for their
// terms. segments_test.cpp and equality_test.cpp have their bits on random calls.

namespace strew::testing {
namespace {

constexpr std::int64_t kNodes = 40;
constexpr std::int64_t kEdges = 1200;
constexpr std::int64_t kHeads = 2;

enum class Given : std::uint8_t { ids, plan, offsets, edge_plans };

// A graph on the GPU whose edges are sorted by target. One target has a long run.
class Edges {
 public:
  Edges() {
    std::mt19937_64 random(0);
    const MutableView from = add_tensor(test_, DType::int32, {kEdges});
    const MutableView to = add_tensor(test_, DType::int64, {kEdges});
    const MutableView starts = add_tensor(test_, DType::int64, {kNodes + 1});
    auto* counts = static_cast<std::int64_t*>(starts.data);
    for (std::int64_t edge = 0; edge < kEdges; ++edge) {
      const std::int64_t target = std::min(edge / 20, kNodes - 1);
      static_cast<std::int32_t*>(from.data)[edge] = static_cast<std::int32_t>(random() % kNodes);
      static_cast<std::int64_t*>(to.data)[edge] = target;
      ++counts[target + 1];
    }
    std::partial_sum(counts, counts + kNodes + 1, counts);
    gpu_.emplace(test_);
    sources = gpu_->moved(from);
    targets = gpu_->moved(to);
    offsets = gpu_->moved(starts);
    plans_ = {Plan(targets, kNodes), Plan::from_offsets(offsets)};
    const EdgePlans pair = Plan::for_edges(sources, targets, kNodes, kNodes);
    plans_.insert(plans_.end(), {pair.targets, pair.sources});
  }

  [[nodiscard]] View ids(Given given) const {
    return given == Given::ids ? targets : plans_[static_cast<std::size_t>(given) - 1].index();
  }

  [[nodiscard]] View other_ends(Given given) const {
    return given == Given::edge_plans ? plans_.back().index() : sources;
  }

  View sources;
  View targets;
  View offsets;

 private:
  Case test_;
  std::optional<OnGpu> gpu_;
  std::vector<Plan> plans_;
};

// The calls are only prepared, so their values need no memory.
MutableView tensor(std::uintptr_t number, DType dtype, const Dims& shape) {
  return {reinterpret_cast<void*>(number << 40U), dtype, shape, row_major_strides(shape, dtype),
          kGpu};
}

struct Path {
  std::string_view kernel;
  std::string_view strategy;
  /// Of scratch, for each edge.
  std::int64_t bytes;
};

// `prepare(width)` gives the call on rows of so many columns in each head.
void expect_path(const Path& path, const std::function<Call(std::int64_t)>& prepare,
                 const std::string& what) {
  // For the starts, the list of long runs, a constant, and the padding of each.
  constexpr std::int64_t kSlackBytes = 2048;
  for (const std::int64_t width : {3, 4096}) {
    const Call call = prepare(width);
    const Explanation found = call.explain();
    expect(found.kernel == path.kernel && found.strategy == path.strategy,
           concat(what, " took ", found.strategy, " ", found.kernel));
    expect(std::cmp_less_equal(call.workspace_size(), path.bytes * kEdges + kSlackBytes),
           concat(what, " needs ", call.workspace_size(), " bytes at width ", width));
  }
}

// A sort has two buffers of pairs, and CUB some scratch of its own.
constexpr std::int64_t kSortBytes = 32;

Request segment_request(const View& ids, Op op, DType dtype, std::int64_t width) {
  const bool gives_int64 = op == Op::count || op == Op::argmin || op == Op::argmax;
  return {.row = &find_operator("segment_reduce"),
          .out = tensor(10 + static_cast<unsigned>(op), gives_int64 ? DType::int64 : dtype,
                        {kNodes, width}),
          .indices = ids,
          .updates = tensor(1, dtype, {kEdges, width}),
          .op = op,
          .omits_x = true};
}

const Test kStatistics("runs_of_statistics_need_no_memory_for_their_terms", [] {
  const Edges edges;
  const std::vector<Op> tuples[] = {{Op::count},
                                    {Op::var},
                                    {Op::std},
                                    {Op::logsumexp},
                                    {Op::argmin},
                                    {Op::argmax},
                                    {Op::add, Op::mul, Op::mean, Op::min, Op::max, Op::std}};
  for (const Given given : {Given::ids, Given::plan, Given::offsets}) {
    const Path path =
        given == Given::ids ? Path{"terms", "sort", kSortBytes} : Path{"terms", "planned", 0};
    const auto check = [&](const std::vector<Op>& ops, DType dtype, Nan nan) {
      const auto prepare = [&](std::int64_t width) {
        std::vector<Request> requests;
        for (const Op op : ops) {
          requests.push_back(segment_request(edges.ids(given), op, dtype, width));
          requests.back().options.nan = nan;
        }
        return Call(requests);
      };
      expect_path(path, prepare, concat(ops[0], " of ", dtype));
    };
    for (const DType dtype : {DType::bfloat16, DType::float32, DType::float64}) {
      for (const Nan nan : {Nan::propagate, Nan::skip}) {
        for (const std::vector<Op>& ops : tuples) check(ops, dtype, nan);
      }
      for (const Op op : {Op::add, Op::mean, Op::first}) check({op}, dtype, Nan::skip);
    }
    check({Op::count, Op::argmax}, DType::time64, Nan::skip);
    check({Op::add, Op::mean, Op::min, Op::bit_or, Op::first, Op::argmin}, DType::int16,
          Nan::propagate);
  }
});

const Test kOtherTuples("runs_of_copies_bools_and_complex_numbers_need_only_tables", [] {
  const Edges edges;
  constexpr std::int64_t kWidth = 4096;
  const std::pair<DType, std::array<Op, 2>> tuples[] = {{DType::float32, {Op::first, Op::set}},
                                                        {DType::boolean, {Op::max, Op::bit_xor}},
                                                        {DType::complex64, {Op::mean, Op::mul}}};
  for (const Given given : {Given::plan, Given::offsets}) {
    for (const auto& [dtype, ops] : tuples) {
      const Request requests[] = {segment_request(edges.ids(given), ops[0], dtype, kWidth),
                                  segment_request(edges.ids(given), ops[1], dtype, kWidth)};
      const std::size_t bytes = Call(requests).workspace_size();
      expect(bytes < kEdges * kWidth, concat(dtype, " needs ", bytes, " bytes"));
    }
  }
});

const Test kSoftmax("runs_of_a_softmax_need_only_tables", [] {
  const Edges edges;
  constexpr std::int64_t kWidth = 256;
  // Maxima, shifts and sums take less than this for each entry of the table. Any tensor of the
  // data's shape is larger than all of them.
  constexpr std::int64_t kTableBytes = 16;
  static_assert(kNodes * kTableBytes < kEdges);
  for (const DType dtype : {DType::float16, DType::float32}) {
    for (const auto prepare : {prepare_segment_softmax, prepare_segment_log_softmax}) {
      const Routine routine =
          prepare(tensor(2, dtype, {kEdges, kWidth}), tensor(1, dtype, {kEdges, kWidth}),
                  edges.ids(Given::offsets), kNodes, {});
      expect(routine.workspace_size() < kEdges * kWidth, concat(routine.workspace_size()));
    }
  }
});

const Test kPointers("runs_between_pointers_need_no_ids", [] {
  const Edges edges;
  for (const std::string_view reduce : {"sum", "mean"}) {
    const auto prepare = [&](std::int64_t width) {
      Request request = segment_request(edges.offsets, Op::unset, DType::float32, width);
      request.row = &find_operator("torch_scatter.segment_csr");
      request.mode = reduce;
      return Call(request);
    };
    expect_path({"terms", "runs", 0}, prepare, concat(reduce));
  }
});

Request edge_request(const Edges& edges, Given given, DType dtype, std::int64_t width) {
  return {.row = &find_operator("gather_scatter"),
          .out = tensor(2, dtype, {kNodes, kHeads, width}),
          .indices = edges.ids(given),
          .updates = tensor(1, dtype, {kNodes, kHeads, width}),
          .op = Op::add,
          .source_index = edges.other_ends(given),
          .omits_x = true};
}

Path path_of_messages(Given given) {
  if (given == Given::ids) return {"messages", "sort", kSortBytes};
  return given == Given::edge_plans ? Path{"messages/paired", "planned", 0}
                                    : Path{"messages", "planned", 4};
}

const Test kMessages("runs_of_messages_need_no_memory_for_weights_of_any_shape", [] {
  const Edges edges;
  using enum DType;
  constexpr std::pair<DType, DType> kTypes[] = {{float32, float32},
                                                {float64, float64},
                                                {float16, float16},
                                                {bfloat16, float32},
                                                {int32, int32}};
  for (const Given given : {Given::ids, Given::plan, Given::offsets, Given::edge_plans}) {
    for (const auto& types : kTypes) {
      for (int axes = 1; axes <= 3; ++axes) {
        // The general strategies take one such weight for each edge.
        if (axes == 1 && types.first == types.second && given != Given::edge_plans) continue;
        for (const Op op : {Op::add, Op::mean, Op::max, Op::mul}) {
          const auto prepare = [&](std::int64_t width) {
            Request request = edge_request(edges, given, types.first, width);
            const Dims shape{kEdges, kHeads, width};
            request.weights = tensor(3, types.second, {shape.begin(), shape.begin() + axes});
            request.op = op;
            return Call(request);
          };
          expect_path(path_of_messages(given), prepare,
                      concat(op, " of ", types.first, " with weights of rank ", axes));
        }
      }
    }
  }
});

// The tensors of a forward call, as the derivatives of its maximum take them.
std::vector<View> gate_of(std::int64_t width) {
  return {tensor(4, DType::float32, {kNodes, kHeads, width}),
          tensor(5, DType::float32, {kEdges, kHeads}),
          tensor(6, DType::float32, {kNodes, kHeads, width})};
}

const Test kGates("runs_of_gated_messages_need_no_mask", [] {
  const Edges edges;
  for (const Given given : {Given::ids, Given::plan, Given::edge_plans}) {
    for (const Op op : {Op::add, Op::count}) {
      const auto prepare = [&](std::int64_t width) {
        const std::vector<View> gate = gate_of(width);
        Request request = edge_request(edges, given, DType::float32, width);
        request.weights = gate[1];
        request.gate = gate;
        request.op = op;
        return Call(request);
      };
      expect_path(path_of_messages(given), prepare, concat("gated ", op));
    }
  }
});

const Test kDots("dots_read_their_rows_in_place", [] {
  const Edges edges;
  using enum DType;
  constexpr std::pair<DType, DType> kTypes[] = {
      {float32, float32}, {float64, float64}, {int32, int32}, {bfloat16, float32}};
  for (const Given given : {Given::ids, Given::edge_plans}) {
    for (const auto& types : kTypes) {
      for (const bool is_gated : {false, true}) {
        if (is_gated && types.first != float32) continue;
        const auto prepare = [&](std::int64_t width) {
          const std::vector<View> gate = is_gated ? gate_of(width) : std::vector<View>();
          Request request = edge_request(edges, given, types.first, width);
          request.row = &find_operator("gather_dot");
          request.out = tensor(2, types.second, {kEdges, kHeads});
          request.weights = tensor(3, types.second, {kNodes, kHeads, width});
          request.gate = gate;
          return Call(request);
        };
        expect_path({"dots", "direct", 0}, prepare, concat("dots of ", types.first));
      }
    }
  }
});

// A run of many stages, beside short ones, in narrow and in wide lanes.
const Test kLongRuns("long_runs_of_statistics_and_heads_match", [] {
  constexpr Op kOps[] = {Op::add,       Op::mean,   Op::max,   Op::mul,  Op::var,
                         Op::logsumexp, Op::argmin, Op::count, Op::first};
  constexpr DType kTypes[] = {DType::float32, DType::bfloat16, DType::float64, DType::float16,
                              DType::int16};
  for_seeds(std::size(kOps) * std::size(kTypes), [&](std::uint64_t seed) {
    const Op op = kOps[seed % std::size(kOps)];
    const DType dtype = kTypes[seed % std::size(kTypes)];
    if (dtype == DType::int16 && (op == Op::var || op == Op::logsumexp)) return;
    const std::int64_t width = seed % 4 < 2 ? 12 : 1 + 2 * static_cast<std::int64_t>(seed % 2);
    const auto make = [&](bool has_heads) {
      Case test = Rows{dtype, op, 9, width, 3000, 80, has_heads ? 30 : 0}.make(seed);
      Request& request = test.request;
      if (has_heads) {
        std::mt19937_64 random(seed);
        request.out = add_tensor(test, dtype, {9, kHeads, width});
        request.updates = add_values(test, dtype, {30, kHeads, width}, random);
        request.weights = add_values(test, dtype, {3000, kHeads}, random);
        return test;
      }
      request.row = &find_operator("segment_reduce");
      request.omits_x = true;
      request.options.nan = Nan::skip;
      if (op == Op::argmin || op == Op::count || dtype == DType::int16)
        request.out = add_tensor(test, DType::int64, request.out.shape);
      return test;
    };
    for (const bool has_heads : {false, true}) {
      if (has_heads && op > Op::mean) continue;
      Case expected = make(has_heads);
      Case actual = make(has_heads);
      const OnGpu gpu(actual);
      Call(gpu.request).run();
      gpu.download();
      expect_reference_bits(expected, actual);
    }
  });
});

// Each thread of a block joins a share of such a run, so `set` must find its last term by place.
const Test kLongJoins("long_runs_of_integers_and_extremes_match_in_any_order", [] {
  constexpr DType kTypes[] = {DType::int8, DType::int64, DType::uint64, DType::float32};
  for_seeds(kScatterOpCount * std::size(kTypes), [&](std::uint64_t seed) {
    const DType dtype = kTypes[seed % std::size(kTypes)];
    const auto op = static_cast<Op>(1 + seed / std::size(kTypes));
    const bool is_extreme = op == Op::min || op == Op::max;
    if (!op_dtypes(op).contains(dtype) || (dtype == DType::float32 && !is_extreme)) return;
    for (const int variant : {0, 1, 2, 3}) {
      const auto make = [&] {
        Case test = Rows{dtype, op, 5, 1, 1500, 90, 30}.make(seed);
        std::mt19937_64 random(seed);
        Request& request = test.request;
        request.out = add_tensor(test, dtype, {5, kHeads, 1 + variant});
        const MutableView rows = add_values(test, dtype, {30, kHeads, 1 + variant}, random);
        if (dtype == DType::float32) *static_cast<float*>(rows.data) = std::nanf("");
        request.updates = rows;
        request.weights = add_values(test, dtype, {1500, kHeads}, random);
        request.options.include_zeros = variant % 2 == 1;
        request.options.nan = variant < 2 ? Nan::propagate : Nan::skip;
        return test;
      };
      Case expected = make();
      Case actual = make();
      const OnGpu gpu(actual);
      Call call(gpu.request);
      expect(call.explain().kernel == "messages", concat(op, " of ", dtype, " took stages"));
      call.run();
      gpu.download();
      expect_reference_bits(expected, actual);
    }
  });
});

// The gate is that of a real maximum, so some messages of each target pass.
const Test kLongGates("long_runs_of_gated_messages_match", [] {
  constexpr DType kTypes[] = {DType::float32, DType::bfloat16, DType::float64};
  for_seeds(2 * std::size(kTypes), [&](std::uint64_t seed) {
    const auto make = [&] {
      Case test = Rows{kTypes[seed / 2], Op::max, 9, 12, 1500, 80, 30}.make(seed);
      Request& request = test.request;
      Call(request).run();
      test.gate = {request.updates, request.weights.value(), request.out};
      request.gate = test.gate;
      request.out = add_tensor(test, request.out.dtype, request.out.shape);
      request.op = seed % 2 == 0 ? Op::add : Op::count;
      return test;
    };
    Case expected = make();
    Case actual = make();
    const OnGpu gpu(actual);
    Call(gpu.request).run();
    gpu.download();
    expect_reference_bits(expected, actual);
  });
});

// More products than a block holds, in wide lanes and in single terms.
const Test kManyDots("dots_of_several_blocks_match", [] {
  for (const std::int64_t length : {20, 37}) {
    const auto make = [&] {
      Case test = Rows{.rows = 9, .width = length, .updates = 150, .sources = 30}.make();
      Request& request = test.request;
      request.row = &find_operator("gather_dot");
      request.weights = request.out;
      request.out = add_tensor(test, DType::float32, {150});
      return test;
    };
    Case expected = make();
    Case actual = make();
    const OnGpu gpu(actual);
    Call(gpu.request).run();
    gpu.download();
    expect_reference_bits(expected, actual);
  }
});

}  // namespace
}  // namespace strew::testing
