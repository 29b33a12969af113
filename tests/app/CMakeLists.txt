# These drive the program itself, on models that are written as part of the build.
add_executable(write_app_models write_models.cpp)
target_include_directories(write_app_models PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(write_app_models PRIVATE gannet_tiny_model)
add_custom_command(TARGET write_app_models POST_BUILD
                   COMMAND write_app_models ${CMAKE_CURRENT_BINARY_DIR}/models)

add_executable(draw_reply draw_reply.cpp)
target_link_libraries(draw_reply PRIVATE gannet_app)

# Once it is preloaded, its name answers for the SYCL module, even if that has been built.
add_library(failing_gpu SHARED failing_gpu.cpp)
target_include_directories(failing_gpu PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(failing_gpu PROPERTIES OUTPUT_NAME gannet-sycl)

find_library(VULKAN_LOADER libvulkan.so.1)
if(GANNET_VULKAN AND VULKAN_LOADER)
  add_library(wrong_vulkan MODULE wrong_vulkan.cpp)
  target_compile_definitions(wrong_vulkan PRIVATE REAL_LOADER="${VULKAN_LOADER}")
  set_target_properties(wrong_vulkan PROPERTIES OUTPUT_NAME vulkan SUFFIX .so.1
                                                LIBRARY_OUTPUT_DIRECTORY wrong)
endif()

foreach(suite terminal drawing chat_commands kept_chat script habits stores answer tools placement
              fault gpu package serve batch making)
  add_test(NAME app.${suite} COMMAND python3 -m unittest tests.app.${suite}_test
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(app.${suite} PROPERTIES LABELS app ENVIRONMENT GANNET_BUILD=${PROJECT_BINARY_DIR})
endforeach()

# `scripts/setup clients` puts the packages that these need in a folder of their own.
add_test(NAME app.clients COMMAND python3 -m unittest tests.app.clients_test
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(app.clients PROPERTIES LABELS app SKIP_REGULAR_EXPRESSION "are not installed"
                     ENVIRONMENT "GANNET_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/.cache/clients")
