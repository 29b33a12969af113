# Builds the SYCL module with DPC++.
file(REAL_PATH ${GANNET_ICPX} icpx)
cmake_path(GET icpx PARENT_PATH icpx_folder)
cmake_path(SET runtime_folder NORMALIZE ${icpx_folder}/../lib)
# oneAPI keeps the libraries that its runtime needs in folders of their own.
file(GLOB oneapi_folders ${icpx_folder}/../../../*/latest/lib)
list(JOIN oneapi_folders : oneapi_folders)
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-libgcc-file-name OUTPUT_VARIABLE libgcc)
cmake_path(GET libgcc PARENT_PATH gcc_folder)

# conda-forge's runtime needs its own C++ library, which is newer than the system's. A process has
# only one, so the programs are led to that from their start.
if(EXISTS ${runtime_folder}/libstdc++.so.6)
  file(CREATE_LINK ${runtime_folder}/libstdc++.so.6 ${PROJECT_BINARY_DIR}/libstdc++.so.6 SYMBOLIC)
endif()

set(module ${PROJECT_BINARY_DIR}/libgannet-sycl.so)
set(module_source ${CMAKE_CURRENT_LIST_DIR}/module/runtime.cpp)
add_custom_command(
  OUTPUT ${module} COMMENT "Building the SYCL module" VERBATIM
  DEPENDS ${module_source} ${CMAKE_CURRENT_LIST_DIR}/runtime.h gpu/report.h
  COMMAND ${GANNET_ICPX} -fsycl -std=c++20 -O1 -shared -fPIC --sysroot=/ --gcc-install-dir=${gcc_folder}
          -Wall -Wextra -Wno-deprecated-declarations $<IF:$<BOOL:${GANNET_WERROR}>,-Werror,-Wno-error>
          -I ${PROJECT_SOURCE_DIR} "-DGANNET_SYCL_LIBRARIES=\"${runtime_folder}\""
          -Wl,--disable-new-dtags,-rpath,${runtime_folder}$<$<BOOL:${oneapi_folders}>::${oneapi_folders}>
          ${module_source} -o ${module})
add_custom_target(gannet_sycl DEPENDS ${module})
add_dependencies(gannet_kernels gannet_sycl)
install(FILES ${module} DESTINATION lib/gannet COMPONENT sycl)
