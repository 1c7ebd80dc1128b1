find_package(GTest QUIET)
if(NOT GTest_FOUND)
  include(FetchContent)
  set(INSTALL_GTEST OFF)
  FetchContent_Declare(googletest
    URL https://github.com/google/googletest/archive/refs/tags/v1.15.2.tar.gz)
  FetchContent_MakeAvailable(googletest)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp support/*.cpp)
add_executable(strew_tests ${sources})
target_link_libraries(strew_tests PRIVATE strew_static GTest::gtest_main)
target_include_directories(strew_tests PRIVATE . ${PROJECT_SOURCE_DIR}/src)
# The time goes into the library, which is optimised; this halves the tests' build.
target_compile_options(strew_tests PRIVATE -O0)

include(GoogleTest)
gtest_discover_tests(strew_tests DISCOVERY_MODE PRE_TEST)
