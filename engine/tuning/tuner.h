#pragma once

#include "engine/tuning/measures.h"
#include "engine/tuning/proof.h"
#include "kernels/tuning.h"

namespace gannet {

struct TuningResult {
  Findings findings;
  Speed before, after;
};

// Proves the GPU anew, and then tries it without each feature, and with each candidate of each
// field of a Tuning in turn. A change stays if it is faster by a twentieth, gives the same answers
// and keeps small steps exact. `progress` hears of each try.
TuningResult tune_gpu(const DeviceRequest& request, std::unique_ptr<Device> gpu,
                      const std::function<void(double share, const std::string& change)>& progress);

}  // namespace gannet
