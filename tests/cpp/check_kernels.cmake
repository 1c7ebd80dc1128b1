# Reads the compiled kernels, and fails on what no comparison of results on one machine could show:
# a fused multiply-add, or a shared inline function that the linker could give to baseline code.

foreach(object IN LISTS OBJECTS)
  execute_process(COMMAND ${OBJDUMP} -d --no-show-raw-insn ${object}
    OUTPUT_VARIABLE code COMMAND_ERROR_IS_FATAL ANY)
  if(NOT code MATCHES "mul")
    message(FATAL_ERROR "${object} holds no multiplication, so it is not the kernels")
  endif()
  if(code MATCHES "\t(vfn?m(add|sub)[a-z0-9]*|fml[as]|fn?madd|fn?msub)[ \t]")
    message(FATAL_ERROR "${object} holds a fused multiply-add: ${CMAKE_MATCH_1}")
  endif()

  execute_process(COMMAND ${NM} --defined-only --extern-only --demangle ${object}
    OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE "[^\n]*strew::cpu::(baseline|avx2|avx512)::[^\n]*\n" "" shared "${symbols}")
  if(shared MATCHES " [TW] ([^\n]*)")
    message(FATAL_ERROR "${object} defines ${CMAKE_MATCH_1} outside its own namespace")
  endif()
endforeach()
