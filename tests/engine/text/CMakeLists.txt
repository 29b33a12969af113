gannet_test(text gannet_engine)
