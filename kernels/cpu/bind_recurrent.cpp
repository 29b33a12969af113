// CausalConv and GatedDelta. A task is some channels or one head, through every token of a segment.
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
    job_.ring = {floats_of(convolution->state), size_t(channels)};
    job_.ring_rows = convolution->ring_rows();
    job_.length = length;
  }

  ConvolutionJob job(const Segment& segment, int first_row) const {
    ConvolutionJob job = job_;
    for (Rows* rows : {&job.input, &job.input_gate, &job.output_gate})
      *rows = rows->from(first_row, 0);
    job.ring = job.ring.from(segment.state * job.ring_rows, 0);
    job.position = segment.position;
    job.tokens = segment.rows;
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
                                      .activation = command.activation});
  const int channels = command.input.width;
  const Rows output = resolve(command.output);
  plan.add_segment_pass(
      "convolve", [=, &machine](const Step& step, const Segment& segment, int first_row) {
        const ConvolutionJob job = convolution.job(segment, first_row);
        machine.pool.for_each(divide_up(channels, task_channels), step.cancel, [&](int task, int) {
          const int first = task * task_channels;
          machine.kernels.convolve(job, first, std::min(task_channels, channels - first),
                                   output.from(first_row, first));
        });
      });
}

void bind(CpuPlan& plan, const GatedDelta& command) {
  Machine& machine = plan.machine();
  const int tokens = plan.most_segment_rows();
  const BoundConvolution convolution(
      command.convolution, machine.kernels.lanes,
      {.input = resolve(command.qkv), .activation = Activation::Silu});
  const DeltaJob unplaced{.alpha = resolve(command.alpha),
                          .beta = resolve(command.beta),
                          .gate = resolve(command.gate),
                          .output = resolve(command.output),
                          .decay = floats_of(command.decay.buffer),
                          .alpha_bias = floats_of(command.alpha_bias.buffer),
                          .norm = resolve(command.norm),
                          .key_heads = command.key_heads,
                          .values_a_key = command.values_a_key(),
                          .head_size = command.head_size,
                          .epsilon = command.epsilon};
  machine.shared.reserve(sizeof(float) * tokens * command.qkv.width);
  machine.reserve_own(sizeof(float) * (DeltaJob::most_band_floats + 2 * tokens));
  plan.add_segment_pass("delta", [=, &machine](const Step& step, const Segment& segment,
                                               int first_row) {
    DeltaJob job = unplaced;
    job.qkv = convolution.job(segment, first_row);
    for (Rows* rows : {&job.alpha, &job.beta, &job.gate, &job.output})
      *rows = rows->from(first_row, 0);
    job.matrices = floats_of(command.state) + size_t(segment.state) * command.state_floats();
    job.log = {job.matrices + command.matrix_floats(), size_t(command.log_entry_floats())};
    job.drafts = segment.drafts;
    job.replay = segment.replay;
    job.heads = machine.shared.floats();
    machine.pool.for_each(2 * job.key_heads + command.value_heads, step.cancel,
                          [&](int head, int) { machine.kernels.prepare_delta_head(job, head); });
    machine.pool.for_each(command.value_heads, step.cancel, [&](int head, int thread) {
      machine.kernels.run_delta_head(job, head, machine.own[thread].floats());
    });
  });
}

}  // namespace gannet::cpu
