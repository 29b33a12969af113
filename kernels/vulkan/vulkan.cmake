# Compiles the shaders and embeds them. NAME.VARIANT is NAME.kernel with the macro VARIANT defined.
find_path(VOLK_INCLUDE_DIR volk.h REQUIRED)
if(NOT GANNET_GLSLC)
  find_program(system_glslc glslc REQUIRED)
  set(GANNET_GLSLC ${system_glslc})
endif()

set(shader_folder ${CMAKE_CURRENT_BINARY_DIR}/shaders)
set(glslc ${GANNET_GLSLC} --target-env=vulkan1.2 -Werror -I ${CMAKE_CURRENT_LIST_DIR}
          -I ${gpu_source_folder})
file(GLOB shaders CONFIGURE_DEPENDS RELATIVE ${gpu_source_folder} ${gpu_source_folder}/*.kernel)
list(TRANSFORM shaders REPLACE "\\.kernel$" "")
foreach(name IN LISTS shaders)
  file(CONFIGURE OUTPUT ${shader_folder}/${name}.comp CONTENT [[#version 450
#include "prelude.glsl"
#include "common.inc"
#include "${name}.kernel"
]])
endforeach()

# Adds a variant of some shaders, if glslc knows its extension.
function(add_shader_variant variant)
  string(TOUPPER ${variant} macro)
  execute_process(COMMAND ${glslc} -D${macro} ${shader_folder}/elementwise.comp -o -
                  RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(failed)
    message(STATUS "${GANNET_GLSLC} cannot compile the ${variant} shaders; building without them")
    return()
  endif()
  list(TRANSFORM ARGN APPEND .${variant})
  set(shaders ${shaders} ${ARGN} PARENT_SCOPE)
endfunction()
add_shader_variant(integer_dot gemv multi_gemv gemm)
add_shader_variant(matrices gemm flash)
add_shader_variant(dot2 gemm flash)

set(shader_cases "")
foreach(shader IN LISTS shaders)
  string(REGEX MATCH "^([^.]+)\\.?(.*)" ignored ${shader})
  set(source ${shader_folder}/${CMAKE_MATCH_1}.comp)
  string(TOUPPER "${CMAKE_MATCH_2}" macro)
  set(words ${shader_folder}/${shader}.inc)
  add_custom_command(
    OUTPUT ${words} DEPENDS ${source} DEPFILE ${words}.d COMMENT "Compiling shader ${shader}"
    COMMAND ${glslc} $<$<BOOL:${macro}>:-D${macro}> -mfmt=c -MD -MF ${words}.d ${source} -o ${words})
  target_sources(gannet_kernels PRIVATE ${words})
  string(APPEND shader_cases "  if (name == \"${shader}\") {\n    static const uint32_t code[] =\n"
                             "#include \"shaders/${shader}.inc\"\n    ;\n    return code;\n  }\n")
endforeach()
configure_file(${CMAKE_CURRENT_LIST_DIR}/shaders.cpp.in shaders.cpp @ONLY)

file(GLOB vulkan_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
target_sources(gannet_kernels PRIVATE ${vulkan_sources} ${CMAKE_CURRENT_BINARY_DIR}/shaders.cpp)
target_include_directories(gannet_kernels SYSTEM PUBLIC ${VOLK_INCLUDE_DIR})
set_property(SOURCE devices.cpp APPEND PROPERTY COMPILE_DEFINITIONS GANNET_VULKAN)
