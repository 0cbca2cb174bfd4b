# cmake -DPROGRAM=planted_faults -DFAULT=<name> -DREPORT=<regex> -P expect_caught.cmake
execute_process(COMMAND ${PROGRAM} ${FAULT} RESULT_VARIABLE result)
if(NOT result EQUAL 0)
  message(FATAL_ERROR "the sound program failed: ${result}")
endif()
execute_process(COMMAND ${PROGRAM} ${FAULT} planted
  RESULT_VARIABLE result OUTPUT_VARIABLE output ERROR_VARIABLE output)
if(result EQUAL 0 OR NOT output MATCHES "${REPORT}")
  message(FATAL_ERROR "the fault was not reported as '${REPORT}' (result ${result}):\n${output}")
endif()
