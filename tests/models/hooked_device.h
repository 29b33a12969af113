// Tiny models on the reference. Its sums do not depend on how tokens are batched or commands fused,
// so tests on it expect equal bits.
#pragma once

#include <functional>

#include "kernels/reference/reference_device.h"
#include "tests/support/loaded_model.h"

namespace gannet::test {

// A device, with hooks to watch it and to plant faults in it.
class HookedDevice : public Device {
 public:
  explicit HookedDevice(std::unique_ptr<Device> real = open_reference_device())
      : real_(std::move(real)) {}

  std::function<bool(const Command&)> accepts = [](const Command&) { return true; };
  std::function<void(std::vector<Command>&)> on_compile = [](std::vector<Command>&) {};
  std::function<bool(Plan&, const Step&)> on_run = [](Plan& plan, const Step& step) {
    return plan.run(step);
  };
  std::function<void()> on_allocate = [] {};

  const DeviceInfo& info() const override { return real_->info(); }
  std::unique_ptr<Buffer> allocate(size_t bytes, Reader reader) override {
    on_allocate();
    return real_->allocate(bytes, reader);
  }
  std::unique_ptr<Weight> upload(const HostMatrix& matrix, Use use) override {
    return real_->upload(matrix, use);
  }
  void write(Buffer& to, size_t at, std::span<const std::byte> from) override {
    real_->write(to, at, from);
  }
  void read(const Buffer& from, size_t at, std::span<std::byte> to) override {
    real_->read(from, at, to);
  }
  void copy(const Buffer& from, size_t from_offset, Buffer& to, size_t to_offset,
            size_t bytes) override {
    real_->copy(from, from_offset, to, to_offset, bytes);
  }
  void clear(Buffer& buffer, size_t at, size_t bytes) override { real_->clear(buffer, at, bytes); }
  bool supports(const Command& command) const override { return accepts(command); }
  std::unique_ptr<Plan> compile(std::span<const Command> commands,
                                const StepLimits& limits) override {
    std::vector<Command> own(commands.begin(), commands.end());
    on_compile(own);
    return std::make_unique<HookedPlan>(*this, real_->compile(own, limits));
  }

 private:
  struct HookedPlan : Plan {
    HookedPlan(HookedDevice& owner, std::unique_ptr<Plan> inner)
        : device(owner), plan(std::move(inner)) {}
    bool run(const Step& step) override { return device.on_run(*plan, step); }
    std::vector<KernelTime> profile(const Step& step) override { return plan->profile(step); }

    HookedDevice& device;
    std::unique_ptr<Plan> plan;
  };

  std::unique_ptr<Device> real_;
};

struct Tiny {
  explicit Tiny(const std::string& architecture) : file({.architecture = architecture}) {}

  std::vector<float> cold(int length) { return logits_of(*model, first(length)); }
  std::span<const Token> first(int count) const { return std::span(tokens).first(count); }
  std::vector<Command> plan(int count, int outputs, const SessionOptions& options = {}) {
    std::vector<Command> commands;
    device.on_compile = [&](std::vector<Command>& made) { commands = made; };
    Session(*model, options).evaluate(first(count), outputs);
    device.on_compile = [](std::vector<Command>&) {};
    return commands;
  }
  std::string error(const std::function<void()>& action) const {
    const std::string message = error_of(action), prefix = file.file().name() + ": ";
    return message.starts_with(prefix) ? message.substr(prefix.size()) : "unnamed: " + message;
  }

  HookedDevice device;
  ModelFile file;
  std::unique_ptr<Model> model = file.load(device);
  std::vector<Token> tokens = some_tokens(300);
};

}  // namespace gannet::test
