gannet_test(hub gannet_engine PkgConfig::crypto $<$<BOOL:${WIN32}>:mswsock>)
