if(EXISTS ${PROJECT_SOURCE_DIR}/kernels/cpu/cpu.cmake)
  gannet_test(model_devices gannet_models gannet_tiny_model)
endif()
