gannet_layer(app USES gannet_models EXCLUDE "main.cpp")
target_compile_options(gannet_app PRIVATE -O1)  # No time is spent here, and it builds faster so.
target_link_libraries(gannet_app PRIVATE spdlog::spdlog PkgConfig::crypto
                                         PkgConfig::md4c PkgConfig::utf8proc)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS
                            GANNET_VERSION="${PROJECT_VERSION}")

add_executable(gannet main.cpp)
if(WIN32)
  target_link_libraries(gannet_app PRIVATE mswsock)
else()
  target_link_libraries(gannet_app PRIVATE PkgConfig::edit)
endif()
target_link_libraries(gannet PRIVATE gannet_app)
if(GANNET_NVRTC)
  # NVRTC opens its own second library, and of the two kinds of search path only the old one serves that.
  target_link_options(gannet PRIVATE LINKER:--disable-new-dtags)
endif()
set_target_properties(gannet PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The program writes its own manual page and completions, from its declarations of flags.
install(TARGETS gannet)
function(gannet_generates file folder)
  set(path ${PROJECT_BINARY_DIR}/share/${file})
  add_custom_command(TARGET gannet POST_BUILD BYPRODUCTS ${path} COMMAND gannet ${ARGN} > ${path})
  install(FILES ${path} DESTINATION ${folder})
endfunction()
if(NOT CMAKE_CROSSCOMPILING)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share)
  gannet_generates(gannet.1 ${CMAKE_INSTALL_MANDIR}/man1 man)
  gannet_generates(gannet.bash ${CMAKE_INSTALL_DATADIR}/bash-completion/completions completions bash)
  gannet_generates(_gannet ${CMAKE_INSTALL_DATADIR}/zsh/site-functions completions zsh)
endif()
