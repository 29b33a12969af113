add_test(NAME scripts.compare COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/compare_test.py)
