# These link the shared library, as its users do. Where GoogleTest is not installed, tests/cpp
# brings the target.
find_package(GTest QUIET)
include(GoogleTest)

function(strew_add_c_test name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE strew::strew strew_flags GTest::gtest_main Threads::Threads)
  target_compile_options(${name} PRIVATE -O0 -Wno-missing-field-initializers)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
strew_add_c_test(strew_c_tests ${sources})
