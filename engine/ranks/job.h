// The processes that mpirun started. Rank 0 runs the model, and each of the others lends it a
// device.
#pragma once

#include <memory>

#include "engine/graph/blueprint.h"
#include "engine/ranks/channel.h"

namespace gannet::ranks {

bool has_other_ranks();
// Null unless it has. The first call starts MPI.
Channel* job();
int own_rank();  // 0 until then.
// Rank 0 dismisses the others. Another rank calls this when it has no more to do, but not after a
// fault, which is to end the job.
void end_job();

// For rank 0. That rank must call lend_device() with the same model.
std::unique_ptr<Device> borrow_device(Channel& channel, int rank, const ModelInfo& model);
// Does as rank 0 asks until it gives the device back. Returns false if dismissed instead.
bool lend_device(Channel& channel, Device& device, const Blueprint& model);

}  // namespace gannet::ranks
