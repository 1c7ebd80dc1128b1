# Makes a Clang build tree a sanitized one; make/sanitize.mk passes it as CMAKE_PROJECT_INCLUDE.
# STREW_SANITIZER is "address" (with UBSan and the fuzzer) or "thread".

add_compile_options(-O1 -fno-omit-frame-pointer)
if(STREW_SANITIZER STREQUAL "address")
  # The fuzzer draws its numbers from ranges, so tracing comparisons would only slow it.
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
    -fno-sanitize-coverage=trace-cmp,stack-depth,indirect-calls)
  add_link_options(-fsanitize=address,undefined)
elseif(STREW_SANITIZER STREQUAL "thread")
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
else()
  message(FATAL_ERROR "STREW_SANITIZER is '${STREW_SANITIZER}', but must be address or thread")
endif()

# These only prepare calls, and touch no element.
set(strew_unoptimised_layers strew_dialects strew_ops strew_shared)
include(${CMAKE_CURRENT_LIST_DIR}/shared_headers.cmake)

# Instrumented kernels take minutes to optimise, and most other files spend their time parsing.
function(strew_shorten_build)
  set(tests strew_c_tests)
  if(TARGET strew_allocation_tests)
    list(APPEND tests strew_allocation_tests)
    target_compile_options(strew_test_allocator PRIVATE -fno-sanitize=all,fuzzer-no-link)
    target_compile_definitions(strew_test_allocator PRIVATE STREW_UNDER_ASAN)
    target_compile_definitions(strew_allocation_tests PRIVATE STREW_UNDER_ASAN)
  endif()
  foreach(target strew_baseline strew_verify ${strew_unoptimised_layers} ${tests})
    target_compile_options(${target} PRIVATE -O0)
  endforeach()
  strew_share_headers(strew_verify HEADERS ${strew_own_headers} WITH ${strew_unoptimised_layers})
  set_target_properties(strew_digest PROPERTIES EXCLUDE_FROM_ALL ON)
  strew_share_headers(strew_tests HEADERS <random> <thread> <gtest/gtest.h> WITH ${tests})
endfunction()
cmake_language(DEFER CALL strew_shorten_build)
