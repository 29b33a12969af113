if(GANNET_OPENCL)
  gannet_test(opencl gannet_test_devices)
endif()
