// Some of a model's commands on one device, each with made-up inputs of its own. It shows what the
// device makes of that model's kernels, without the whole model.
#pragma once

#include <map>

#include "engine/execution/session_options.h"
#include "engine/graph/blueprint.h"

namespace gannet {

// A blueprint's graph, with what else decides which kernels it needs.
struct Subject {
  const Graph& graph;
  SessionOptions session;

  std::vector<Command> commands_for(const Device& device) const;  // Fused, if the session's are.
  std::string text() const;  // It names each distinct command, and so stands for all that.
};

class Specimen {
 public:
  enum class Size {
    Small,  // One command of each kind and shape, with a few rows of its matrices.
    Real,   // The first layers, as many as outgrow any cache.
  };

  Specimen(const Subject& subject, std::vector<Command> commands, Device& device, Size size);

 private:
  friend class Trial;

  const Weight* upload(const Weight* stand_in, Device::Use use, int most_rows, int most_matrices);

  const Subject& subject_;
  Device& device_;
  std::vector<Command> commands_;  // Their views and states have no memory yet.
  std::vector<std::unique_ptr<Weight>> weights_;
  std::vector<std::unique_ptr<Buffer>> vectors_;
  int tokens_ = 1;  // That its table of embeddings has.
};

// Steps of one shape through a specimen. A row's inputs do not depend on how many rows there are.
class Trial {
 public:
  struct Shape {
    int rows = 1;
    int position = 0;  // Of the first step.
    int pages = 2;     // See StepLimits.
  };

  Trial(const Specimen& specimen, const Shape& shape);

  void foresee() { device_.foresee(commands_, limits()); }
  void compile();           // With the device's present tuning. It empties the caches and states.
  void run(int index = 0);  // The step with so many before it: at most `most_steps` - 1.
  std::vector<std::vector<float>> outputs(int row) const;  // For each command.
  double seconds();                                        // Of a step, at best.
  std::span<const Command> commands() const { return commands_; }

  static constexpr int most_steps = 3;

 private:
  StepLimits limits() const { return {.segment_rows = shape_.rows, .pages = shape_.pages}; }
  Buffer* allocate(size_t bytes);
  void give_memory(Command& command, const SessionOptions& session);

  Device& device_;
  const Shape shape_;
  const int used_pages_;
  std::vector<Command> commands_;
  std::vector<std::unique_ptr<Buffer>> buffers_;
  std::vector<Buffer*> memories_;
  std::vector<Token> tokens_;
  std::vector<int32_t> table_;
  std::unique_ptr<Plan> plan_;
};

}  // namespace gannet
