cmake_minimum_required(VERSION 3.22)
project(gannet VERSION 0.1.0 LANGUAGES CXX)

option(GANNET_TESTS "Build the tests" ON)
option(GANNET_VULKAN "Build the Vulkan back end" ON)
option(GANNET_OPENCL "Build the OpenCL back end" ON)
option(GANNET_MPI "Build the module that spreads a model over several hosts" OFF)
set(GANNET_ICPX "" CACHE FILEPATH "The DPC++ compiler, to build the SYCL module with")
set(GANNET_NVRTC "" CACHE FILEPATH "NVIDIA's libnvrtc.so.13, which is installed with gannet")
set(GANNET_SANITIZERS "" CACHE STRING "What to pass to -fsanitize")
option(GANNET_WERROR "Treat warnings as errors" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")  # Asserts stay on: none is in an inner loop.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

# Optional modules are found by the dynamic linker, here or where they are installed.
set(CMAKE_BUILD_RPATH ${PROJECT_BINARY_DIR})
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib/gannet)

find_program(CCACHE ccache)
if(CCACHE)  # Relative paths let every clone share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
include(GNUInstallDirs)
include(third_party/dependencies.cmake)
include(scripts/cmake/layers.cmake)
include(scripts/cmake/sanitizers.cmake)

add_subdirectory(kernels)
add_subdirectory(engine)
add_subdirectory(models)
add_subdirectory(app)
if(GANNET_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
include(scripts/cmake/package.cmake)
