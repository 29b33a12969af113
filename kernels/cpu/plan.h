// A plan is a list of passes: bound calls, each of which shares its tasks out among the threads.
#pragma once

#include <deque>
#include <functional>
#include <string>

#include "kernels/cpu/machine.h"
#include "kernels/device.h"

namespace gannet::cpu {

class CpuPlan : public Plan {
 public:
  CpuPlan(Machine& machine, std::span<const Command> commands, const StepLimits& limits);

  bool run(const Step& step) override;
  std::vector<KernelTime> profile(const Step& step) override;

  // For the bind functions below.
  Machine& machine() const { return machine_; }
  int most_segment_rows() const { return most_segment_rows_; }
  void add_pass(std::string kernel, std::function<void(const Step&)> run);
  // Adds a pass that calls run(step, segment, its first row) for each segment in turn.
  template <typename Run>
  void add_segment_pass(const char* kernel, Run run) {
    add_pass(kernel, [run](const Step& step) {
      int first_row = 0;
      for (const Segment& segment : step.segments) {
        run(step, segment, first_row);
        first_row += segment.rows;
      }
    });
  }
  // Adds a pass that works out the rotation's angles, unless an earlier command has.
  Angles angles(const Rotation& rotation, int tokens);

 private:
  struct Pass {
    size_t command;
    std::string kernel;
    std::function<void(const Step&)> run;
  };
  struct AngleTable {
    Rotation rotation;
    std::vector<float> values;
  };

  Machine& machine_;
  int most_segment_rows_;
  size_t command_ = 0;  // The one being bound.
  std::vector<Pass> passes_;
  std::deque<AngleTable> angle_tables_;
};

// Each adds the passes of one command, and reserves their scratch.
void bind(CpuPlan& plan, const GetRows& command);
void bind(CpuPlan& plan, const Linear& command);
void bind(CpuPlan& plan, const GatedLinear& command);
void bind(CpuPlan& plan, const Route& command);
void bind(CpuPlan& plan, const ExpertLinear& command);
void bind(CpuPlan& plan, const Mix& command);
void bind(CpuPlan& plan, const RmsNorm& command);
void bind(CpuPlan& plan, const Scale& command);
void bind(CpuPlan& plan, const Concat& command);
void bind(CpuPlan& plan, const Rope& command);
void bind(CpuPlan& plan, const Temperature& command);
void bind(CpuPlan& plan, const Hadamard& command);
void bind(CpuPlan& plan, const Add& command);
void bind(CpuPlan& plan, const AddBias& command);
void bind(CpuPlan& plan, const Gate& command);
void bind(CpuPlan& plan, const Attention& command);
void bind(CpuPlan& plan, const CausalConv& command);
void bind(CpuPlan& plan, const GatedDelta& command);
void bind(CpuPlan& plan, const Shortlist& command);  // Throws.

}  // namespace gannet::cpu
