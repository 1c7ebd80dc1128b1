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
list(FILTER sources EXCLUDE REGEX allocation_test)
strew_add_c_test(strew_c_tests ${sources})
# A program of its own, because it replaces malloc.
strew_add_c_test(strew_allocation_tests allocation_test.cpp)
