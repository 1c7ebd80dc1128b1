#include "strew/runtime.hpp"

#include <string>
#include <vector>

#include "base/once.hpp"
#include "c_api/status.hpp"
#include "c_api/structs.hpp"
#include "strew/operator.hpp"

using namespace strew::c_api;

namespace {

// Entry `index` of what `list` returns, as a C string that lives for ever. Each lambda has a type
// of its own, and so its own copy.
template <class List>
const char* entry(std::size_t index, List list) {
  const char* found = nullptr;
  guarded([&] {
    const auto& texts = strew::once([&] {
      const auto views = list();
      return std::vector<std::string>(views.begin(), views.end());
    });
    if (index < texts.size()) found = texts[index].c_str();
  });
  return found;
}

}  // namespace

const char* strew_operator_name(size_t index) {
  return entry(index, [] {
    std::vector<std::string_view> names;
    for (const strew::Operator& op_def : strew::operators()) names.push_back(op_def.name);
    return names;
  });
}

const char* strew_backend_name(size_t index) {
  return entry(index, [] { return strew::backends(); });
}

const char* strew_version() { return STREW_VERSION; }

strew_status strew_get_num_threads(int32_t* threads) {
  return guarded([&] { required(threads, "threads") = strew::get_num_threads(); });
}

strew_status strew_set_num_threads(int32_t threads) {
  return guarded([&] { strew::set_num_threads(threads); });
}
