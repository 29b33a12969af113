# Designated initializers leave members out on purpose. GCC 12 sees overlaps inside
# libstdc++'s own strings that are not there.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers
                    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict> $<$<BOOL:${GANNET_WERROR}>:-Werror>)

# Later GCCs take a reference that a temporary handle returns for one into that handle, and see
# overruns in vector::insert that are not there.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  add_compile_options(-Wno-dangling-reference -Wno-array-bounds -Wno-stringop-overflow)
endif()

# Code for one kind of operating system is in a folder of its name.
if(WIN32)
  set(other_systems posix|linux|macos)
elseif(APPLE)
  set(other_systems windows|linux)
else()
  set(other_systems windows|macos)
endif()

# Declares the static library `gannet_NAME` from the .cpp files below the calling folder, except
# those that match EXCLUDE or are for other systems. Its include path holds one link, to that folder,
# so a layer can include only itself and the layers that it USES.
function(gannet_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXCLUDE" "USES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  if(arg_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX "^${CMAKE_CURRENT_SOURCE_DIR}/(${arg_EXCLUDE})")
  endif()
  list(FILTER sources EXCLUDE REGEX "^${CMAKE_CURRENT_SOURCE_DIR}/.*/(${other_systems})/")
  set(include_root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/${name} SYMBOLIC)

  add_library(gannet_${name} STATIC ${sources})
  target_include_directories(gannet_${name} PUBLIC ${include_root})
  target_link_libraries(gannet_${name} PUBLIC ${arg_USES})
endfunction()
