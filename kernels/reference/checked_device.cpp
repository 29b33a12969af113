#include "kernels/reference/checked_device.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/operands.h"
#include "kernels/reference/definitions.h"
#include "kernels/reference/reference_device.h"

namespace gannet {
namespace {

// Each buffer and weight is a pair: one on the tested device, and its mirror on the reference.
enum Side { Tested, Mirror };

struct BufferPair : Buffer {
  using Buffer::Buffer;
  std::unique_ptr<Buffer> sides[2];
};

struct WeightPair : Weight {
  using Weight::Weight;
  std::unique_ptr<Weight> sides[2];
};

Buffer& side_of(const Buffer& pair, Side side) {
  return *static_cast<const BufferPair&>(pair).sides[side];
}

// Leaves alone the buffers that are not pairs: a planner's placeholders.
Command side_of(Command command, Side side) {
  const auto redirect = [&](Buffer*& buffer) {
    if (dynamic_cast<BufferPair*>(buffer) != nullptr) buffer = &side_of(*buffer, side);
  };
  const Operands all = operands(command);
  for (View* view : all.views()) redirect(view->buffer);
  for (Vector* vector : all.vectors) redirect(vector->buffer);
  for (Buffer** state : all.states) redirect(*state);
  for (const Weight** weight : all.weights) {
    *weight = static_cast<const WeightPair*>(*weight)->sides[side].get();
  }
  if (all.cache != nullptr) {
    redirect(all.cache->keys);
    redirect(all.cache->values);
  }
  return command;
}

// The mirror's floats from the view's first to its last.
std::span<float> mirrored(const View& view) {
  return reference::HostBuffer::floats(&side_of(*view.buffer, Mirror))
      .subspan(view.offset, size_t(view.rows - 1) * view.stride + view.width);
}

std::vector<float> mirrored_rows(const View& view) {
  std::vector<float> rows;
  for (int t = 0; t < view.rows; ++t) {
    const auto row = mirrored(view).subspan(size_t(t) * view.stride, view.width);
    rows.insert(rows.end(), row.begin(), row.end());
  }
  return rows;
}

// Those that reference::Rounding affects. Each gives the same answer if it is run again.
bool rounds_its_input(const Command& command) {
  return std::holds_alternative<Linear>(command) || std::holds_alternative<GatedLinear>(command) ||
         std::holds_alternative<ExpertLinear>(command) || std::holds_alternative<Route>(command) ||
         std::holds_alternative<Attention>(command);
}

// Makes `expected` the nearest answer that rounding gives, and returns the limit of the error.
double allow_for_rounding(const Command& command, const Step& step, const View& output,
                          std::span<const float> actual, std::vector<float>& expected) {
  const auto answer = [&](const reference::Rounding& rounding) {
    reference::run(side_of(command, Mirror), step, rounding);
    return mirrored_rows(output);
  };
  double limit = error_limit(command), error = relative_error(actual, expected);
  if (!rounds_its_input(command) || std::isinf(error)) return limit;

  reference::Rounding nearest;
  using enum reference::Rounding::Bytes;
  for (const auto bytes : {ByRun, AsPrompt}) {
    if (error <= limit || !is_quantized(command)) break;
    std::vector<float> rounded = answer({bytes});
    if (relative_error(actual, rounded) >= error) continue;
    nearest.bytes = bytes;
    expected = std::move(rounded);
    error = relative_error(actual, expected);
  }
  // A few values move by very different amounts from one trial to the next, and so need more
  // trials.
  const uint32_t trials = output.width < 32 ? 32 : 8;
  for (nearest.seed = 1; nearest.seed <= trials && error > limit; ++nearest.seed) {
    limit = std::max(limit, 2 * relative_error(answer(nearest), expected));
  }
  return limit;
}

std::vector<Command> tested_sides(std::span<const Command> commands) {
  std::vector<Command> sides;
  for (const Command& command : commands) sides.push_back(side_of(command, Tested));
  return sides;
}

struct Judge {
  std::function<void(const Comparison&)> report;
  bool allow_rounding;
};

class CheckedPlan : public Plan {
 public:
  CheckedPlan(Device& tested, const Judge& judge, std::span<const Command> commands,
              const StepLimits& limits)
      : tested_(tested), judge_(judge), commands_(commands.begin(), commands.end()) {
    plan_ = tested.compile(tested_sides(commands), limits);
  }

  bool run(const Step& step) override {
    if (!plan_->run(step)) return false;
    compare(step);
    return true;
  }

  std::vector<KernelTime> profile(const Step& step) override {
    std::vector<KernelTime> times = plan_->profile(step);
    compare(step);
    return times;
  }

 private:
  void fetch(const View& view) {
    tested_.read(side_of(*view.buffer, Tested), view.offset * sizeof(float),
                 std::as_writable_bytes(mirrored(view)));
  }

  void compare(const Step& step) {
    const int position = step.segments.empty() ? 0 : step.segments.front().position;
    for (size_t index = 0; index < commands_.size(); ++index) {
      const Command& command = commands_[index];
      const std::vector<View> results = outputs(command);
      std::vector<std::vector<float>> actual;
      for (const View& view : results) {
        fetch(view);
        actual.push_back(mirrored_rows(view));
      }
      for (const View& view : inputs(command)) fetch(view);
      reference::run(side_of(command, Mirror), step);
      std::vector<std::vector<float>> expected(results.size());
      std::ranges::transform(results, expected.begin(), mirrored_rows);
      for (size_t i = 0; i < results.size(); ++i) {
        const double limit = judge_.allow_rounding ? allow_for_rounding(command, step, results[i],
                                                                        actual[i], expected[i])
                                                   : error_limit(command);
        judge_.report({command, index, position, results[i].width, actual[i], expected[i], limit});
      }
    }
  }

  Device& tested_;
  const Judge& judge_;
  std::vector<Command> commands_;
  std::unique_ptr<Plan> plan_;
};

class CheckedDevice : public Device {
 public:
  CheckedDevice(Device& tested, Judge judge)
      : devices_{&tested, reference_.get()}, judge_(std::move(judge)) {}

  const DeviceInfo& info() const override { return devices_[Tested]->info(); }

  std::unique_ptr<Buffer> allocate(size_t bytes, Reader reader) override {
    auto pair = std::make_unique<BufferPair>(bytes);
    for (const Side side : both) pair->sides[side] = devices_[side]->allocate(bytes, reader);
    return pair;
  }
  std::unique_ptr<Weight> upload(const HostMatrix& matrix, Use use) override {
    auto pair = std::make_unique<WeightPair>(matrix);
    for (const Side side : both) pair->sides[side] = devices_[side]->upload(matrix, use);
    return pair;
  }
  void write(Buffer& to, size_t byte_offset, std::span<const std::byte> from) override {
    for (const Side side : both) devices_[side]->write(side_of(to, side), byte_offset, from);
  }
  void read(const Buffer& from, size_t byte_offset, std::span<std::byte> to) override {
    devices_[Tested]->read(side_of(from, Tested), byte_offset, to);
  }
  void copy(const Buffer& from, size_t from_offset, Buffer& to, size_t to_offset,
            size_t bytes) override {
    for (const Side side : both) {
      devices_[side]->copy(side_of(from, side), from_offset, side_of(to, side), to_offset, bytes);
    }
  }
  void clear(Buffer& buffer, size_t byte_offset, size_t bytes) override {
    for (const Side side : both) devices_[side]->clear(side_of(buffer, side), byte_offset, bytes);
  }

  bool supports(const Command& command) const override {
    return devices_[Tested]->supports(side_of(command, Tested));
  }
  void foresee(std::span<const Command> commands, const StepLimits& limits) override {
    devices_[Tested]->foresee(tested_sides(commands), limits);
  }
  std::unique_ptr<Plan> compile(std::span<const Command> commands,
                                const StepLimits& limits) override {
    return std::make_unique<CheckedPlan>(*devices_[Tested], judge_, commands, limits);
  }

 private:
  static constexpr Side both[] = {Tested, Mirror};

  std::unique_ptr<Device> reference_ = open_reference_device();
  Device* devices_[2];
  Judge judge_;
};

}  // namespace

void RelativeError::add(std::span<const float> actual, std::span<const float> expected) {
  for (size_t i = 0; i < expected.size(); ++i) {
    difference_ += std::pow(double(actual[i]) - expected[i], 2);
    size_ += std::pow(double(expected[i]), 2);
  }
}

double RelativeError::value() const {
  const double error = difference_ == 0 ? 0 : std::sqrt(difference_ / size_);
  return std::isnan(error) ? std::numeric_limits<double>::infinity() : error;
}

double relative_error(std::span<const float> actual, std::span<const float> expected) {
  RelativeError error;
  error.add(actual, expected);
  return error.value();
}

double error_limit(const Command& command) { return is_quantized(command) ? 2e-2 : 3e-3; }

std::unique_ptr<Device> open_checked_device(Device& tested,
                                            std::function<void(const Comparison&)> judge,
                                            bool allow_rounding) {
  return std::make_unique<CheckedDevice>(tested, Judge{std::move(judge), allow_rounding});
}

}  // namespace gannet
