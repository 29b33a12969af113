# Declares a library for test programs to link. Unlike them it is optimized: it makes their data.
function(gannet_test_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_library(${name} STATIC ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE -O1)
  target_link_libraries(${name} PUBLIC ${arg_USES})
endfunction()

gannet_test_library(gannet_test_devices SOURCES devices.cpp random.cpp
                    USES gannet_kernels GTest::gtest)
gannet_test_library(gannet_tiny_model SOURCES file_forms.cpp model_layout.cpp tiny_adapter.cpp
                    tiny_model.cpp USES gannet_engine gannet_test_devices)
