// CausalConv and GatedDelta. A task is some channels or one head, through every token of the step.
#include <algorithm>

#include "kernels/base/arithmetic.h"
#include "kernels/cpu/plan.h"

namespace gannet::cpu {
namespace {

constexpr int task_channels = 128;

// A convolution with its taps in the kernels' order.
class BoundConvolution {
 public:
  BoundConvolution(const std::optional<Convolution>& convolution, int lanes, ConvolutionJob job)
      : job_(job) {
    if (!convolution) return;
    const int length = convolution->length;
    const int channels = convolution->taps.size() / length;
    const float* taps = floats_of(convolution->taps.buffer);
    std::vector<float>& arranged = static_cast<CpuBuffer*>(convolution->taps.buffer)->arranged;
    arranged.resize(convolution->taps.size());
    float* next = arranged.data();
    for (int first = 0; first < channels; first += lanes) {
      for (int tap = 0; tap < length; ++tap) {
        for (int channel = first; channel < std::min(first + lanes, channels); ++channel) {
          *next++ = taps[channel * length + tap];
        }
      }
    }
    job_.taps = arranged.data();
    job_.state = floats_of(convolution->state);
    job_.length = length;
  }

  ConvolutionJob job(const Step& step) const {
    ConvolutionJob job = job_;
    job.position = step.position;
    return job;
  }

 private:
  ConvolutionJob job_;
};

}  // namespace

void bind(CpuPlan& plan, const CausalConv& command) {
  Machine& machine = plan.machine();
  const BoundConvolution convolution(command.convolution, machine.kernels.lanes,
                                     {.input = resolve(command.input),
                                      .input_gate = resolve(command.input_gate),
                                      .output_gate = resolve(command.output_gate),
                                      .activation = command.activation,
                                      .tokens = command.input.rows});
  const int channels = command.input.width;
  const Rows output = resolve(command.output);
  plan.add_pass("convolve", [=, &machine](const Step& step) {
    const ConvolutionJob job = convolution.job(step);
    machine.pool.for_each(divide_up(channels, task_channels), step.cancel, [&](int task, int) {
      const int first = task * task_channels;
      machine.kernels.convolve(job, first, std::min(task_channels, channels - first),
                               output.from(0, first));
    });
  });
}

void bind(CpuPlan& plan, const GatedDelta& command) {
  Machine& machine = plan.machine();
  const int tokens = command.qkv.rows;
  const BoundConvolution convolution(
      command.convolution, machine.kernels.lanes,
      {.input = resolve(command.qkv), .activation = Activation::Silu, .tokens = tokens});
  const DeltaJob unplaced{.alpha = resolve(command.alpha),
                          .beta = resolve(command.beta),
                          .gate = resolve(command.gate),
                          .output = resolve(command.output),
                          .decay = floats_of(command.decay.buffer),
                          .alpha_bias = floats_of(command.alpha_bias.buffer),
                          .state = floats_of(command.state),
                          .norm = resolve(command.norm),
                          .key_heads = command.key_heads,
                          .head_size = command.head_size,
                          .epsilon = command.epsilon};
  machine.shared.reserve(sizeof(float) * tokens * command.qkv.width);
  machine.reserve_own(sizeof(float) * 2 * tokens);
  plan.add_pass("delta", [=, &machine, value_heads = command.value_heads](const Step& step) {
    DeltaJob job = unplaced;
    job.qkv = convolution.job(step);
    job.heads = machine.shared.floats();
    machine.pool.for_each(2 * job.key_heads + value_heads, step.cancel,
                          [&](int head, int) { machine.kernels.prepare_delta_head(job, head); });
    machine.pool.for_each(value_heads, step.cancel, [&](int head, int thread) {
      machine.kernels.run_delta_head(job, head, machine.own[thread].floats());
    });
  });
}

}  // namespace gannet::cpu
