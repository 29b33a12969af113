# Embeds the kernels' source, which each device's driver compiles at run time.
find_path(OPENCL_HEADER_DIR CL/cl.h REQUIRED NO_CMAKE_FIND_ROOT_PATH)
# A link to that one folder keeps a cross-compiler away from the host's other headers.
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/opencl)
file(CREATE_LINK ${OPENCL_HEADER_DIR}/CL ${CMAKE_CURRENT_BINARY_DIR}/opencl/CL SYMBOLIC)

file(GLOB source_files CONFIGURE_DEPENDS ${gpu_source_folder}/* ${CMAKE_CURRENT_LIST_DIR}/*.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source_files})
set(source_entries "")
foreach(path IN LISTS source_files)
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  string(APPEND source_entries "      {\"${name}\", R\"source(${text})source\"},\n")
endforeach()
configure_file(${CMAKE_CURRENT_LIST_DIR}/sources.cpp.in opencl/sources.cpp @ONLY)

file(GLOB opencl_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
target_sources(gannet_kernels PRIVATE ${opencl_sources}
                                      ${CMAKE_CURRENT_BINARY_DIR}/opencl/sources.cpp)
target_include_directories(gannet_kernels SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/opencl)
target_link_libraries(gannet_kernels PRIVATE ${CMAKE_DL_LIBS})
set_property(SOURCE devices.cpp APPEND PROPERTY COMPILE_DEFINITIONS GANNET_OPENCL)
