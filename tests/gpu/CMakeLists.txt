gannet_test(gpu gannet_test_devices)
