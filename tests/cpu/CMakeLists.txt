gannet_test(cpu gannet_models gannet_tiny_model)

get_property(isas GLOBAL PROPERTY GANNET_CPU_ISAS)
foreach(isa IN LISTS isas)
  add_test(NAME CpuSymbols.${isa}
           COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DISA=${isa}
                   -DOBJECT=$<TARGET_OBJECTS:gannet_cpu_${isa}>
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.cmake)
  set_tests_properties(CpuSymbols.${isa} PROPERTIES LABELS cpu)
endforeach()
