find_path(OPENCL_HEADER_DIR CL/cl.h REQUIRED NO_CMAKE_FIND_ROOT_PATH)
# A link to that one folder keeps a cross-compiler away from the host's other headers.
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/opencl)
file(CREATE_LINK ${OPENCL_HEADER_DIR}/CL ${CMAKE_CURRENT_BINARY_DIR}/opencl/CL SYMBOLIC)

file(GLOB opencl_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
target_sources(gannet_kernels PRIVATE ${opencl_sources})
target_include_directories(gannet_kernels SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/opencl)
set_property(SOURCE devices.cpp APPEND PROPERTY COMPILE_DEFINITIONS GANNET_OPENCL)
