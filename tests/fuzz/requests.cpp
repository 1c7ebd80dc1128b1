#include <algorithm>
#include <list>
#include <memory>
#include <numeric>

#include "case.hpp"
#include "spec/quantization.hpp"
#include "strew/operator.hpp"

// Builds a request that its operator should accept, and then breaks a rule here and there.

namespace strew::fuzz {
namespace {

constexpr const char* kModes[] = {"clip",     "drop",       "fill",        "promise_in_bounds",
                                  "wrap",     "raise",      "add",         "mul",
                                  "multiply", "max",        "min",         "mean",
                                  "sum",      "prod",       "amax",        "amin",
                                  "none",     "accumulate", "scaled",      "IGNORE",
                                  "ERROR",    "update",     "flat_bounds", "circular",
                                  "linear",   "Norm",       "PA_NZ"};

// The native gather whose result has the shape of the form's updates.
const char* gather_of(Form form) {
  switch (form) {
    case Form::slices:
      return "gather";
    case Form::nd:
      return "gather_nd";
    case Form::elements:
      return "gather_elements";
    case Form::windows:
      return "gather_windows";
    case Form::cache:
      return "read_cache";
    case Form::paged:
      return "read_paged_cache";
    default:
      return "at.get";
  }
}

Shape part_of(const Shape& shape, int first, int count) {
  return {shape.begin() + first, shape.begin() + first + count};
}

class RequestMaker {
 public:
  explicit RequestMaker(Case& test)
      : test_(test), choose_(test.choose), tensors_(test.tensors), op_def_(choose_operator()) {
    const bool scatters = op_def_.direction == Direction::scatter;
    const Form form = op_def_.name.ends_with("_along_axis") ? Form::elements : op_def_.form;
    request_.name = name_.assign(op_def_.name).c_str();
    request_.options = &test.options;
    request_.op = choose_op();
    dtype_ = test.dtype_for(scatters ? request_.op : STREW_OP_SET, op_def_.element_types);
    const bool is_scaled = op_def_.takes_scale && (!op_def_.native || choose_.chance(50));
    if (is_scaled) dtype_ = test.dtype(kCodeTypes);
    const DType values = !is_scaled       ? dtype_
                         : op_def_.native ? test.dtype(kFloats)
                                          : DType::float16;
    const int lowest = form == Form::cache || form == Form::paged ? 2 : 1;
    const auto rank = static_cast<int>(
        choose_.between(lowest, choose_.chance(5) ? STREW_MAX_RANK : choose_.one_of({2, 3})));
    x_ = test.shape(rank, test.elements / choose_.one_of({1, 2, 8, 32, 128}));
    if (is_ascend_pages()) x_ = {x_[0], choose_.between(1, 4), x_.back(), 32 / size_of(dtype_)};
    // Few channels, or some scale would always be refused.
    if (is_scaled && !op_def_.native) x_ = {x_[0], x_.back(), choose_.between(1, 2)};
    if (scatters) request_.out = tensors_.output(x_, dtype_);
    request_.x = scatters && choose_.chance(50) ? request_.out : tensors_.input(x_, dtype_);
    // Without a size, even `strew_result_shape` would read the ids.
    size_ = choose_.between(1, 8);
    if (op_def_.segment_axes != nullptr && !op_def_.gathers_updates) request_.size = &size_;
    request_.bucket_size = op_def_.name.ends_with("/buckets") ? choose_.oddly(size_) : 0;
    if (op_def_.gathers_updates) {
      make_messages();
    } else if (!scatters && op_def_.segment_axes != nullptr) {
      make_segments();
    } else {
      make_indices(form);
      if (scatters) request_.updates = tensors_.input(updates_shape(form), values);
      if (is_scaled) make_scale();
    }
    request_.axis = choose_.oddly(request_.axis);
    request_.batch_dims = choose_.oddly(request_.batch_dims);
    const Shape result = choose_mode();
    const bool finds_positions = op_def_.outputs == Outputs::positions;
    if (!scatters) request_.out = tensors_.output(result, finds_positions ? DType::int64 : values);
    if (op_def_.outputs == Outputs::both)
      request_.positions = tensors_.output(result, DType::int64);
    test.details += name_ + ", op " + std::to_string(request_.op) + ", axis " +
                    std::to_string(request_.axis) + ", mode " +
                    (request_.mode != nullptr ? request_.mode : "unset") + '\n';
  }

  [[nodiscard]] const strew_request* request() const { return &request_; }

 private:
  // Half of the cases go to the native operators, which take every op and type.
  const Operator& choose_operator() {
    const bool native = choose_.chance(50);
    for (;;) {
      const Operator& op_def = operators()[choose_.below(std::ssize(operators()))];
      if (!native) return op_def;
      if (op_def.name.find('.') == op_def.name.npos &&
          (op_def.direction == Direction::scatter || choose_.chance(30))) {
        return op_def;
      }
    }
  }

  strew_op choose_op() {
    const strew_op last = op_def_.takes_first ? STREW_OP_FIRST : STREW_OP_XOR;
    const auto any = static_cast<strew_op>(choose_.between(STREW_OP_SET, last));
    if (op_def_.op != Op::unset) return choose_.oddly(static_cast<strew_op>(op_def_.op));
    return choose_.oddly(choose_.one_of<strew_op>({STREW_OP_SET, STREW_OP_ADD, any, any, any}));
  }

  [[nodiscard]] int rank() const { return static_cast<int>(x_.size()); }

  int choose_axis(int lowest) {
    const auto axis = static_cast<int>(choose_.between(lowest, rank() - 1));
    request_.axis = choose_.chance(50) ? axis : axis - rank();
    return axis;
  }

  // Steps that fill the budget, when each has a window of all but the `indexed` extents of x.
  Shape steps(int rank, const Shape& indexed) {
    return test_.shape(rank, test_.elements * count_of(indexed) / std::max(count_of(x_), 1.0));
  }

  const strew_tensor* indices(const Shape& shape, const Shape& ends, int tuple_axis = -1) {
    const bool usual = choose_.chance(50) || op_def_.index_types.contains(DType::boolean);
    const DTypeSet types = usual ? DTypeSet{DType::int32, DType::int64} : kAllTypes;
    return tensors_.indices(shape, test_.dtype(types - (kAllTypes - op_def_.index_types)), ends,
                            tuple_axis);
  }

  const strew_tensor* indices_or_plan(const Shape& shape, const Shape& size, bool tuples = false) {
    const auto* index = indices(shape, size, tuples ? static_cast<int>(shape.size()) - 1 : -1);
    return choose_.chance(20) ? tensors_.planned(index, size, tuples, test_.options) : index;
  }

  strew_list list_of(Shape items) {
    for (std::int64_t& item : items) item = choose_.oddly(item);
    if (choose_.is_odd()) items.resize(choose_.below(STREW_MAX_RANK + 2));
    const Shape& kept = lists_.emplace_back(std::move(items));
    return {kept.data(), kept.size()};
  }

  void make_indices(Form form) {
    if (form == Form::slices) make_slices();
    if (form == Form::nd) make_nd();
    if (form == Form::elements) make_elements();
    if (form == Form::windows) make_windows();
    if (form == Form::cache) make_cache();
    if (form == Form::paged) make_paged();
    if (form == Form::key) make_key();
    // The along-axis operators are in the windows form, but work out the dims themselves.
    request_.scatter_dims = &scatter_dims_;
    request_.gather_dims = &gather_dims_;
  }

  void make_segments() {
    // Few offsets, or they would seldom be sorted.
    const bool has_offsets = op_def_.name.find("_csr") != std::string_view::npos;
    request_.indices = has_offsets ? indices({2}, {x_[0]}) : indices_or_plan({x_[0]}, {size_});
  }

  void make_slices() {
    const Shape size{x_[choose_.chance(50) ? 0 : choose_axis(0)]};
    request_.indices = indices_or_plan(steps(choose_.one_of({0, 1, 1, 1, 1, 2, 3}), size), size);
  }

  void make_nd() {
    const int batch = request_.batch_dims = choose_.chance(20) ? 1 : 0;
    const int depth = choose_.chance(5) ? 0 : std::min(1 + choose_.below(rank()), rank() - batch);
    const Shape size = part_of(x_, batch, depth);
    Shape shape = steps(choose_.one_of({0, 1, 1, 1, 2}), size);
    if (batch > 0) shape.insert(shape.begin(), x_[0]);
    shape.push_back(depth);
    request_.indices = indices_or_plan(shape, size, true);
  }

  void make_elements() {
    const int axis = choose_axis(choose_.chance(30) ? rank() - 1 : 0);
    Shape shape = x_;
    for (std::int64_t& extent : shape) {
      if (choose_.chance(10)) extent = choose_.between(std::min<std::int64_t>(extent, 1), extent);
    }
    shape[axis] = steps(1, {x_[axis]})[0];
    request_.indices = indices_or_plan(shape, {x_[axis]});
  }

  void make_windows() {
    Shape batching, inserted, map, sizes, ends, partners;
    for (int axis = 0; axis < rank(); ++axis) {
      const int role = choose_.below(10);
      if (role == 0) batching.push_back(axis);
      if (role > 0 && role < 4) inserted.push_back(axis);
      if (role > 0 && choose_.chance(70)) map.push_back(axis);
      sizes.push_back(role < 4 ? 1 : choose_.chance(30) ? x_[axis] : choose_.between(1, x_[axis]));
    }
    choose_.shuffle(map);
    for (const std::int64_t axis : map) ends.push_back(x_[axis] - sizes[axis] + 1);

    Shape shape = test_.shape(choose_.one_of({0, 1, 1, 2}), test_.elements / (count_of(sizes) + 1));
    const auto insert_axis = [&](std::int64_t extent, std::int64_t position) {
      shape.insert(shape.begin() + position, extent);
      for (std::int64_t& partner : partners) partner += partner >= position ? 1 : 0;
      return position;
    };
    const auto anywhere = [&] { return choose_.between(0, std::ssize(shape)); };
    for (const std::int64_t axis : batching) partners.push_back(insert_axis(x_[axis], anywhere()));
    const std::size_t spanned = x_.size() - batching.size() - inserted.size();
    Shape window(shape.size() + spanned);
    std::iota(window.begin(), window.end(), 0);
    choose_.shuffle(window);
    window.resize(spanned);
    if (!op_def_.quirks.unsorted_dims) std::ranges::sort(window);
    std::int64_t vector_dim = std::ssize(shape);
    if (map.size() != 1 || choose_.chance(60))
      vector_dim = insert_axis(std::ssize(map), choose_.chance(50) ? vector_dim : anywhere());

    request_.indices = indices(shape, ends, static_cast<int>(vector_dim));
    request_.slice_sizes = list_of(sizes);
    gather_dims_ = {sizeof gather_dims_,       list_of(window),   list_of(inserted), list_of(map),
                    choose_.oddly(vector_dim), list_of(batching), list_of(partners)};
    const auto [size, a, b, c, vector, d, e] = gather_dims_;
    scatter_dims_ = {sizeof scatter_dims_, a, b, c, vector, d, e};
  }

  void make_cache() {
    const int axis = choose_axis(1);
    const std::int64_t length = choose_.chance(30) ? 1 : choose_.between(1, x_[axis]);
    const std::int64_t end = x_[axis] - length + 1;
    request_.slice_sizes = list_of({length});
    if (choose_.chance(15)) {
      request_.indices = indices({}, {end});
    } else if (choose_.chance(60)) {
      request_.indices = indices({choose_.chance(70) ? x_[0] : choose_.between(0, x_[0])}, {end});
    } else {
      request_.indices = indices({steps(1, {x_[0], end})[0], 2}, {x_[0], end}, 1);
    }
  }

  [[nodiscard]] bool is_ascend_pages() const {
    return op_def_.form == Form::paged && !op_def_.native;
  }

  void make_scale() {
    const Shape shape = op_def_.native && choose_.chance(80) ? Shape{} : Shape{x_.back()};
    request_.scale = tensors_.input(shape, DType::float32);
    if (choose_.chance(30)) request_.zero_point = tensors_.input(shape, DType::int32);
  }

  void make_paged() {
    const Shape sizes{x_[0], x_[choose_axis(1)]};
    const Shape slots{static_cast<std::int64_t>(std::min(count_of(sizes), 0x1p62))};
    request_.indices = indices_or_plan(steps(choose_.one_of({0, 1, 1, 2}), sizes), slots);
  }

  std::int64_t slice_bound(std::int64_t extent) {
    extent = std::min<std::int64_t>(extent, INT32_MAX);
    if (choose_.chance(60)) return STREW_NONE;
    return choose_.chance(20) ? choose_.extreme() : choose_.between(-extent - 1, extent + 1);
  }

  void make_key() {
    const Shape common = steps(choose_.one_of({0, 1, 1, 2}), {x_[0]});
    for (int axis = 0; axis < rank(); ++axis) {
      if (choose_.chance(10)) {
        key_.push_back({.kind = choose_.oddly(choose_.one_of<strew_key_kind>(
                            {STREW_KEY_NEW_AXIS, STREW_KEY_TRUE, STREW_KEY_FALSE}))});
      }
      if (choose_.chance(5)) {
        key_.push_back({.kind = STREW_KEY_ELLIPSIS});
      } else if (choose_.chance(axis == 0 ? 75 : 40)) {
        Shape shape = common;
        for (std::int64_t& extent : shape) extent = choose_.chance(15) ? 1 : extent;
        key_.push_back({.kind = STREW_KEY_INDEX, .index = indices_or_plan(shape, {x_[axis]})});
      } else {
        key_.push_back({STREW_KEY_SLICE, nullptr, slice_bound(x_[axis]), slice_bound(x_[axis]),
                        choose_.one_of<std::int64_t>(
                            {STREW_NONE, STREW_NONE, 1, 2, -1, -3, choose_.extreme()})});
      }
    }
    request_.key = key_.data();
    request_.key_size = static_cast<std::int32_t>(key_.size()) - (choose_.is_odd() ? 2 : 0);
  }

  void make_messages() {
    const Shape edges = steps(1, {x_[0]});
    Shape sources = x_;
    if (request_.x != request_.out || choose_.chance(70)) {
      sources[0] = choose_.between(1, 20);
      request_.x = tensors_.input(sources, dtype_);
    }
    request_.indices = indices_or_plan(edges, {x_[0]});
    request_.source_index = indices_or_plan(edges, {sources[0]});
    const DType wide = size_of(dtype_) == 2 && choose_.chance(50) ? DType::float32 : dtype_;
    Shape messages = x_;
    messages[0] = edges[0];
    if (op_def_.name == "gather_dot") {
      if (choose_.chance(90)) {  // It takes none of these.
        test_.options.accumulator = test_.options.nan = 0;
        test_.options.fill_value = nullptr;
      }
      request_.weights = tensors_.input(x_, wide);
      request_.out = tensors_.output(part_of(messages, 0, rank() - 1), wide);
      return;
    }
    if (choose_.chance(60)) {
      messages.resize(choose_.chance(40) ? 1 : choose_.between(1, rank()));
      if (choose_.chance(10)) messages.push_back(1);
      request_.weights = tensors_.input(messages, wide);
    }
    if (request_.weights != nullptr) request_.op = std::max<strew_op>(request_.op, STREW_OP_ADD);
  }

  Shape updates_shape(Form form) {
    strew_request mirror = request_;
    mirror.name = gather_of(form);
    strew_shape found{};
    if (strew_result_shape(&mirror, &found) != STREW_OK) return x_;
    const int dropped = choose_.chance(10) ? choose_.below(found.ndim + 1) : 0;
    return {found.extents + dropped, found.extents + found.ndim};
  }

  Shape choose_ops() {
    const bool gives_values = (op_def_.outputs == Outputs::values) != choose_.is_odd();
    request_.mode =
        gives_values
            ? choose_.one_of({"first", "max,last,min", "sum,mean", "std,logsumexp,var", ","})
            : choose_.one_of({"count", "argmin,count,argmax"});
    strew_shape found{};
    strew_result_shape(&request_, &found);
    return {found.extents, found.extents + found.ndim};
  }

  // Looks for a mode that the operator knows, and returns the result's shape.
  Shape choose_mode() {
    if (op_def_.stacks_ops) return choose_ops();
    const bool is_dialect = op_def_.canonicalize != nullptr;
    const int first = choose_.below(std::ssize(kModes));
    strew_shape found{};
    for (int i = is_dialect && choose_.chance(70) ? 0 : -1; i < std::ssize(kModes); ++i) {
      request_.mode = i < 0 ? nullptr : kModes[(first + i) % std::size(kModes)];
      if (strew_result_shape(&request_, &found) == STREW_OK) break;
      const std::string_view message = strew_last_error();
      if (!is_dialect || (i >= 0 && message.find(request_.mode) == message.npos)) break;
    }
    return {found.extents, found.extents + found.ndim};
  }

  Case& test_;
  Choices& choose_;
  Tensors& tensors_;
  const Operator& op_def_;
  std::string name_;
  DType dtype_ = DType::float32;
  Shape x_;
  std::int64_t size_ = 0;
  std::list<Shape> lists_;
  std::vector<strew_key_part> key_;
  strew_scatter_dims scatter_dims_{.struct_size = sizeof scatter_dims_};
  strew_gather_dims gather_dims_{.struct_size = sizeof gather_dims_};
  strew_request request_{.struct_size = sizeof request_};
};

// Notes whether the request computes, and whether broadcasting has given it too much work to run.
void measure(const strew_request& request, Case& test) {
  std::size_t size = 0;
  strew_executor* executor = nullptr;
  strew_explanation found{.struct_size = sizeof found};
  if (!test.tensors.are_real() || strew_prepare(&request, &size, &executor) != STREW_OK) return;
  // Explaining runs the passes before the first scatter or gather.
  test.is_small = test.is_small && size <= 64U << 20U;
  if (test.is_small && strew_explain(executor, &found) == STREW_OK) {
    const std::string_view op = found.op;
    test.computes = test.computes || request.size != nullptr || !(op.empty() || op == "set") ||
                    request.weights != nullptr;
    const double work = count_of({found.steps, std::max<std::int64_t>(found.window_elements, 1)});
    test.is_small = test.is_small && work <= kMostElements;
  } else {
    // An index is refused, which the run must find too, if it has little else to do.
    for (const strew_tensor* tensor : {request.indices, request.updates, request.x}) {
      if (tensor != nullptr && count_of(shape_of(*tensor)) > kMostElements) test.is_small = false;
    }
  }
  strew_destroy_executor(executor);
}

}  // namespace

void make_requests(Case& test) {
  const auto makers = std::make_shared<std::list<RequestMaker>>();
  std::vector<const strew_request*> requests;
  for (int count = test.choose.chance(5) ? 2 : 1; count > 0; --count) {
    requests.push_back(makers->emplace_back(test).request());
  }
  test.name = requests.size() == 1 ? requests[0]->name : "two requests";
  test.computes = false;
  for (const strew_request* request : requests) measure(*request, test);
  test.prepare = [makers, requests](std::size_t* size, strew_executor** executor) {
    return strew_prepare_all(requests.data(), requests.size(), size, executor);
  };
  if (requests.size() == 1) test.run = [request = requests[0]] { return strew_run(request); };
}

}  // namespace strew::fuzz
