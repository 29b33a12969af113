# NVRTC builds the CUDA kernels at run time, so it goes wherever gannet does. Without it the back end
# is still built, and looks for the library on the user's system.
if(NOT GANNET_NVRTC)
  return()
endif()
cmake_path(GET GANNET_NVRTC PARENT_PATH nvrtc_folder)
file(GLOB nvrtc_builtins ${nvrtc_folder}/libnvrtc-builtins.so.13.*)
list(FILTER nvrtc_builtins INCLUDE REGEX "so\\.13\\.[0-9]+$")
foreach(library ${GANNET_NVRTC} ${nvrtc_builtins})
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} real_library)
  file(CREATE_LINK ${real_library} ${PROJECT_BINARY_DIR}/${name} SYMBOLIC)
  install(FILES ${real_library} DESTINATION lib/gannet RENAME ${name} COMPONENT cuda)
endforeach()
