gannet_test(reference gannet_kernels)
