#pragma once

#include "kernels/device.h"
#include "kernels/gpu/launch.h"

namespace gannet::gpu {

// How every GPU back end runs a program. One submission is queued behind the one that runs, so the
// GPU never idles, and a cancelled step stops within two.
class GpuPlan : public Plan {
 public:
  explicit GpuPlan(Program program);

  bool run(const Step& step) final;

 protected:
  const Program& program() const { return program_; }
  size_t submission_count() const { return program_.submission_starts.size(); }
  void start(const Step& step);  // Sends its words: see step_words.h.

 private:
  // Sees that the words reach Program::step before any launch does. They stay until the next call.
  virtual void write_step(std::span<const int32_t> words) = 0;
  virtual void submit(size_t submission) = 0;
  virtual void wait_for_all_before(size_t submission) = 0;  // The one that was just submitted.
  virtual void wait_for_all() = 0;

  Program program_;
  std::vector<int32_t> step_words_;
};

}  // namespace gannet::gpu
