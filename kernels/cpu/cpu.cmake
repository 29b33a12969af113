file(GLOB cpu_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
target_sources(gannet_kernels PRIVATE ${cpu_sources})

# Compiles simd/ for one instruction set, into the namespace gannet::cpu::NAME. It is optimized in
# every build type: unoptimized, it would emit copies of library functions that use these flags.
function(gannet_cpu_isa name layer lanes)
  add_library(gannet_cpu_${name} OBJECT cpu/simd/kernels.cpp cpu/simd/scale_search.cpp)
  target_include_directories(gannet_cpu_${name} PRIVATE ${PROJECT_BINARY_DIR}/include/kernels)
  target_compile_definitions(gannet_cpu_${name}
                             PRIVATE GANNET_ISA=${name} GANNET_ISA_${layer} GANNET_LANES=${lanes})
  target_compile_options(gannet_cpu_${name}
                         PRIVATE -O2 -ffp-contract=fast -fno-math-errno ${ARGN})
  # Newer GCCs split some multiply-adds by the shape of their loop, and a row's bits would then depend
  # on how many rows a step has.
  target_compile_options(gannet_cpu_${name}
                         PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=avoid-fma-max-bits=0>)
  # Instrumenting the unrolled loops is slow, so the plain sets stand for all: they share their indexing.
  if(NOT layer STREQUAL PORTABLE)
    set_target_properties(gannet_cpu_${name} PROPERTIES UNSANITIZED ON)
  elseif(GANNET_SANITIZERS)
    target_compile_options(gannet_cpu_${name} PRIVATE -O1 -fno-sanitize=undefined)
  endif()
  target_sources(gannet_kernels PRIVATE $<TARGET_OBJECTS:gannet_cpu_${name}>)
  set_property(GLOBAL APPEND PROPERTY GANNET_CPU_ISAS ${name})
endfunction()

# With no fused multiply-adds, every instruction set makes the same file.
set_source_files_properties(cpu/simd/scale_search.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

gannet_cpu_isa(portable PORTABLE 4)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2_flags -mavx2 -mfma -mf16c)
  if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # There GCC aligns the stack to only 16 bytes, and yet spills wider vectors with aligned moves.
    list(APPEND avx2_flags -Wa,-muse-unaligned-vector-move)
  endif()
  gannet_cpu_isa(avx2 X86 8 ${avx2_flags})
  gannet_cpu_isa(avx_vnni X86 8 ${avx2_flags} -mavxvnni)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprfchw)
  gannet_cpu_isa(avx512 X86 16 ${avx512_flags})
  gannet_cpu_isa(avx512_vnni X86 16 ${avx512_flags} -mavx512vnni)
  gannet_cpu_isa(amx X86 16 ${avx512_flags} -mavx512vnni -DGANNET_MATRICES)
  if(GANNET_TESTS)  # AMX's plain twin is of no use to anything else.
    gannet_cpu_isa(plain_matrices PORTABLE 4 -DGANNET_MATRICES)
    set_property(SOURCE cpu/isa.cpp APPEND PROPERTY COMPILE_DEFINITIONS GANNET_PLAIN_MATRICES)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # GCC's first scheduling pass hoists loads until the sums spill.
  set(arm_flags $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  if(NOT GANNET_ARM_BASE)
    set(GANNET_ARM_BASE -march=armv8.2-a)
  endif()
  gannet_cpu_isa(neon ARM 4 ${arm_flags})
  gannet_cpu_isa(dotprod ARM 4 ${arm_flags} ${GANNET_ARM_BASE}+dotprod)
  gannet_cpu_isa(i8mm ARM 4 ${arm_flags} ${GANNET_ARM_BASE}+dotprod+i8mm)
endif()
