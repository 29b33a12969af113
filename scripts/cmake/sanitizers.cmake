# A target with the property UNSANITIZED keeps the ordinary build's flags, so ccache has its objects.
if(GANNET_SANITIZERS)
  set(flags -fsanitize=${GANNET_SANITIZERS} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS -Og -g1
            -Wno-error)
  add_compile_options("$<$<NOT:$<BOOL:$<TARGET_PROPERTY:UNSANITIZED>>>:${flags}>")
  add_link_options(-fsanitize=${GANNET_SANITIZERS})
endif()
if(GANNET_SANITIZERS MATCHES fuzzer)
  add_compile_definitions(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
endif()
