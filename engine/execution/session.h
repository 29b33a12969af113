#pragma once

#include <atomic>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/execution/logits.h"
#include "engine/execution/session_options.h"

namespace gannet {

class DraftHead;
class Model;
class Runner;
class Sequence;

int shared_length(std::span<const Token> a, std::span<const Token> b);

// One sequence of tokens passing through a model, with the caches and recurrent state that it made.
class Session {
 public:
  Session(const Model& model, const SessionOptions& options);
  ~Session();

  Runner& runner() { return *runner_; }  // It can run other sequences too.
  Sequence& sequence() { return *sequence_; }

  int context() const;
  std::span<const Token> tokens() const;  // All that the state has seen.

  // Appends tokens, a batch at a time, and computes logits for the last `outputs` of them. Throws
  // if they do not fit the context. If `cancel` is raised it returns false, having gone back to a
  // prefix that tokens() shows.
  bool evaluate(std::span<const Token> tokens, int outputs = 1,
                const std::atomic<bool>* cancel = nullptr);
  // Of the last evaluate(): a row of the vocabulary's size for each output. The caller may edit it.
  std::span<float> logits();
  LogitRow logit_row(int output);
  // While this is on, and where the device can, logits stay on it until they are asked for, and
  // only their shortlists come at once.
  void want_shortlists(bool wanted);
  DraftHead* head();  // Null unless the model has one. It follows all that the session does.

  // The most tokens in a step whose logits and state are, bit for bit, those of single steps.
  int exact_rows() const;
  // Appends tokens in one step, with logits for each. All but the first are drafts. Throws if they
  // are more than a small step or a batch.
  void evaluate_drafts(std::span<const Token> tokens);

  // Marks the present state as one that rewind() can return to. Eight marks are kept: the
  // first, the last four, and a spread of the others.
  void snapshot();
  // Keeps at most the first `length` tokens. Recurrent state can return only to a snapshot or to
  // the start, so tokens() may come out shorter. A cache that keeps only its window can go back
  // 256 tokens or to the latest mark, and otherwise starts again.
  void rewind(int length);

  // While `profile` is not null, every step is timed kernel by kernel and added to it.
  void profile_into(std::vector<KernelProfile>* profile);
  SessionMemory memory() const;

  // Writes the tokens, the state, its snapshots and the head's, but no logits. The caller checks
  // the stream.
  void save(std::ostream& to) const;
  // Takes up what save() wrote. Returns false, with nothing changed, if that came from another
  // version, model, kind of device or cache format, or does not fit the context. Throws if it is no
  // saved session, or a damaged one, and the session is then empty; the message names no file.
  bool load(std::istream& from);

 private:
  std::unique_ptr<Runner> runner_;
  std::unique_ptr<Sequence> sequence_;
};

}  // namespace gannet
