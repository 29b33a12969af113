gannet_test(gguf gannet_engine)
