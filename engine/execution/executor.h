#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "engine/execution/logits.h"
#include "engine/graph/planner.h"
#include "engine/state/sequence.h"

namespace gannet {

// Runs single steps of one sequence. It has their plans, activations and mailboxes.
class Executor {
 public:
  // `hidden` is the buffer of hidden states, if the graph reads or writes any. It is on the
  // output's device, with room for a batch.
  Executor(const Model& model, const SessionOptions& options, Buffer* hidden);

  Sequence& sequence() { return sequence_; }
  Logits& logits() { return logits_; }
  SessionMemory memory() const;
  void profile_into(std::vector<KernelProfile>* profile) { profile_ = profile; }

  void make_room_for(int tokens);        // In the caches, beyond those that they hold.
  void prepare(const StepShape& shape);  // Makes its plan now.
  // Appends the tokens to the sequence, and their outputs to logits(). Returns false if `cancel`
  // stopped it, with the sequence gone back to a state that it has.
  bool step(std::span<const Token> tokens, const StepShape& shape, int drafts = 0,
            const std::atomic<bool>* cancel = nullptr);
  bool load(std::istream& from);  // As Sequence::load().

 private:
  struct Stage {
    int device;
    size_t mail_bytes;
    std::vector<Command> commands;
    std::unique_ptr<Plan> plan;
  };
  struct CachedPlan {
    StepShape shape;
    std::vector<Stage> stages;
  };
  struct Memory {
    std::shared_ptr<Buffer> activations, mailbox, logits;
  };

  Device& device(int index) const { return *model_.devices()[index]; }
  const CachedPlan& plan_for(const StepShape& shape);
  void make_room(const StepLayout& layout, const StepShape& shape);

  const Model& model_;
  const SessionOptions options_;
  Buffer* const hidden_;
  Sequence sequence_;
  Logits logits_;
  std::vector<KernelProfile>* profile_ = nullptr;
  std::vector<Memory> memories_;   // For each device.
  std::vector<std::byte> mail_;    // On its way between two.
  std::vector<CachedPlan> plans_;  // The latest used is last.
};

}  // namespace gannet
