#pragma once

#include <ctime>
#include <optional>
#include <string>

#include "app/commands/bench/measure.h"
#include "kernels/cpu/limits.h"

namespace gannet::app {

// Where the model was.
struct BenchSplit {
  std::vector<std::string> devices;
  std::vector<double> layers;  // On each.
  int gpu_layers = 0;          // The output counts as one.
  int expert_layers = 0;       // On the CPU.
  int threads = 0;             // 0 if nothing is on the CPU.
};

// One test, with the settings that it really ran with.
struct BenchResult {
  ModelInfo model;
  std::string model_type;  // "qwen3 4B Q4_K - Medium".
  DeviceInfo device;       // The first.
  BenchSplit split;
  ComputeOptions compute;
  BenchTest test;
  std::time_t started = 0;
  Measurement measurement;
  std::optional<CpuLimits> limits;
};

}  // namespace gannet::app
