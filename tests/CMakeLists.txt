include(GoogleTest)
add_compile_options(-O0)  # Tests spend their time in the libraries, and build faster so.

string(JOIN "|" complaints "Validation Error" VUID- SYNC-HAZARD "data race" "Invalid (read|write)"
       "Unaligned|divergence|Oclgrind - |OCLGRIND FATAL")

# Declares the test program `test_NAME` from the .cpp files in the calling folder. It runs in the
# project's root, and names its data files from there. A complaint of Vulkan's validation layers
# or of Oclgrind fails a test.
function(gannet_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test_${name} ${sources})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(test_${name} PRIVATE GTest::gmock_main ${ARGN})
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  gtest_discover_tests(test_${name} NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                       PROPERTIES LABELS ${name} FAIL_REGULAR_EXPRESSION "${complaints}")
endfunction()

file(GLOB_RECURSE suites CONFIGURE_DEPENDS */CMakeLists.txt)
list(REMOVE_ITEM suites ${CMAKE_CURRENT_LIST_FILE} ${CMAKE_CURRENT_LIST_DIR}/benchmarks/CMakeLists.txt)
if(WIN32)  # The others need POSIX, or programs that Wine does not have.
  list(FILTER suites INCLUDE REGEX "/(support|platform|kernels|cpu|files/[a-z]+|text|grammar)/CMakeLists.txt$")
endif()
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
if(NOT WIN32)
  add_subdirectory(benchmarks ${PROJECT_BINARY_DIR}/benchmarks)
endif()
