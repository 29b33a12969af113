# Embeds the kernels' source, which all but Vulkan compile at run time. Its hash tells whether a GPU
# has met these kernels before.
set(gpu_source_folder ${CMAKE_CURRENT_LIST_DIR}/source)
file(GLOB source_files CONFIGURE_DEPENDS ${gpu_source_folder}/* cuda/source/* opencl/*.cl
     sycl/*.inc vulkan/*.glsl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source_files})
set(source_entries "")
foreach(path IN LISTS source_files)
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  string(APPEND source_entries "      {\"${name}\", R\"source(${text})source\"},\n")
endforeach()
configure_file(${CMAKE_CURRENT_LIST_DIR}/sources.cpp.in sources.cpp @ONLY)
target_sources(gannet_kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/sources.cpp)
