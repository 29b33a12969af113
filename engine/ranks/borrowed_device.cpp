// Rank 0's side of message.h.
#include "engine/ranks/job.h"
#include "engine/ranks/message.h"

namespace gannet::ranks {
namespace {

constexpr size_t most_bytes = 64 << 20;  // In one write or read.

uintptr_t id(const void* stand_in) { return reinterpret_cast<uintptr_t>(stand_in); }

struct Link {
  template <typename... Parts>
  void tell(const Parts&... parts) {
    message.start(parts...);
    message.send(channel, rank);
  }
  template <typename... Parts>
  Message& ask(const Parts&... parts) {
    tell(parts...);
    message.receive(channel, rank);
    return message;
  }

  Channel& channel;
  int rank;
  Message message;
};

template <typename Base>
class StandIn : public Base {
 public:
  template <typename... Arguments>
  explicit StandIn(Link& link, const Arguments&... arguments) : Base(arguments...), link_(link) {}
  ~StandIn() override { link_.tell(Request::Drop, id(this)); }

 protected:
  Link& link_;
};

class BorrowedPlan : public StandIn<Plan> {
 public:
  using StandIn::StandIn;

  // A step that has reached another rank is finished there.
  bool run(const Step& step) override {
    link_.tell(Request::Run, id(this), step);
    return true;
  }

  std::vector<KernelTime> profile(const Step& step) override {
    Message& answer = link_.ask(Request::Profile, id(this), step);
    std::vector<KernelTime> times(answer.take<size_t>());
    for (KernelTime& time : times)
      time = {answer.take<size_t>(), answer.take_text(), answer.take<double>()};
    return times;
  }
};

class BorrowedDevice : public Device {
 public:
  BorrowedDevice(Channel& channel, int rank, const ModelInfo& model) : link_{channel, rank} {
    Message& answer = link_.ask(Request::Open, protocol, model.fingerprint(), model.file);
    info_ = {fmt::format("{}@{}", answer.take_text(), rank),
             answer.take_text(),
             answer.take_text(),
             answer.take_text(),
             answer.take<DeviceInfo::Kind>(),
             answer.take<size_t>(),
             answer.take<int>(),
             rank};
  }
  ~BorrowedDevice() override { link_.tell(Request::Close); }

  const DeviceInfo& info() const override { return info_; }

  std::unique_ptr<Buffer> allocate(size_t bytes, Reader reader) override {
    auto buffer = std::make_unique<StandIn<Buffer>>(link_, bytes);
    link_.tell(Request::Allocate, id(buffer.get()), bytes, reader);
    return buffer;
  }
  std::unique_ptr<Weight> upload(const HostMatrix& matrix, Use use) override {
    auto weight = std::make_unique<StandIn<Weight>>(link_, matrix);
    link_.tell(Request::Upload, id(weight.get()), matrix.number, use);
    return weight;
  }

  void write(Buffer& to, size_t byte_offset, std::span<const std::byte> from) override {
    for (size_t done = 0; done < from.size(); done += most_bytes) {
      link_.tell(Request::Write, id(&to), byte_offset + done,
                 from.subspan(done, std::min(most_bytes, from.size() - done)));
    }
  }
  void read(const Buffer& from, size_t byte_offset, std::span<std::byte> to) override {
    for (size_t done = 0; done < to.size(); done += most_bytes) {
      const size_t bytes = std::min(most_bytes, to.size() - done);
      std::ranges::copy(
          link_.ask(Request::Read, id(&from), byte_offset + done, bytes, 0).take_bytes(),
          &to[done]);
    }
  }
  // Between two other ranks, rank 0 neither carries the bytes nor waits for them.
  void pass(const Buffer& from, Device& other, Buffer& to, std::span<std::byte> through) override {
    auto* next = dynamic_cast<BorrowedDevice*>(&other);
    if (next == nullptr || through.size() > most_bytes)
      return Device::pass(from, other, to, through);
    link_.tell(Request::Read, id(&from), size_t{0}, through.size(), next->link_.rank);
    next->link_.tell(Request::Receive, id(&to), link_.rank);
  }
  void copy(const Buffer& from, size_t from_offset, Buffer& to, size_t to_offset,
            size_t bytes) override {
    link_.tell(Request::Copy, id(&from), from_offset, bytes, id(&to), to_offset);
  }
  void clear(Buffer& buffer, size_t byte_offset, size_t bytes) override {
    link_.tell(Request::Clear, id(&buffer), byte_offset, bytes);
  }

  size_t upload_bytes(const HostMatrix& matrix, Use use) const override {
    return link_.ask(Request::UploadBytes, matrix.number, use).take<size_t>();
  }
  bool supports(const Command& command) const override {
    return link_.ask(Request::Supports, command).take<bool>();
  }

  std::unique_ptr<Plan> compile(std::span<const Command> commands,
                                const StepLimits& limits) override {
    auto plan = std::make_unique<BorrowedPlan>(link_);
    link_.message.start(Request::Compile, id(plan.get()), limits, commands.size());
    for (const Command& command : commands) link_.message.put(command);
    link_.message.send(link_.channel, link_.rank);
    return plan;
  }

 private:
  mutable Link link_;
  DeviceInfo info_;
};

}  // namespace

std::unique_ptr<Device> borrow_device(Channel& channel, int rank, const ModelInfo& model) {
  return std::make_unique<BorrowedDevice>(channel, rank, model);
}

}  // namespace gannet::ranks
