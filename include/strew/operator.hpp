#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "strew/detail/export.hpp"
#include "strew/detail/quirks.hpp"
#include "strew/dtype.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

namespace strew {

/// How indices address a tensor.
enum class Form : std::int32_t { slices = 1, nd, elements, windows, cache, key, paged };

enum class Direction : std::int32_t { scatter = 1, gather };

struct Request;
class Program;

/// Internal. The axes of the data, from `first` up to `last`, that one axis of segments replaces:
/// for ids [2, 5] into 7 segments, data [2, 5, 3] has {0, 2} and gives [7, 3].
struct SegmentAxes {
  /// Where the number of segments comes from if the caller does not give it.
  enum class Size : std::int32_t {
    counted,  ///< `Operator::count`, which reads the index
    data,     ///< the extent of the data on `first`
    offsets,  ///< one less than the number of offsets, whatever the caller gives
    zero,
    given,  ///< `Request::size`; only `segments_of` gives this and the next
    out,
  };

  int first = 0;
  int last = 1;
  Size size = Size::counted;
};

/// Internal. What an operator writes.
enum class Outputs : std::int32_t {
  values,     ///< `out`, of the dtype of the data
  positions,  ///< `out`, of int64
  both,       ///< the first in `out`, and the second in `Request::positions`
};

/// The definition of one function: strew's own, or another system's. Only strew makes them.
struct Operator {
  /// `scatter_nd`, or `ascend.tensor_scatter_sub`. A variant, such as `jax.segment/buckets`, goes
  /// by the part before the slash in errors and explanations.
  std::string_view name;
  /// Internal. True for strew's own: they take a plan's policies, where a dialect keeps its own.
  bool native = false;
  Direction direction = Direction::scatter;
  Form form = Form::slices;
  /// `unset` if the caller, or `canonicalize`, chooses.
  Op op = Op::unset;

  // Internal, from here on.

  // The defaults for what a request leaves unset.
  Negative negative = Negative::from_end;
  Bounds bounds = Bounds::error;
  Accumulator accumulator = Accumulator::automatic;
  /// For `min` and `max`. Other ops propagate a NaN.
  Nan nan = Nan::propagate;
  Quirks quirks = {};

  DTypeSet element_types = kAllTypes;
  /// float32 and float64 indices, where listed, must hold whole numbers.
  DTypeSet index_types = kIntegers;
  /// Whether the public function updates its first argument.
  bool in_place = false;
  /// Whether it works along edges, on the rows of `updates` that `Request::source_index` picks.
  bool gathers_updates = false;
  /// Whether it reads `Request::cache_scale`, and what errors call that.
  bool takes_scale = false;
  std::string_view scale_name = "scale";
  /// What errors call `Request::zero_point`. If empty, the operator takes none.
  std::string_view zero_point_name = {};
  /// The advice that ends an index error. If empty, the error suggests the native options.
  std::string_view advice = {};
  /// What index errors call `x` and `indices`. If empty, the form names them.
  std::string_view target_name = {};
  std::string_view indices_name = {};
  /// The same for `Request::source_index`.
  std::string_view sources_name = {};
  /// What errors call the data and `Request::size`, where there are segments.
  std::string_view data_name = "data";
  std::string_view size_name = "num_segments";
  /// Checks the original's constraints, and restates the request in native terms. It reads no
  /// tensor's data, and `request.out` may still be unset.
  void (*canonicalize)(Request& request) = nullptr;

  // The rest describe operators with segments or several stages. An operator's *data* is `updates`
  // if it scatters, and otherwise `x`.

  Outputs outputs = Outputs::values;
  /// Whether the result has the shape of `x` although there are segments, as in a softmax.
  bool keeps_shape = false;
  /// Whether it reads `Request::initial`.
  bool takes_initial = false;
  /// Whether the data is converted to the dtype of `out` where `x` is omitted.
  bool converts_data = false;
  /// Whether it takes `Op::first`.
  bool takes_first = false;
  /// Whether `Request::mode` lists ops, as in "min,max", whose results lie on a new first axis.
  bool stacks_ops = false;
  /// Set if there are segments. It may depend on ranks and on empty data, but on no other extent.
  SegmentAxes (*segment_axes)(const Request& request) = nullptr;
  /// Set if `x` may be omitted although there are no segments, and the inputs give its shape.
  Dims (*result_shape)(const Request& request) = nullptr;
  /// The default number of segments. It may read only the index and the attributes.
  std::int64_t (*count)(const Request& request) = nullptr;
  /// The element that an omitted `x` holds, in `request.x.dtype`. It may set `include_self`.
  Scalar (*start)(Request& request) = nullptr;
  /// Set if the index holds CSR offsets. Checks their shape and dtype, and returns the number of
  /// elements that they divide. From `canonicalize` on, the index holds each element's segment.
  std::int64_t (*offsets_extent)(const Request& request) = nullptr;
  /// Set if the operator is more than one scatter or gather. Appends its stages to `program`.
  void (*expand)(const Request& request, Program& program) = nullptr;
  /// Set if that depends on the requests, of which there may be several. Appends their stages and
  /// returns true, or leaves each to be one scatter.
  bool (*try_expand)(std::span<const Request> requests, Program& program) = nullptr;
  /// Whether it only prepares the operands of another operator, so that `explain` skips it.
  bool is_auxiliary = false;
};

/// The order may change.
STREW_API std::span<const Operator> operators();

/// Throws `Error` if the table has no such operator.
STREW_API const Operator& find_operator(std::string_view name);

}  // namespace strew
