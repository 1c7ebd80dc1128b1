# Shortens a build that only runs tests: most files spend their time parsing the standard library.
# The make targets pass it as CMAKE_PROJECT_INCLUDE.

set(strew_standard_headers <algorithm> <atomic> <cmath> <functional> <memory> <optional> <ranges>
  <span> <sstream> <vector>)
set(strew_own_headers <base/fail.hpp> <base/layout.hpp> <spec/problem.hpp> <strew/request.hpp>)

function(strew_share_headers owner)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" "HEADERS;WITH")
  target_precompile_headers(${owner} PRIVATE ${strew_standard_headers} ${given_HEADERS})
  foreach(target IN LISTS given_WITH)
    target_precompile_headers(${target} REUSE_FROM ${owner})
  endforeach()
endfunction()

# The kernels have flags of their own, and so have the `strew_unoptimised_layers` of a sanitizer.
function(strew_share_library_headers)
  get_property(layers GLOBAL PROPERTY STREW_LAYERS)
  list(APPEND layers strew_shared)
  list(FILTER layers EXCLUDE REGEX "^strew_(base|baseline|avx.*|verify)$")
  list(REMOVE_ITEM layers "" ${strew_unoptimised_layers})
  strew_share_headers(strew_base HEADERS ${strew_own_headers} WITH ${layers})
endfunction()
cmake_language(DEFER CALL strew_share_library_headers)

# Optimising the bindings would take longer than it saves.
function(strew_shorten_module_and_tests)
  if(TARGET _core)
    strew_share_headers(_core HEADERS <nanobind/nanobind.h> ${strew_own_headers})
    target_compile_options(_core PRIVATE -O0)
    target_compile_options(nanobind-static PRIVATE -O0)
    set_target_properties(nanobind-static PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
  if(TARGET strew_tests)
    strew_share_headers(strew_tests HEADERS <random> <thread> <gtest/gtest.h>)
  endif()
  foreach(target gtest gtest_main)
    if(TARGET ${target})
      target_compile_options(${target} PRIVATE -O0)
    endif()
  endforeach()
  # For a build that only has to link.
  if(STREW_UNOPTIMISED)
    get_property(layers GLOBAL PROPERTY STREW_LAYERS)
    foreach(layer IN LISTS layers)
      target_compile_options(${layer} PRIVATE -O0)
    endforeach()
  endif()
endfunction()
cmake_language(DEFER CALL strew_shorten_module_and_tests)
