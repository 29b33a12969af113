# Every build compiles these, so that they stay in step. Only `scripts/fuzz` can link the fuzzer.
add_library(gannet_fuzz_targets OBJECT file_targets.cpp text_targets.cpp)
add_library(gannet_fuzz_main OBJECT fuzzer.cpp)
foreach(part targets main)
  target_include_directories(gannet_fuzz_${part} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(gannet_fuzz_${part} PUBLIC gannet_models gannet_tiny_model)
endforeach()
gannet_test(fuzz gannet_fuzz_targets)
set_target_properties(test_fuzz PROPERTIES SOURCES seeds_test.cpp)

if(GANNET_SANITIZERS MATCHES fuzzer)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE gannet_fuzz_main gannet_fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)  # Our `main` wins over libFuzzer's.
endif()
