gannet_layer(kernels USES fmt::fmt Threads::Threads ${CMAKE_DL_LIBS}
             EXCLUDE "cpu/|opencl/|sycl/module/|vulkan/")
include(cpu/cpu.cmake)
include(gpu/gpu.cmake)

if(GANNET_VULKAN)
  include(vulkan/vulkan.cmake)
endif()
if(GANNET_OPENCL)
  include(opencl/opencl.cmake)
endif()
if(GANNET_ICPX)
  include(sycl/sycl.cmake)
endif()
