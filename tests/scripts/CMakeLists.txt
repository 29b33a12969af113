foreach(script compare setup)
  add_test(NAME scripts.${script} COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/${script}_test.py)
endforeach()
