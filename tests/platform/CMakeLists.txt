gannet_test(platform gannet_kernels)
