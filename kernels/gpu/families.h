// How CUDA, OpenCL and SYCL use a device, by its family and the features that it offers.
#pragma once

#include <string_view>
#include <vector>

#include "kernels/device.h"
#include "kernels/gpu/hardware.h"
#include "kernels/gpu/report.h"

namespace gannet::gpu {

struct Family {
  std::string_view name;
  int width;  // Of a subgroup.
  int max_threads;
  int subgroup_rows;
  int row_lanes;
  int units_a_core;  // Intel counts execution units, which share a core's local memory.
};

bool is_family(std::string_view name);
const Family& find_family(std::string_view backend, std::string_view name);

// With no optional feature.
Hardware plain_hardware(const Report& report, const Family& family);

DeviceInfo describe(const Report& report, std::string backend, std::string features);

// Keeps the list of the features in use.
class FeatureChoice {
 public:
  FeatureChoice(const Family& family, const std::vector<std::string>& off)
      : off_(off), text_(family.name) {}

  bool operator()(std::string_view feature, bool is_offered);  // Whether it is to be used.
  const std::string& text() const { return text_; }

 private:
  const std::vector<std::string>& off_;
  std::string text_;
};

}  // namespace gannet::gpu
