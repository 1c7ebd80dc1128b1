#include "description.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <map>
#include <memory>
#include <string>

#include "base/fail.hpp"
#include "base/per_thread.hpp"

namespace strew::python::xla {
namespace {

template <class Integer>
Integer read_number(std::string_view text, int base = 10) {
  Integer number = 0;
  const char* end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, number, base);
  if (error != std::errc() || stop != end) fail_value(text, " is not an integer in range");
  return number;
}

template <class List>
List read_numbers(std::string_view text) {
  List list;
  while (!text.empty()) {
    list.push_back(read_number<typename List::value_type>(take_until(text, ',')));
  }
  return list;
}

ScatterDims read_window_dims(std::string_view text) {
  const auto axes = [&] { return read_numbers<Axes>(take_until(text, ';')); };
  return {axes(), axes(), axes(), read_number<int>(take_until(text, ';')), axes(), axes()};
}

KeyPart read_key_part(std::string_view text) {
  using enum KeyPart::Kind;
  if (text == "index") return {.kind = index};
  if (text == "...") return {.kind = ellipsis};
  if (text == "None") return {.kind = new_axis};
  if (text == "True" || text == "False") return {.kind = flag, .flag = text == "True"};
  const auto bound = [&]() -> std::optional<std::int64_t> {
    const std::string_view number = take_until(text, ',');
    if (number == "None") return std::nullopt;
    return read_number<std::int64_t>(number);
  };
  return {.start = bound(), .stop = bound(), .step = bound().value_or(1)};
}

std::array<std::byte, 16> read_bytes(std::string_view hex) {
  std::array<std::byte, 16> bytes{};
  for (std::size_t i = 0; i < bytes.size() && 2 * i < hex.size(); ++i) {
    bytes[i] = std::byte{read_number<std::uint8_t>(hex.substr(2 * i, 2), 16)};
  }
  return bytes;
}

bool read_option(std::string_view field, std::string_view value, Options& options) {
  if (field == "negative") {
    options.negative = parse<Negative>(value);
  } else if (field == "bounds") {
    options.bounds = parse<Bounds>(value);
  } else if (field == "accumulator") {
    options.accumulator = parse<Accumulator>(value);
  } else if (field == "include_self") {
    options.include_self = value == "True";
  } else if (field == "nan") {
    options.nan = parse<Nan>(value);
  } else if (field == "ddof") {
    options.ddof = read_number<std::int64_t>(value);
  } else if (field == "backend") {
    options.backend = parse<Backend>(value);
  } else if (field == "threads") {
    options.threads = read_number<int>(value);
    if (options.threads < 1) fail_value("threads is ", value, ", but must be positive");
  } else {
    return false;
  }
  return true;
}

void read_field(std::string_view field, std::string_view value, ops::Operation& operation) {
  Request& request = operation.request;
  if (field == "op") {
    request.op = parse<Op>(value);
  } else if (field == "axis") {
    request.axis = read_number<int>(value);
  } else if (field == "batch_dims") {
    request.batch_dims = read_number<int>(value);
  } else if (field == "dims") {
    request.dims = read_window_dims(value);
  } else if (field == "slice_sizes") {
    request.slice_sizes = read_numbers<Dims>(value);
  } else if (field == "mode") {
    request.mode = value;
  } else if (field == "key") {
    while (!value.empty()) operation.key.push_back(read_key_part(take_until(value, ';')));
  } else if (field == "fill") {
    operation.fill = read_bytes(value);
  } else if (field == "scale") {
    operation.scale = read_bytes(value);
  } else if (field == "bucket_size") {
    request.bucket_size = read_number<std::int64_t>(value);
  } else if (field == "size") {
    request.size = read_number<std::int64_t>(value);
  } else if (field == "eps") {
    request.eps = std::bit_cast<double>(read_number<std::uint64_t>(value, 16));
  } else if (field == "along") {
    operation.forward = &find_operator(take_until(value, ','));
    if (value != "None") operation.forward_op = parse<Op>(value);
  } else if (field == "mapped") {
    operation.mapped = read_number<int>(value);
  } else {
    fail_value("this release of strew knows no field \"", field, "\"; trace the function again");
  }
}

// The result refers to `text`.
ops::Operation parse_operation(std::string_view text) {
  ops::Operation operation;
  const std::string_view name = take_until(text, ' ');
  named(name, [&] {
    operation.request.row = &find_operator(name);
    while (!text.empty()) {
      const std::string_view field = take_until(text, '=');
      // A mode is the caller's own text, so it comes last and takes all that is left.
      const std::string_view value = take_until(text, field == "mode" ? '\0' : ' ');
      if (!read_option(field, value, operation.request.options))
        read_field(field, value, operation);
    }
  });
  return operation;
}

}  // namespace

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view first = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(first.size() + 1, text.size()));
  return first;
}

const ops::Operation& operation_of(std::string_view text) {
  constexpr std::size_t kMostKept = 256;
  auto& parsed = per_thread<std::map<std::string, std::optional<ops::Operation>, std::less<>>>();
  auto entry = parsed.find(text);
  if (entry == parsed.end()) {
    if (parsed.size() == kMostKept) parsed.clear();
    entry = parsed.emplace(text, std::nullopt).first;
  }
  std::optional<ops::Operation>& operation = entry->second;
  return operation ? *operation : operation.emplace(parse_operation(entry->first));
}

}  // namespace strew::python::xla
