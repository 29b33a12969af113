#pragma once

#include <cstddef>
#include <string>

namespace gannet::gpu {

// What OpenCL's and SYCL's drivers both say of a device.
struct Report {
  std::string name;
  bool is_software = false;
  bool shares_host_memory = false;
  int compute_units = 0;
  int max_threads = 0;
  int shared_bytes = 0;
  size_t memory_bytes = 0;
  size_t largest_buffer = 0;
  std::string driver;  // With its version.
};

}  // namespace gannet::gpu
