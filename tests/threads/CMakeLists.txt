gannet_test(threads gannet_kernels)
