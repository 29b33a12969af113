# Fails if the object file of one instruction set defines a function that the rest of the program
# could end up calling, or runs code when the program starts.
execute_process(COMMAND ${NM} --defined-only ${OBJECT} OUTPUT_VARIABLE listing
                COMMAND_ERROR_IS_FATAL ANY)
if(NOT listing MATCHES "${ISA}7kernelsE" OR listing MATCHES "_GLOBAL__sub_I")
  message(FATAL_ERROR "${OBJECT} has no constant table of kernels")
endif()
string(REGEX MATCHALL " [TW] [^\n]+" functions "${listing}")
list(FILTER functions EXCLUDE REGEX "3cpu[0-9]+${ISA}")
if(functions)
  message(FATAL_ERROR "${OBJECT} defines functions outside its namespace: ${functions}")
endif()
