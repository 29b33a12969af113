#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "engine/execution/logits.h"
#include "engine/graph/planner.h"
#include "engine/state/sequence.h"

namespace gannet {

// Tokens that a step appends to a sequence.
struct Extension {
  Sequence* sequence;
  std::span<const Token> tokens;
  int drafts = 0;  // The last of them.
};

// The pages that a plan is made for, if its longest sequence ends at `length`. A GPU's bits depend
// on this, so it depends on nothing else.
int page_class(int length);

// Runs single steps of a model. It has their state, plans, activations and mailboxes.
class Executor {
 public:
  Executor(const Model& model, const SessionOptions& options);

  StatePool& pool() { return pool_; }
  Logits& logits() { return logits_; }
  SessionMemory memory() const;
  void profile_into(std::vector<KernelProfile>* profile) { profile_ = profile; }
  // Before a step reads or writes hidden states. The buffer is on the output's device, with room
  // for a batch.
  void keep_hidden_in(Buffer& hidden) { hidden_ = &hidden; }

  // Does now all that would make this step take longer than others of its size.
  void prepare(std::span<const Extension> extensions, const StepShape& shape);
  // Appends the tokens to their sequences, and their outputs to logits(). Returns false if `cancel`
  // stopped it, with each sequence gone back to a state that it has.
  bool step(std::span<const Extension> extensions, const StepShape& shape,
            const std::atomic<bool>* cancel = nullptr);

 private:
  struct Stage {
    int device;
    size_t mail_bytes;
    std::vector<Command> commands;
    std::unique_ptr<Plan> plan;
  };
  struct CachedPlan {
    StepShape shape;
    StepLimits limits;
    std::vector<Stage> stages;
  };
  struct Memory {
    std::shared_ptr<Buffer> activations, mailbox, logits;
  };

  Device& device(int index) const { return *model_.devices()[index]; }
  void plan_for(const StepShape& shape, const StepLimits& limits);
  void make_room(const StepLayout& layout, const StepLimits& limits);

  const Model& model_;
  const SessionOptions options_;
  Buffer* hidden_ = nullptr;
  StatePool pool_;
  Logits logits_;
  std::vector<KernelProfile>* profile_ = nullptr;
  std::vector<Memory> memories_;   // For each device.
  std::vector<std::byte> mail_;    // On its way between two.
  std::vector<CachedPlan> plans_;  // The latest used is last.
  int pool_version_ = 0;           // That they were made for.
  std::vector<Token> tokens_;      // These two are of the step that was last prepared.
  std::vector<Segment> segments_;
};

}  // namespace gannet
