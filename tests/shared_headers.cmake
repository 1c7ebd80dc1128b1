# Shortens a build that only runs tests: most files spend their time parsing the standard library.
# The make targets pass it as CMAKE_PROJECT_INCLUDE.

set(strew_standard_headers <algorithm> <atomic> <cmath> <functional> <memory> <optional> <ranges>
  <span> <sstream> <vector>)

function(strew_share_headers owner)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" "HEADERS;WITH")
  target_precompile_headers(${owner} PRIVATE ${strew_standard_headers} ${given_HEADERS})
  foreach(target IN LISTS given_WITH)
    target_precompile_headers(${target} REUSE_FROM ${owner})
  endforeach()
endfunction()

# The kernels have flags of their own, and so has the replay under a sanitizer.
function(strew_share_library_headers)
  get_property(layers GLOBAL PROPERTY STREW_LAYERS)
  list(FILTER layers EXCLUDE REGEX "^strew_(base|baseline|avx.*|verify)$")
  strew_share_headers(strew_base WITH ${layers})
endfunction()
cmake_language(DEFER CALL strew_share_library_headers)
