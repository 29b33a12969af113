add_executable(test_ranks ranks_test.cpp)
target_include_directories(test_ranks PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(test_ranks PRIVATE gannet_models gannet_tiny_model GTest::gtest)
# It runs under mpirun, from tests/app/placement_test.py.
