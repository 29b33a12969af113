#pragma once

#include <ctime>
#include <optional>
#include <string>

#include "app/bench/measure.h"
#include "kernels/cpu/limits.h"

namespace gannet::app {

// One test, with the settings that it really ran with.
struct BenchResult {
  ModelInfo model;
  std::string model_type;  // "qwen3 4B Q4_K - Medium".
  DeviceInfo device;
  ComputeOptions compute;
  BenchTest test;
  std::time_t started = 0;
  Measurement measurement;
  std::optional<CpuLimits> limits;
};

}  // namespace gannet::app
