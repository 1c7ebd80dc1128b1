# Only a sanitized tree (../sanitizers.cmake) builds the fuzzer; any other lists it for clang-tidy.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(strew_fuzz EXCLUDE_FROM_ALL ${sources} $<TARGET_OBJECTS:strew_shared>)
target_link_libraries(strew_fuzz PRIVATE strew_static)
target_include_directories(strew_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/src ../cpp)
target_link_options(strew_fuzz PRIVATE -fsanitize=fuzzer)
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -Wno-missing-field-initializers)
if(STREW_SANITIZER STREQUAL "address")
  set_target_properties(strew_fuzz PROPERTIES EXCLUDE_FROM_ALL OFF)
  # It is the library's branches that should steer the search, not the generator's.
  target_compile_options(strew_fuzz PRIVATE -fno-sanitize=all,fuzzer-no-link)
endif()
