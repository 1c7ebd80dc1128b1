#include "replay.hpp"

#include <nanobind/ndarray.h>

#include <memory>
#include <utility>
#include <vector>

#include "arguments.hpp"
#include "arrays.hpp"
#include "base/fail.hpp"
#include "results.hpp"
#include "verify/replay.hpp"

// What `strew.verify` needs of a call that it has stopped.

namespace strew::python {
namespace {

using Numbers = nb::ndarray<const std::int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

struct PendingCall {
  // Set to null when `observe` returns, after which the request is gone.
  std::shared_ptr<const Request*> pending;
  std::size_t parts;
  bool has_passes;

  [[nodiscard]] const Request& request() const {
    if (*pending == nullptr) fail_value("the call has ended");
    return **pending;
  }
};

class OpenReplay {
 public:
  OpenReplay(PendingCall call, bool column_major, const Deviation& deviation)
      : call_(std::move(call)), replay_(call_.request(), column_major, deviation) {}

  const Replay* operator->() const {
    static_cast<void>(call_.request());
    return &replay_;
  }

 private:
  PendingCall call_;
  Replay replay_;
};

nb::object to_array(std::vector<std::int64_t>&& numbers) {
  using Vector = std::vector<std::int64_t>;
  auto held = std::make_unique<Vector>(std::move(numbers));
  held->reserve(1);  // NumPy takes no null address.
  const nb::capsule owner(held.get(), [](void* p) noexcept { delete static_cast<Vector*>(p); });
  Vector& owned = *held.release();
  return nb::ndarray<nb::numpy, std::int64_t>(owned.data(), {owned.size()}, owner).cast();
}

std::optional<DType> read_type(nb::handle text, std::string_view name) {
  if (text.is_none()) return std::nullopt;
  return parse<DType>(read_text(text, name));
}

void open_replay(OpenReplay* place, const PendingCall& call, bool column_major, nb::handle negative,
                 nb::handle bounds, nb::handle flat_bounds, bool unchecked, nb::handle index_type,
                 bool cuts_start, nb::handle offset_type, bool wraps_leading_axes) {
  Deviation deviation{.negative = read_enum<Negative>(negative, "negative"),
                      .bounds = read_enum<Bounds>(bounds, "bounds"),
                      .unchecked = unchecked,
                      .index_type = read_type(index_type, "index_type"),
                      .cuts_start = cuts_start,
                      .offset_type = read_type(offset_type, "offset_type"),
                      .wraps_leading_axes = wraps_leading_axes};
  if (!flat_bounds.is_none()) deviation.flat_bounds = nb::cast<bool>(flat_bounds);
  new (place) OpenReplay(call, column_major, deviation);
}

nb::dict rules_of(const OpenReplay& replay) {
  const Request& request = replay->validated();
  const Problem& problem = replay->problem();
  const Reduction& reduction = problem.reduction;
  nb::dict rules;
  rules["op"] = to_python(name_of(request.op));
  rules["negative"] = to_python(name_of(request.options.negative));
  rules["bounds"] = to_python(name_of(request.options.bounds));
  rules["refuses_negative"] = request.quirks.refuse_negative;
  rules["flat_bounds"] = problem.flat_bounds;
  rules["accumulator"] = to_python(reduction.exact       ? name_of(Accumulator::exact)
                                   : reduction.is_wide() ? name_of(reduction.running)
                                                         : name_of(Accumulator::element));
  rules["include_self"] = reduction.include_self;
  rules["nan"] = to_python(name_of(request.options.nan));
  rules["replaces_stored_nan"] = request.quirks.replace_stored_nan;
  rules["updates_are_products"] = problem.values.scale.has_value() || request.mode == "scaled";
  rules["index_type"] = problem.components.empty()
                            ? nb::none()
                            : to_python(name_of(problem.components[0].index.dtype));
  rules["updates_shape"] = to_python(problem.values.loop_shape());
  return rules;
}

nb::tuple tuple_at(const OpenReplay& replay, std::int64_t position) {
  nb::list tuple;
  for (const Int128 value : replay->tuple_at(position)) {
    tuple.append(value < 0 ? nb::int_(static_cast<std::int64_t>(value))
                           : nb::int_(static_cast<std::uint64_t>(value)));
  }
  return nb::tuple(tuple);
}

void fold(const OpenReplay& replay, nb::handle values, nb::handle slots, nb::handle updates,
          nb::handle op, nb::handle accumulator, bool include_self, nb::handle nan,
          bool replaces_stored_nan) {
  replay->fold(output_view(values, "values"), input_view(slots, "slots"),
               input_view(updates, "updates"), read_enum<Op>(op, "op"),
               {.accumulator = read_accumulator(accumulator),
                .include_self = include_self,
                .nan = read_enum<Nan>(nan, "nan")},
               replaces_stored_nan);
}

}  // namespace

nb::object observe(nb::handle observer, const Request& request, std::size_t parts,
                   bool has_passes) {
  const auto shared = std::make_shared<const Request*>(&request);
  const auto close = [](const Request** open) { *open = nullptr; };
  const std::unique_ptr<const Request*, decltype(close)> guard(shared.get(), close);
  return observer(PendingCall{shared, parts, has_passes});
}

void bind_replay(nb::module_& module) {
  using nb::arg;
  nb::class_<PendingCall>(module, "PendingCall")
      .def_ro("has_passes", &PendingCall::has_passes)
      .def_prop_ro(
          "form",
          [](const PendingCall& call) { return to_python(name_of(call.request().row->form)); })
      .def_ro("parts", &PendingCall::parts)
      .def_prop_ro("is_scatter",
                   [](const PendingCall& call) {
                     return call.request().row->direction == Direction::scatter;
                   })
      .def_prop_ro("op",
                   [](const PendingCall& call) { return to_python(name_of(call.request().op)); })
      .def_prop_ro("shape",
                   [](const PendingCall& call) { return to_python(call.request().x.shape); })
      .def_prop_ro("strides",
                   [](const PendingCall& call) { return to_python(call.request().x.strides); })
      .def_prop_ro("element_type", [](const PendingCall& call) {
        return to_python(name_of(call.request().x.dtype));
      });

  nb::class_<OpenReplay>(module, "Replay")
      .def("__init__", open_replay, arg("call"), arg("column_major"), arg("negative") = nb::none(),
           arg("bounds") = nb::none(), arg("flat_bounds") = nb::none(), arg("unchecked") = false,
           arg("index_type") = nb::none(), arg("cuts_start") = false,
           arg("offset_type") = nb::none(), arg("wraps_leading_axes") = false)
      .def("rules", rules_of)
      .def("check", [](const OpenReplay& replay) { replay->check(); })
      .def_prop_ro("lookup_count", [](const OpenReplay& replay) { return replay->lookup_count(); })
      .def_prop_ro("deviates_in_range",
                   [](const OpenReplay& replay) { return replay->deviates_in_range(); })
      .def("is_in_range", [](const OpenReplay& replay, std::int64_t first,
                             std::int64_t limit) { return replay->is_in_range(first, limit); })
      .def("count",
           [](const OpenReplay& replay, std::int64_t begin, std::int64_t end, std::int64_t width,
              std::int64_t first, std::int64_t limit) {
             return to_array(replay->count(begin, end, width, first, limit));
           })
      .def("pairs",
           [](const OpenReplay& replay, std::int64_t begin, std::int64_t end, std::int64_t first,
              std::int64_t limit) {
             Replay::Pairs pairs = replay->pairs(begin, end, first, limit);
             return nb::make_tuple(to_array(std::move(pairs.elements)),
                                   to_array(std::move(pairs.positions)), pairs.next_lookup);
           })
      .def("tuple_at", tuple_at)
      .def("read_x", [](const OpenReplay& replay, std::int64_t begin,
                        nb::handle to) { replay->read_x(begin, output_view(to, "to")); })
      .def("read_updates",
           [](const OpenReplay& replay, const Numbers& positions, nb::handle to) {
             replay->read_updates({positions.data(), positions.size()}, output_view(to, "to"));
           })
      .def("fold", fold);
}

}  // namespace strew::python
