// The other ranks' side of message.h.
#include <unordered_map>

#include "engine/ranks/job.h"
#include "engine/ranks/message.h"
#include "kernels/operands.h"

namespace gannet::ranks {
namespace {

class Lender {
 public:
  Lender(Channel& channel, Device& device, const Blueprint& model)
      : channel_(channel), device_(device), model_(model) {}

  bool serve() {
    while (true) {
      in_.receive(channel_, 0);
      const auto request = in_.take<Request>();
      if (request == Request::Close || request == Request::Quit) return request == Request::Close;
      obey(request);
    }
  }

 private:
  template <typename T>
  using Owned = std::unordered_map<uintptr_t, std::unique_ptr<T>>;

  void obey(Request request) {
    using enum Request;
    if (request == Open) return open();
    if (request == Supports) return answer(0, device_.supports(take_command()));
    if (request == UploadBytes) {
      const HostMatrix& matrix = take_matrix().matrix;
      return answer(0, device_.upload_bytes(matrix, in_.take<Device::Use>()));
    }
    const auto id = in_.take<uintptr_t>();
    if (request == Allocate) {
      const auto bytes = in_.take<size_t>();
      buffers_[id] = device_.allocate(bytes, in_.take<Device::Reader>());
    } else if (request == Upload) {
      const StoredMatrix& stored = take_matrix();
      weights_[id] = stored.upload(device_, in_.take<Device::Use>());
    } else if (request == Compile) {
      const auto limits = in_.take<StepLimits>();
      std::vector<Command> commands(in_.take<size_t>());
      for (Command& command : commands) command = take_command();
      plans_[id] = device_.compile(commands, limits);
    } else if (request == Drop) {
      buffers_.erase(id);
      weights_.erase(id);
      plans_.erase(id);
    } else if (request == Run || request == Profile) {
      run(*plans_.at(id), request == Profile);
    } else {
      transfer(request, *buffers_.at(id));
    }
  }

  void open() {
    if (in_.take<uint64_t>() != protocol) fail("rank 0 is another version of gannet");
    if (in_.take<uint64_t>() != fingerprint_) {
      fail("{} is not the model that rank 0 has as {}", model_.info.file, in_.take_text());
    }
    const DeviceInfo& own = device_.info();
    answer(0, own.name, own.backend, own.description, own.features, own.kind,
           device_.usable_bytes(), own.threads);
  }

  void run(Plan& plan, bool profiles) {
    model_.info.check_file();
    const ReceivedStep received(in_);
    if (!profiles) return void(plan.run(received.step()));
    const std::vector<KernelTime> times = plan.profile(received.step());
    out_.start(times.size());
    for (const auto& [command, kernel, seconds] : times) {
      out_.put(command);
      out_.put(kernel);
      out_.put(seconds);
    }
    out_.send(channel_, 0);
  }

  void transfer(Request request, Buffer& buffer) {
    if (request == Request::Receive) {
      in_.receive(channel_, in_.take<int>());
      return device_.write(buffer, 0, in_.take_bytes());
    }
    const auto offset = in_.take<size_t>();
    if (request == Request::Write) return device_.write(buffer, offset, in_.take_bytes());
    const auto bytes = in_.take<size_t>();
    if (request == Request::Clear) return device_.clear(buffer, offset, bytes);
    if (request == Request::Copy) {
      Buffer& to = *buffers_.at(in_.take<uintptr_t>());
      return device_.copy(buffer, offset, to, in_.take<size_t>(), bytes);
    }
    read_.resize(bytes);
    device_.read(buffer, offset, read_);
    answer(in_.take<int>(), std::span(read_));
  }

  template <typename... Parts>
  void answer(int to, const Parts&... parts) {
    out_.start(parts...);
    out_.send(channel_, to);
  }

  const StoredMatrix& take_matrix() { return model_.matrices.at(in_.take<size_t>())->stored; }

  Command take_command() {
    const auto translate = [&](Buffer*& buffer) {
      if (buffer == nullptr) return;
      const auto found = buffers_.find(reinterpret_cast<uintptr_t>(buffer));
      buffer = found != buffers_.end() ? found->second.get() : &placeholder_;
    };
    Command command = in_.take_command();
    const Operands all = operands(command);
    for (View* view : all.views()) translate(view->buffer);
    for (Vector* vector : all.vectors) translate(vector->buffer);
    for (Buffer** state : all.states) translate(*state);
    for (const Weight** weight : all.weights)
      *weight = weights_.at(reinterpret_cast<uintptr_t>(*weight)).get();
    if (all.cache != nullptr) {
      translate(all.cache->keys);
      translate(all.cache->values);
    }
    return command;
  }

  Channel& channel_;
  Device& device_;
  const Blueprint& model_;
  const uint64_t fingerprint_ = model_.info.fingerprint();  // While rank 0 makes its own.
  Message in_;
  Message out_;
  std::vector<std::byte> read_;
  Buffer placeholder_{0};
  Owned<Buffer> buffers_;
  Owned<Weight> weights_;
  Owned<Plan> plans_;
};

}  // namespace

bool lend_device(Channel& channel, Device& device, const Blueprint& model) {
  return Lender(channel, device, model).serve();
}

}  // namespace gannet::ranks
