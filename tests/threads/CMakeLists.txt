# It has its own copy of the pool, so that the thread sanitizer's build compiles nothing else.
gannet_test(threads fmt::fmt Threads::Threads)
target_sources(test_threads PRIVATE ${PROJECT_SOURCE_DIR}/kernels/cpu/thread_pool.cpp)
