gannet_test(convert gannet_models)
