gannet_layer(models USES gannet_engine)
