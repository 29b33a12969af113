#include "engine/ranks/job.h"

#include <cstdlib>

#include "engine/ranks/message.h"
#include "kernels/platform/module.h"

namespace gannet::ranks {
namespace {

Channel* started = nullptr;

}  // namespace

bool has_other_ranks() {
  const char* size = std::getenv("OMPI_COMM_WORLD_SIZE");
  return size != nullptr && std::string_view(size) != "1";
}

Channel* job() {
  if (started != nullptr || !has_other_ranks()) return started;
  try {
    started = reinterpret_cast<decltype(&gannet_mpi)>(load_module("mpi"))();
  } catch (const Error& reason) {
    fail("MPI: {}", reason.what());
  }
  return started;
}

int own_rank() { return started != nullptr ? started->rank() : 0; }

void end_job() {
  if (started == nullptr) return;
  Message message;
  message.start(Request::Quit);
  for (int rank = 1; started->rank() == 0 && rank < started->size(); ++rank)
    message.send(*started, rank);
  started->finish();
}

}  // namespace gannet::ranks
