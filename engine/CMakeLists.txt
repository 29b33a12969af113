gannet_layer(engine USES gannet_kernels nlohmann_json::nlohmann_json)
target_link_libraries(gannet_engine PRIVATE PkgConfig::crypto PkgConfig::curl PkgConfig::pcre2 PkgConfig::utf8proc)
