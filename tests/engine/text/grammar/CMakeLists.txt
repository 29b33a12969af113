gannet_test(grammar gannet_engine)
