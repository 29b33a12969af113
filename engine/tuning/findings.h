#pragma once

#include "engine/tuning/specimen.h"
#include "kernels/tuning.h"

namespace gannet {

// What is known of one GPU and driver with one subject. It is kept in the user's cache.
struct Findings {
  bool is_right = true;                   // Without these features,
  std::vector<std::string> features_off;  // which are wrong or slow.
  std::string wrong_command;              // That it gets wrong with all its features, if any.
  std::optional<bool> beats_cpu;          // Measured only for an integrated GPU.
  Tuning tuning;

  // `gpu` is as it first opens, before any of this is applied.
  static std::optional<Findings> recall(const DeviceInfo& gpu, const Subject& subject);
  void remember(const DeviceInfo& gpu, const Subject& subject) const;
};

}  // namespace gannet
