# These link the shared library, as its users do. Where GoogleTest is not installed, tests/cpp
# brings the target.
find_package(GTest QUIET)
include(GoogleTest)

function(strew_add_c_test name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE strew::strew strew_flags GTest::gtest_main Threads::Threads)
  set_source_files_properties(${ARGN} PROPERTIES
    COMPILE_OPTIONS "-O0;-Wno-missing-field-initializers")
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
list(FILTER sources EXCLUDE REGEX "(allocation|exhaustion)_test")
strew_add_c_test(strew_c_tests ${sources})

# A program of its own, because it replaces malloc. ThreadSanitizer cannot share that.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__GLIBC__ cstdlib STREW_HAS_GLIBC)
if(STREW_HAS_GLIBC AND NOT STREW_SANITIZER STREQUAL "thread")
  set(sources exhaustion_test.cpp)
  if(NOT STREW_SANITIZER)  # whose runtime allocates as a thread starts, and would be counted
    list(APPEND sources allocation_test.cpp)
  endif()
  strew_add_c_test(strew_allocation_tests ${sources})
  add_library(strew_test_allocator OBJECT allocator.cpp)
  target_link_libraries(strew_test_allocator PRIVATE strew_flags)
  target_link_libraries(strew_allocation_tests PRIVATE strew_test_allocator)
  target_include_directories(strew_allocation_tests PRIVATE ../cpp)
endif()
