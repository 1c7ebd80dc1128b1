# Fails if a set of kernels holds a shared inline function, which the linker could give to baseline
# code.

foreach(object IN LISTS OBJECTS)
  execute_process(COMMAND ${NM} --defined-only --extern-only --demangle ${object}
    OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE "[^\n]*strew::cpu::(baseline|avx2|avx512)::[^\n]*\n" "" shared "${symbols}")
  if(shared STREQUAL symbols)
    message(FATAL_ERROR "${object} defines no kernels")
  endif()
  if(shared MATCHES " [TW] ([^\n]*)")
    message(FATAL_ERROR "${object} defines ${CMAKE_MATCH_1} outside its own namespace")
  endif()
endforeach()
