add_compile_options(-O2)  # Unlike the tests, these are timed.

add_library(gannet_workload STATIC contest.cpp workload.cpp)
target_include_directories(gannet_workload PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(gannet_workload PUBLIC gannet_test_devices)

foreach(name gpu_sweep opencl_techniques sycl_techniques)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE gannet_workload)
endforeach()
add_executable(random_model random_model.cpp)
target_include_directories(random_model PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(random_model PRIVATE gannet_tiny_model)
