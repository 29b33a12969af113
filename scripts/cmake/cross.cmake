# Cross-builds for GANNET_TARGET, against the static libraries that scripts/cross-libraries makes.
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES GANNET_TARGET)
cmake_path(SET tools NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../.cache)
if(GANNET_TARGET MATCHES "arm64|macos")
  set(CMAKE_SYSTEM_PROCESSOR aarch64)
else()
  set(CMAKE_SYSTEM_PROCESSOR x86_64)
endif()

if(GANNET_TARGET STREQUAL windows)
  set(prefix x86_64-w64-mingw32-)
  set(suffix -posix)  # The compilers that have std::thread.
  set(CMAKE_CROSSCOMPILING_EMULATOR wine)
  set(CMAKE_CXX_FLAGS_INIT -D_WIN32_WINNT=0x0A00)
elseif(GANNET_TARGET MATCHES ^linux)
  set(prefix ${tools}/gcc-${GANNET_TARGET}/bin/${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu-)
else()
  set(prefix ${tools}/zig/${GANNET_TARGET}-)  # scripts/setup writes these.
  set(GANNET_ARM_BASE -mcpu=baseline)  # zig has no -march.
  set(CMAKE_INSTALL_LIBDIR lib)
  # zig takes resources as they are, where an object file would be for one processor.
  set(CMAKE_RC_FLAGS_INIT "-O res")
  # Debian 12's Boost and nlohmann-json are older than zig's C++ library.
  set(CMAKE_CXX_FLAGS_INIT "-DBOOST_ASIO_HAS_STD_INVOKE_RESULT -Wno-deprecated-declarations")
endif()
set(CMAKE_C_COMPILER ${prefix}gcc${suffix})
set(CMAKE_CXX_COMPILER ${prefix}g++${suffix})

if(GANNET_TARGET MATCHES ^windows)
  set(CMAKE_SYSTEM_NAME Windows)
  set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)
  set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
  string(APPEND CMAKE_CXX_FLAGS_INIT " -DCURL_STATICLIB -DPCRE2_STATIC -DUTF8PROC_STATIC")
elseif(GANNET_TARGET STREQUAL macos)
  set(CMAKE_SYSTEM_NAME Darwin)
  set(CMAKE_INSTALL_NAME_TOOL true)  # Nothing here is a shared library.
else()
  set(CMAKE_SYSTEM_NAME Linux)
  # A GPU's driver loads the system's own C++ library, so this one's symbols stay hidden.
  set(CMAKE_EXE_LINKER_FLAGS_INIT "-static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL")
endif()

set(CMAKE_FIND_ROOT_PATH ${tools}/${GANNET_TARGET})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(CMAKE_PREFIX_PATH ${CMAKE_FIND_ROOT_PATH})
set(ENV{PKG_CONFIG_LIBDIR} ${CMAKE_FIND_ROOT_PATH}/lib/pkgconfig)
set(PKG_CONFIG_ARGN --static)

if(PRINT_TOOLS)  # For the libraries that do not use CMake.
  message("export CC='ccache ${CMAKE_C_COMPILER}' AR=${prefix}ar RANLIB=${prefix}ranlib")
endif()
