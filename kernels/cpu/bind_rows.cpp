// The commands that treat each token's row alone.
#include <algorithm>
#include <cmath>

#include "kernels/base/error.h"
#include "kernels/cpu/plan.h"
#include "kernels/cpu/weight.h"

namespace gannet::cpu {
namespace {

// Adds a pass that calls body(kernels, token, that token's row of `output`).
template <typename Body>
void add_row_pass(CpuPlan& plan, const char* kernel, const View& output, Body body) {
  plan.add_pass(kernel, [=, &machine = plan.machine(), rows = resolve(output)](const Step& step) {
    machine.pool.for_each(output.rows, step.cancel, [&](int token, int /*thread*/) {
      body(machine.kernels, token, rows[token]);
    });
  });
}

}  // namespace

void bind(CpuPlan& plan, const GetRows& command) {
  Machine& machine = plan.machine();
  const auto& table = static_cast<const CpuWeight&>(*command.table);
  machine.reserve_own(table.scratch_bytes());
  plan.add_pass("get_rows", [&machine, &table, output = command.output](const Step& step) {
    machine.pool.for_each(output.rows, step.cancel, [&](int token, int thread) {
      table.decode_row(step.tokens[token], machine.own[thread].bytes(), resolve(output)[token]);
    });
  });
}

void bind(CpuPlan& plan, const RmsNorm& command) {
  const Rows input = resolve(command.input);
  const NormWeights norm = resolve(command.norm);
  const int width = command.input.width;
  add_row_pass(plan, "rms_norm", command.output, [=](const Kernels& kernels, int token, float* to) {
    for (int i = 0; i < width; i += norm.size) kernels.normalize(input[token] + i, norm, to + i);
    if (command.residual) kernels.add(to, resolve(command.residual)[token], width, to);
    if (command.factor != 1) kernels.scale(to, command.factor, width, to);
  });
}

void bind(CpuPlan& plan, const Scale& command) {
  add_row_pass(plan, "scale", command.output, [=](const Kernels& kernels, int token, float* to) {
    const auto apply = command.saturates ? kernels.saturate : kernels.scale;
    apply(resolve(command.input)[token], command.factor, command.input.width, to);
  });
}

void bind(CpuPlan& plan, const Concat& command) {
  add_row_pass(plan, "concat", command.output, [=](const Kernels&, int token, float* to) {
    for (int part = 0; part < command.parts; ++part) {
      for (const View& side : {command.left, command.right}) {
        const int size = side.width / command.parts;
        to = std::copy_n(resolve(side).from(token, part * size).data, size, to);
      }
    }
  });
}

void bind(CpuPlan& plan, const Mix& command) {
  const int width = command.output.width;
  add_row_pass(plan, "mix", command.output, [=](const Kernels& kernels, int token, float* to) {
    std::fill_n(to, width, 0.0f);
    for (int slot = 0; slot < command.weights.width; ++slot) {
      kernels.add_scaled(resolve(command.input).from(token, slot * width).data,
                         resolve(command.weights)[token][slot], width, to);
    }
    if (command.residual) kernels.add(to, resolve(command.residual)[token], width, to);
  });
}

void bind(CpuPlan& plan, const Rope& command) {
  const Rows input = resolve(command.input);
  const Angles angles = plan.angles(command.rotation, command.input.rows);
  add_row_pass(plan, "rope", command.output, [=](const Kernels& kernels, int token, float* to) {
    std::copy_n(input[token], command.input.width, to);
    for (int i = 0; i < command.input.width; i += command.head_size) {
      kernels.rotate(angles, token, to + i);
    }
  });
}

void bind(CpuPlan& plan, const Temperature& command) {
  Machine& machine = plan.machine();
  plan.add_segment_pass(
      "temperature", [=, &machine](const Step& step, const Segment& segment, int first_row) {
        machine.pool.for_each(segment.rows, step.cancel, [&](int token, int /*thread*/) {
          const int periods = (segment.position + token) / command.period;
          machine.kernels.scale(resolve(command.input)[first_row + token],
                                1 + command.growth * std::log1p(float(periods)),
                                command.input.width, resolve(command.output)[first_row + token]);
        });
      });
}

void bind(CpuPlan& plan, const Hadamard& command) {
  const float* signs = floats_of(command.signs.buffer);
  const int size = command.block_size, length = command.signs.size();
  add_row_pass(plan, "hadamard", command.output, [=](const Kernels& kernels, int token, float* to) {
    kernels.scale(resolve(command.input)[token], 1 / std::sqrt(float(size)), command.input.width,
                  to);
    for (float* run = to; run < to + command.input.width; run += length) {
      if (!command.inverse) kernels.gate(signs, Activation::Identity, run, length, run);
      kernels.hadamard(run, length, size);
      if (command.inverse) kernels.gate(signs, Activation::Identity, run, length, run);
    }
  });
}

void bind(CpuPlan& plan, const Add& command) {
  add_row_pass(plan, "add", command.output, [=](const Kernels& kernels, int token, float* to) {
    kernels.add(resolve(command.left)[token], resolve(command.right)[token], command.left.width,
                to);
  });
}

void bind(CpuPlan& plan, const AddBias& command) {
  const float* bias = floats_of(command.bias.buffer);
  const int part = command.part_width();
  add_row_pass(plan, "add_bias", command.output, [=](const Kernels& kernels, int token, float* to) {
    for (int first = 0; first < command.input.width; first += part) {
      const int expert = command.experts ? int(resolve(command.experts)[token][first / part]) : 0;
      kernels.add(resolve(command.input)[token] + first, bias + expert * part, part, to + first);
    }
  });
}

void bind(CpuPlan& plan, const Gate& command) {
  const int width = command.input.width, run = command.run();
  add_row_pass(plan, "gate", command.output, [=](const Kernels& kernels, int token, float* to) {
    const float *gate = resolve(command.gate)[token], *input = resolve(command.input)[token];
    if (run > 1) {
      for (int i = 0; i < command.gate.width; ++i) std::fill_n(to + i * run, run, gate[i]);
      gate = to;
    }
    if (command.limit != 0) return kernels.limited_gate(gate, command.limit, input, width, to);
    kernels.gate(gate, command.activation, input, width, to);
  });
}

void bind(CpuPlan& /*plan*/, const Shortlist& /*command*/) { fail("the CPU makes no shortlists"); }

}  // namespace gannet::cpu
