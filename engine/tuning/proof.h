// A GPU runs a model only once it has given the reference's answers with that model's kernels.
#pragma once

#include "engine/tuning/findings.h"
#include "kernels/devices.h"

namespace gannet {

using DeviceOpener =
    std::function<std::unique_ptr<Device>(const std::string& name, const DeviceOptions&)>;

struct DeviceRequest {
  Subject subject;
  DeviceOptions options;
  std::function<void(const std::string&)> tell_user = [](const std::string&) {};
  DeviceOpener open = open_device;

  // The same device, without those features too.
  std::unique_ptr<Device> reopen(const DeviceInfo& gpu,
                                 const std::vector<std::string>& features_off) const;
};

// Finds the fewest features that the GPU must do without, and leaves `gpu` opened so. What the
// driver throws counts as a wrong answer, but is thrown on if nothing helps.
Findings prove(const DeviceRequest& request, std::unique_ptr<Device>& gpu);

// As open_device(), but a GPU is first proven, if that is not remembered, and then tuned as it was.
// One that is wrong gives way to the next device, as does an integrated one that was not named and
// is slower than the CPU. If it `may_replace` none, a wrong one is an error.
std::unique_ptr<Device> open_proven_device(std::string name, DeviceRequest request,
                                           bool may_replace = true);

}  // namespace gannet
