if(EXISTS ${PROJECT_SOURCE_DIR}/kernels/cpu/cpu.cmake)
  gannet_test(kernels gannet_test_devices)
endif()
