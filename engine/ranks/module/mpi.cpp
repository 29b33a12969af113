#include <mpi.h>

#include <chrono>
#include <thread>

#include "engine/ranks/channel.h"

namespace gannet::ranks {
namespace {

// MPI's own waits spin, and a chat is mostly waiting. Sleeping for a small share of the time so far
// costs a step little, and an idle rank nothing.
template <typename Test>
void wait_until(Test test) {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  for (int done = 0; test(&done), done == 0;) {
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
    if (waited > 2ms)
      std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 128, 20ms));
  }
}

class MpiChannel : public Channel {
 public:
  MpiChannel() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void send(int to, std::span<const std::byte> message) override {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(message.data(), int(message.size()), MPI_BYTE, to, 0, MPI_COMM_WORLD, &request);
    wait_until([&](int* done) { MPI_Request_get_status(request, done, MPI_STATUS_IGNORE); });
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }

  void receive(int from, std::vector<std::byte>& message) override {
    MPI_Status status{};
    wait_until([&](int* done) { MPI_Iprobe(from, 0, MPI_COMM_WORLD, done, &status); });
    int bytes = 0;
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    message.resize(bytes);
    MPI_Recv(message.data(), bytes, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }

  void finish() override { MPI_Finalize(); }

 private:
  int rank_ = 0;
  int size_ = 0;
};

}  // namespace
}  // namespace gannet::ranks

gannet::ranks::Channel* gannet_mpi() {
  static gannet::ranks::MpiChannel channel;
  return &channel;
}
