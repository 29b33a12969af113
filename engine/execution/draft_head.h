#pragma once

#include <map>
#include <memory>
#include <vector>

#include "engine/execution/executor.h"

namespace gannet {

// A model's draft (MTP) head, following one sequence at a time. Its entry at position p is made
// from the token there and the model's hidden state at p - 1, and its logits there guess the token
// at p + 1.
//
// Hidden states stay on the device. Each step of the model leaves its own in one buffer, and the
// head takes them from there before the next: in its first draft's step, or else in one that only
// fills its cache. Where it lacks one, as at position 0 or after the model has gone back to no
// mark, it takes zeros. That can spoil a draft, but never the text.
class DraftHead {
 public:
  // `hidden` has room for a batch, and must outlive the head.
  DraftHead(const Model& head, const SessionOptions& options, Buffer& hidden);

  const ModelInfo& info() const { return model_.info(); }
  SessionMemory memory() const { return executor_.memory(); }
  void profile_into(std::vector<KernelProfile>* profile) { executor_.profile_into(profile); }

  // For a drafter. The first takes the token that the model has chosen but not yet run, and the
  // second each draft in turn. Either gives logits(), or returns false if those are not finite.
  bool start_drafts(Token chosen);
  bool extend_drafts(Token draft);
  bool is_damaged() const { return is_damaged_; }
  std::span<const Token> tokens() { return sequence_.tokens(); }  // With the drafts.
  Logits& logits() { return executor_.logits(); }

  // For the runner. The head keeps its entries for a new sequence if they are of the same tokens.
  void follow(const Sequence& sequence);
  bool follows(const Sequence& sequence) const { return followed_ == &sequence; }
  void release();
  // Follows the sequence, before each step of the model on it. `next` is that step's first token.
  void catch_up(const Sequence& sequence, Token next);
  // After a whole step. If that wrote no hidden states, the head starts anew from its end.
  void follow_step(int rows, bool wrote_hidden);
  void mark();  // Catches up as far as it can, and keeps what it needs to go on from here later.
  void clear();

  void save(std::ostream& to);
  // After the followed sequence has loaded. If what comes next in the stream is nothing, or is from
  // another head, this one starts anew. Throws if it is damaged.
  void load(std::istream& from);

 private:
  void restart();
  void forget_what_was_taken_back();
  bool has_unread_states() const;
  bool run_up_to(Token next, int outputs);  // Makes the missing entries, and one for `next`.
  void gather_unread();
  bool run(std::span<const Token> tokens, int outputs);

  const Model& model_;
  const Sequence* followed_ = nullptr;
  Buffer& hidden_;
  Executor executor_;
  Sequence sequence_{executor_.pool()};
  const size_t width_;  // Of a hidden state.
  const bool shortlists_;

  // These are positions in the followed sequence.
  int start_ = 0;  // Of the first entry.
  int end_ = 0;    // After the last entry that was made from the model's state, and not a draft's.
  int hidden_end_ = 0;  // `hidden_` has the model's states from end_ - 1 up to this, or none if 0.
  std::map<int, std::vector<float>> marks_;  // The hidden state before each of these.

  std::vector<Token> unread_;  // The followed tokens from `end_` on.
  bool is_damaged_ = false;
};

}  // namespace gannet
