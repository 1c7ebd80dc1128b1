# Fails if the library holds a fused multiply-add. On Arm, any file could: it needs no flag there.

execute_process(COMMAND ${OBJDUMP} -d --no-show-raw-insn ${LIBRARY}
  OUTPUT_VARIABLE code COMMAND_ERROR_IS_FATAL ANY)
if(NOT code MATCHES "\t(v?mulps|fmul)")
  message(FATAL_ERROR "${LIBRARY} holds no multiplication of floats, so it is not the library")
endif()
if(code MATCHES "\t(vfn?m(add|sub)[a-z0-9]*|fc?ml[as][.a-z0-9]*|fn?madd|fn?msub)[ \t]")
  message(FATAL_ERROR "${LIBRARY} holds a fused multiply-add: ${CMAKE_MATCH_1}")
endif()
