#include <algorithm>

#include "base/fail.hpp"
#include "base/layout.hpp"
#include "lowering/forms/forms.hpp"

namespace strew::lowering {
namespace {

// StableHLO's names for the lists, which differ between the two directions.
struct ListNames {
  std::string_view window, inserted, map, batching, index_batching, values;
};
constexpr ListNames kScatterNames{
    "update_window_dims",  "inserted_window_dims",          "scatter_dims_to_operand_dims",
    "input_batching_dims", "scatter_indices_batching_dims", "updates"};
constexpr ListNames kGatherNames{
    "offset_dims",           "collapsed_slice_dims",        "start_index_map",
    "operand_batching_dims", "start_indices_batching_dims", "the result"};

int position_in(const Axes& list, int axis) {
  const int* found = std::ranges::find(list, axis);
  return found == list.end() ? kNoAxis : static_cast<int>(found - list.begin());
}

void check_list(std::string_view name, const Axes& list, std::string_view tensor, int rank,
                bool must_be_sorted) {
  for (int i = 0; i < list.size(); ++i) {
    if (list[i] < 0 || list[i] >= rank) {
      fail_value(name, " is ", list, ", but ", tensor, " has rank ", rank);
    }
    if (position_in(list, list[i]) != i) fail_value(name, " is ", list, ", which repeats an axis");
  }
  if (must_be_sorted && !std::ranges::is_sorted(list)) {
    fail_value(name, " is ", list, ", but must be sorted");
  }
}

void check_disjoint(std::string_view name, const Axes& list, std::string_view other_name,
                    const Axes& other) {
  for (const int axis : list) {
    if (other.contains(axis)) fail_value("axis ", axis, " is in both ", name, " and ", other_name);
  }
}

void check_batching(const Request& request, const ListNames& names) {
  const ScatterDims& dims = request.dims;
  const Axes& ours = dims.input_batching_dims;
  const Axes& theirs = dims.scatter_indices_batching_dims;
  check_list(names.batching, ours, "x", request.x.rank(), true);
  check_list(names.index_batching, theirs, "indices", request.indices.rank(), false);
  check_disjoint(names.batching, ours, names.inserted, dims.inserted_window_dims);
  check_disjoint(names.batching, ours, names.map, dims.scatter_dims_to_operand_dims);
  check_disjoint(names.index_batching, theirs, "index_vector_dim", {dims.index_vector_dim});
  if (ours.size() != theirs.size()) {
    fail_value(names.batching, " is ", ours, " and ", names.index_batching, " ", theirs,
               ", but they must be equally long");
  }
  for (int i = 0; i < ours.size(); ++i) {
    if (request.x.shape[ours[i]] != request.indices.shape[theirs[i]]) {
      fail_value("batching axis ", ours[i], " of x has extent ", request.x.shape[ours[i]],
                 ", but its partner, axis ", theirs[i], " of indices, has ",
                 request.indices.shape[theirs[i]]);
    }
  }
}

// Returns the rank of the values.
int check_dims(const Request& request, const ListNames& names) {
  const ScatterDims& dims = request.dims;
  const View& indices = request.indices;
  const int rank = request.x.rank();
  const bool sorted = !request.quirks.unsorted_dims;
  if (dims.index_vector_dim < 0 || dims.index_vector_dim > indices.rank()) {
    fail_value("index_vector_dim is ", dims.index_vector_dim, ", but indices has rank ",
               indices.rank(), " (valid: 0 to ", indices.rank(), ")");
  }
  const bool has_vector = dims.index_vector_dim < indices.rank();
  const int values_rank = indices.rank() - (has_vector ? 1 : 0) + dims.update_window_dims.size();
  check_list(names.window, dims.update_window_dims, names.values, values_rank, sorted);
  check_list(names.inserted, dims.inserted_window_dims, "x", rank, sorted);
  check_list(names.map, dims.scatter_dims_to_operand_dims, "x", rank, false);
  check_batching(request, names);
  const int described = dims.update_window_dims.size() + dims.inserted_window_dims.size() +
                        dims.input_batching_dims.size();
  if (described != rank) {
    fail_value(names.window, ", ", names.inserted, " and ", names.batching, " hold ", described,
               " axes together, but x has ", rank);
  }
  const std::int64_t depth = has_vector ? indices.shape[dims.index_vector_dim] : 1;
  if (depth != dims.scatter_dims_to_operand_dims.size()) {
    fail_value("the index vectors have ", depth, " components, but ", names.map, " is ",
               dims.scatter_dims_to_operand_dims);
  }
  return values_rank;
}

void check_slice_sizes(const Request& request, const Axes& spanned) {
  const Dims& sizes = request.slice_sizes;
  const Dims& shape = request.x.shape;
  if (sizes.size() != shape.size()) {
    fail_value("slice_sizes is ", sizes, ", but x has ", shape.size(), " axes");
  }
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (sizes[axis] < 0 || sizes[axis] > shape[axis]) {
      fail_value("slice_sizes is ", sizes, ", which does not fit x, of shape ", shape);
    }
    if (!spanned.contains(axis) && sizes[axis] > 1) {
      fail_value("slice_sizes is ", sizes, ", but axis ", axis,
                 " is collapsed or batching, so its size is at most 1");
    }
  }
}

}  // namespace

void address_windows(const Request& request, Problem& problem) {
  const bool gathers = problem.direction == Direction::gather;
  const ScatterDims& dims = request.dims;
  const View& indices = request.indices;
  const int values_rank = check_dims(request, gathers ? kGatherNames : kScatterNames);

  Axes spanned;  // the axes of x that the window runs along
  for (int axis = 0; axis < request.x.rank(); ++axis) {
    if (!dims.inserted_window_dims.contains(axis) && !dims.input_batching_dims.contains(axis)) {
      spanned.push_back(axis);
    }
  }
  if (gathers) {
    check_slice_sizes(request, spanned);
  } else if (request.updates.rank() != values_rank) {
    fail_value("updates has shape ", request.updates.shape, ", but indices and update_window_dims",
               " give it rank ", values_rank);
  }

  int index_axis = 0;
  for (int axis = 0; axis < values_rank; ++axis) {
    if (const int i = position_in(dims.update_window_dims, axis); i != kNoAxis) {
      const std::int64_t extent =
          gathers ? request.slice_sizes[spanned[i]] : request.updates.shape[axis];
      add_window_axis(problem, extent, spanned[i]);
      continue;
    }
    if (index_axis == dims.index_vector_dim) ++index_axis;
    const int batching = position_in(dims.scatter_indices_batching_dims, index_axis);
    add_step_axis(problem, indices.shape[index_axis++],
                  batching == kNoAxis ? kNoAxis : dims.input_batching_dims[batching]);
  }

  const Axes& map = dims.scatter_dims_to_operand_dims;
  const bool has_vector = dims.index_vector_dim < indices.rank();
  for (int c = 0; c < map.size(); ++c) {
    add_component(problem, has_vector ? select(indices, dims.index_vector_dim, c) : indices, map[c],
                  request.options);
  }
  for (const int axis : dims.inserted_window_dims) {
    if (request.x.shape[axis] == 0 && !map.contains(axis) && !problem.values.shape.contains(0)) {
      fail_value("the window has extent 1 on axis ", axis, " of x, which is empty");
    }
  }
  problem.error_context.position = problem.steps;
  if (has_vector) problem.error_context.position.insert(dims.index_vector_dim, kNoAxis);
}

}  // namespace strew::lowering
