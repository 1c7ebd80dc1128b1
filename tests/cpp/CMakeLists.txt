find_package(GTest QUIET)
if(NOT GTest_FOUND)
  include(FetchContent)
  set(INSTALL_GTEST OFF)
  set(BUILD_GMOCK OFF CACHE BOOL "Build GoogleMock")
  FetchContent_Declare(googletest
    URL https://github.com/google/googletest/archive/refs/tags/v1.15.2.tar.gz)
  FetchContent_MakeAvailable(googletest)
endif()

# Needs no test framework, so that it also runs where there is none.
add_library(strew_test_support STATIC support/random_case.cpp)
target_link_libraries(strew_test_support PUBLIC strew_static)
target_include_directories(strew_test_support PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_compile_options(strew_test_support PRIVATE -O1)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(strew_tests ${sources})
target_link_libraries(strew_tests PRIVATE strew_test_support GTest::gtest_main)
# The time goes into the library, which is optimised; this halves the tests' build.
target_compile_options(strew_tests PRIVATE -O0)

include(GoogleTest)
gtest_discover_tests(strew_tests DISCOVERY_MODE PRE_TEST)

add_executable(strew_digest digest/digest.cpp)
target_link_libraries(strew_digest PRIVATE strew_test_support)
target_compile_options(strew_digest PRIVATE -O1)

# What no comparison of results on one machine could show.
add_test(NAME Kernels.FuseNothing
  COMMAND ${CMAKE_COMMAND} -DOBJDUMP=${CMAKE_OBJDUMP} -DLIBRARY=$<TARGET_FILE:strew_static>
    -P ${CMAKE_CURRENT_SOURCE_DIR}/check_unfused.cmake)
foreach(isa baseline avx2 avx512)
  if(TARGET strew_${isa})
    add_test(NAME Kernels.ShareNothing/${isa}
      COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} "-DOBJECTS=$<TARGET_OBJECTS:strew_${isa}>"
        -P ${CMAKE_CURRENT_SOURCE_DIR}/check_unshared.cmake)
  endif()
endforeach()
