#pragma once

#include <functional>
#include <optional>

#include "engine/execution/draft_head.h"
#include "engine/execution/executor.h"

namespace gannet {

// Takes sequences through a model, and keeps its draft head up with one of them. Session says what
// the functions that it passes on do. The runner's errors name the model's file.
class Runner {
 public:
  using Progress = std::function<void(int done, int total)>;

  Runner(const Model& model, const SessionOptions& options);

  const ModelInfo& info() const { return model_.info(); }
  StatePool& pool() { return executor_.pool(); }
  Logits& logits() { return executor_.logits(); }
  int batch() const { return options_.batch; }
  int exact_rows() const { return std::min(small_step_rows, options_.batch); }
  // Whether a row's bits depend on the page_class() of its step, as on a GPU.
  bool bits_depend_on_pages() const;
  SessionMemory memory() const;
  void profile_into(std::vector<KernelProfile>* profile);
  void want_shortlists(bool wanted);

  // The head, if there is one, follows the last sequence that ran alone.
  DraftHead* head() { return head_ ? &*head_ : nullptr; }
  void mark_head(const Sequence& sequence);  // So that it can follow a copy of that later.
  void release(const Sequence& sequence);    // Before that is destroyed or replaced.

  // `progress` hears of each batch, if there are several, in tokens.
  bool evaluate(Sequence& sequence, std::span<const Token> tokens, int outputs,
                const std::atomic<bool>* cancel, const Progress& progress = {});
  void evaluate_drafts(Sequence& sequence, std::span<const Token> tokens);
  // Does now all that would make that step take longer than others of its size, so it can be timed.
  void prepare_drafts(Sequence& sequence, std::span<const Token> tokens);
  // One step of a token for each sequence. The caller checks that each row of logits is finite.
  // Unless it `is_exact`, a row's bits may depend on how many others there are.
  void evaluate_each(std::span<const Extension> extensions, bool is_exact = true);
  // One step, of at most a batch. It gives `take` each row's hidden state.
  void evaluate_hidden(Sequence& sequence, std::span<const Token> tokens,
                       const std::function<void(int row, std::span<const float>)>& take);
  // Empties a sequence whose logits are not finite, and says so.
  [[noreturn]] void fail_on_logits(Sequence& sequence);

  void check_input(const Sequence& sequence, std::span<const Token> tokens) const;
  void snapshot(Sequence& sequence);
  void save(const Sequence& sequence, std::ostream& to);
  bool load(Sequence& sequence, std::istream& from);

 private:
  bool run_batches(Sequence& sequence, std::span<const Token> tokens, int outputs, int drafts,
                   const std::atomic<bool>* cancel, const Progress& progress);
  int next_batch(int done, int total) const;
  StepShape shape_of(int rows, int later, int outputs) const;
  Buffer& hidden();
  void clear(Sequence& sequence);

  const Model& model_;
  const SessionOptions options_;
  const bool is_pipelined_;  // Over ranks, which work on several batches at once.
  std::unique_ptr<Buffer> hidden_;
  Executor executor_;
  const int context_ = executor_.pool().context();
  std::optional<DraftHead> head_;
  bool uses_shortlists_ = false;
  std::optional<bool> can_shortlist_;
};

}  // namespace gannet
