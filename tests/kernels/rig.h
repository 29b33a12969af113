#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "kernels/reference/checked_device.h"
#include "tests/support/devices.h"
#include "tests/support/random.h"

namespace gannet::test {

// Runs commands on a device with random inputs. It expects the reference's outputs, unchanged
// inputs, and no write outside a view. All that surrounds a view is NaN, as outputs are at first.
class Rig {
 public:
  using Commands = std::vector<Command>;
  using Fill = std::function<float(int token, int column)>;
  using Make = std::function<Commands()>;

  struct Operand {
    std::unique_ptr<Buffer> buffer;
    View view;
    Fill fill;  // Empty for an output.
    std::vector<float> before;
  };
  struct Prepared {
    int tokens = 0;
    Commands commands;
    std::vector<Operand> operands;
    std::unique_ptr<Plan> plan;
  };

  explicit Rig(Device& tested);

  bool strided = false;         // Views have offsets, and gaps between their rows.
  bool fused = false;           // A device may refuse the commands, which marks the test skipped.
  bool profiled = false;        // Steps go through Plan::profile.
  std::optional<double> limit;  // In place of error_limit().
  int position = 0;             // Of run()'s next step,
  std::vector<int32_t> pages, window_pages;  // and its tables.
  Random random;

  const Weight* weight(Format format, int rows, int columns,
                       Device::Use use = Device::Use::Product);
  const Weight* stack(Format format, int rows, int columns, int count, bool scaled);
  Vector vector(const std::vector<float>& values);
  Vector vector(int size, float low, float high) { return vector(random.values(size, low, high)); }
  Norm norm(int size) { return {vector(size, 0.5f, 1.5f), 1e-5f}; }
  Rotation rotation(Rotation::Pairs pairs, int turned, float magnitude = 1);
  Convolution convolution(int channels, int length, int sequences = 1);
  // Without its views. If `is_fused`, it has a convolution and a norm.
  GatedDelta gated_delta(int key_heads, int value_heads, int size, bool is_fused,
                         int sequences = 1);
  Buffer* zeros(size_t bytes);
  Device& device() { return *device_; }

  // For use in `make`. Inputs get new values at each step.
  View input(int width, float amplitude = 1);
  View input(int width, Fill fill);
  View output(int width);

  // Runs a step of each size in turn, of one sequence. A size that comes again reuses its plan.
  void run(const std::vector<int>& steps, const Make& make);

  // The parts of run(). There is no plan if the device refuses a command.
  void prepare(Prepared& prepared, int tokens, const StepLimits& limits, const Make& make);
  void step(Prepared& prepared, std::span<const Segment> segments);
  std::span<const float> last_output() const { return last_output_; }  // Its rows, end to end.

 private:
  void refill(Operand& operand);
  void expect_no_stray_write(const Operand& operand);
  void judge(const Comparison& comparison);

  std::unique_ptr<Device> device_;
  std::vector<std::unique_ptr<Weight>> weights_;
  std::vector<std::unique_ptr<Buffer>> buffers_;
  Prepared* making_ = nullptr;
  int judged_ = 0;
  std::vector<float> last_output_;
};

// Calls test(a new rig, arguments...).
template <typename Test, typename... Arguments>
DeviceTest on_a_rig(const std::string& name, Test test, Arguments... arguments) {
  return {name, [=](Device& device) {
            Rig rig(device);
            test(rig, arguments...);
          }};
}

}  // namespace gannet::test
