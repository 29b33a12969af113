// All that gannet asks of MPI. module/mpi.cpp implements it, in a library of its own. A fault of
// MPI's ends the whole job.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace gannet::ranks {

// Messages between two ranks arrive in the order in which they were sent.
class Channel {
 public:
  virtual ~Channel() = default;
  virtual int rank() const = 0;
  virtual int size() const = 0;
  virtual void send(int to, std::span<const std::byte> message) = 0;  // Under 2 GiB.
  virtual void receive(int from, std::vector<std::byte>& message) = 0;
  virtual void finish() = 0;  // A rank that exits without this ends the job.
};

}  // namespace gannet::ranks

extern "C" gannet::ranks::Channel* gannet_mpi();  // Starts MPI.
