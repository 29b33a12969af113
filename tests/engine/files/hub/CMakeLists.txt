gannet_test(hub gannet_engine PkgConfig::crypto)
