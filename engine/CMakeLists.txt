gannet_layer(engine USES gannet_kernels EXCLUDE ranks/module/)
target_link_libraries(gannet_engine PRIVATE PkgConfig::crypto PkgConfig::curl PkgConfig::pcre2
                                            PkgConfig::pcre2_32 PkgConfig::utf8proc)

# These loop over every weight of a model. At -O2, GCC leaves loops of unknown length scalar.
set_source_files_properties(files/quantize/encoders.cpp files/quantize/error_weights.cpp
                            files/quantize/quantize.cpp PROPERTIES COMPILE_OPTIONS -O3)

if(GANNET_MPI)
  pkg_check_modules(mpi REQUIRED IMPORTED_TARGET ompi-c)
  add_library(gannet-mpi MODULE ranks/module/mpi.cpp)
  target_compile_definitions(gannet-mpi PRIVATE OMPI_SKIP_MPICXX)
  target_include_directories(gannet-mpi PRIVATE ${PROJECT_BINARY_DIR}/include/engine)
  target_link_libraries(gannet-mpi PRIVATE PkgConfig::mpi)
  set_target_properties(gannet-mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(gannet_engine gannet-mpi)
  install(TARGETS gannet-mpi DESTINATION lib/gannet COMPONENT mpi)
endif()
