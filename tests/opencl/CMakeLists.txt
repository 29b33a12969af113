if(GANNET_OPENCL)
  gannet_test(opencl gannet_test_devices gannet_models gannet_tiny_model)
endif()
