gannet_test(sycl gannet_test_devices)
