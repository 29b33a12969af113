// Chooses a placement and a context that the devices' memory holds.
#pragma once

#include <optional>

#include "engine/placement/placement.h"
#include "engine/state/pool.h"

namespace gannet {

struct FitOptions {
  std::vector<double> shares;        // Of the layers, for each chosen device; empty to choose.
  std::optional<int> gpu_layers;     // On the chosen devices: the output, then from the last back.
  std::optional<int> expert_layers;  // Those whose experts are on the CPU, from the first on.
  std::optional<size_t> cap;         // The most bytes that each chosen device may hold.
  bool heeds_memory = true;
  int sequences = 1;  // The most that are wanted at once.

  bool operator==(const FitOptions&) const = default;
};

struct DeviceChoice {
  std::vector<Device*> devices;  // The chosen ones, and then the CPU if it is not one of them.
  int chosen = 0;
  int cpu = 0;
};

struct Fit {
  Placement placement;
  int context = 0;            // That which was asked for, or as much as there is room for.
  std::vector<size_t> bytes;  // On each device when that is full.
  size_t spare_bytes = 0;     // On the output's device, beyond those.
  bool has_head = false;
  int sequences = 1;  // As many of those as there is room for,
  Room room;          // and what they may hold together.
};

// Prefers, in this order: all on the chosen devices; the fewest layers' experts on the CPU; the
// fewest layers there. Throws what is needed and what would help, if nothing fits. A draft head
// moves no layer, as that would change the model's bits: it is left out unless there is room beside
// them. More sequences than one move none either: they take up to half of what is left.
Fit fit(const Blueprint& model, const DeviceChoice& choice, const SessionOptions& session,
        const FitOptions& options);

}  // namespace gannet
