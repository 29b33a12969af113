#include "engine/execution/session.h"

#include <algorithm>
#include <cassert>
#include <optional>

#include "engine/execution/draft_head.h"
#include "engine/execution/executor.h"

namespace gannet {
namespace {

constexpr int least_halved_batch = 64;  // Smaller ones spend much of their time unpacking weights.

const SessionOptions& checked(const SessionOptions& options) {
  if (options.batch < 1) fail("a batch needs at least one token, not {}", options.batch);
  return options;
}

}  // namespace

int shared_length(std::span<const Token> a, std::span<const Token> b) {
  return int(std::ranges::mismatch(a, b).in1 - a.begin());
}

class Session::Implementation {
  const Model& model_;
  const SessionOptions options_;
  const bool is_pipelined_;  // Over ranks, which work on several batches at once.
  std::unique_ptr<Buffer> hidden_;

 public:
  Implementation(const Model& model, const SessionOptions& options)
      : model_(model),
        options_(checked(options)),
        is_pipelined_(model.devices().back()->info().rank != 0),
        hidden_(model.head() ? DraftHead::allocate_hidden(*model.head(), options) : nullptr),
        facts(model.info()),
        executor(model, options, hidden_.get()),
        exact_rows(std::min(small_step_rows, options.batch)) {
    if (model.head() != nullptr) head.emplace(*model.head(), options, sequence, *hidden_);
  }

  // With `drafts`, the tokens are one step.
  bool evaluate(std::span<const Token> tokens, int outputs, int drafts,
                const std::atomic<bool>* cancel) {
    facts.check_file();
    const auto total = int(tokens.size());
    executor.logits().clear();
    // How far the caches grow must not depend on drafts.
    if (drafts > 0) executor.make_room_for(1);
    executor.make_room_for(total);
    for (int done = 0; done < total;) {
      const int count = next_batch(done, total);
      if (!step(tokens.subspan(done, count), shape_of(count, total - done - count, outputs), drafts,
                cancel)) {
        executor.logits().clear();
        return false;
      }
      done += count;
      if (progress && total > options_.batch) progress(done, total);
    }
    facts.check_file();
    if (!executor.logits().are_finite()) fail_on_logits();
    if (head && total > small_step_rows) head->mark();  // A draft's step is then a small one.
    return true;
  }

  void prepare_drafts(std::span<const Token> tokens) {
    const auto rows = int(tokens.size());
    if (head) head->catch_up(tokens.front());
    executor.make_room_for(1);
    executor.make_room_for(rows);
    executor.prepare(shape_of(rows, 0, rows));
  }

  void check_drafts(std::span<const Token> tokens) const {
    if (int(tokens.size()) <= exact_rows) return;
    fail("a step with drafts has at most {} rows, not {}", exact_rows, tokens.size());
  }

  void check_input(std::span<const Token> tokens) const {
    const size_t needed = sequence.length() + tokens.size();
    if (needed > size_t(sequence.context())) {
      fail("{} tokens do not fit a context of {}", needed, sequence.context());
    }
    for (const Token token : tokens) {
      if (token >= 0 && token < facts.vocabulary_size) continue;
      fail("there is no token {} in a vocabulary of {}", token, facts.vocabulary_size);
    }
  }

  bool load(std::istream& from) try {
    if (!executor.load(from)) return false;
    if (head) head->load(from);
    return true;
  } catch (...) {
    clear();
    throw;
  }

  const ModelInfo& facts;
  Executor executor;
  Sequence& sequence = executor.sequence();
  std::optional<DraftHead> head;
  const int exact_rows;
  bool uses_shortlists = false;
  std::function<void(int, int)> progress;

 private:
  // Ranks work at once, but the first idles while the others finish a prompt's last batch. Halving
  // that batch halves the wait.
  int next_batch(int done, int total) const {
    const int left = total - done;
    const bool halved = is_pipelined_ && left <= options_.batch && left >= least_halved_batch;
    return halved && done % options_.batch == 0 ? left / 2 : std::min(options_.batch, left);
  }

  // For a step of `rows` tokens that `later` follow, where the last `outputs` of all need logits.
  StepShape shape_of(int rows, int later, int outputs) const {
    const int own = std::clamp(outputs - later, 0, rows);
    // To wait for each batch's hidden states would leave all ranks but one idle.
    const bool skips_head = is_pipelined_ && later >= options_.batch;
    return {.rows = rows,
            .outputs = own,
            .shortlisted = uses_shortlists && own == outputs && own > 0 && own <= small_step_rows,
            .hidden = head && !skips_head ? HiddenRows::All : HiddenRows::None};
  }

  bool step(std::span<const Token> tokens, const StepShape& shape, int drafts,
            const std::atomic<bool>* cancel) {
    if (cancel != nullptr && *cancel) return false;
    if (head) head->catch_up(tokens.front());
    if (!executor.step(tokens, shape, drafts, cancel)) return false;
    if (head) head->follow_step(shape.rows, shape.hidden == HiddenRows::All);
    return true;
  }

  void clear() {
    executor.logits().clear();
    sequence.clear();
    if (head) head->clear();
  }

  [[noreturn]] void fail_on_logits() {
    const int length = sequence.length();
    clear();
    fail("the logits are not finite after {} tokens on {}: the weights may be damaged", length,
         model_.output_device().info().name);
  }
};

Session::Session(const Model& model, const SessionOptions& options)
    : self_(naming_file(model.info().file,
                        [&] { return std::make_unique<Implementation>(model, options); })) {}

Session::~Session() = default;

bool Session::evaluate(std::span<const Token> tokens, int outputs,
                       const std::atomic<bool>* cancel) {
  assert(outputs >= 0);
  return naming_file(self_->facts.file, [&] {
    self_->check_input(tokens);
    return self_->evaluate(tokens, std::min(outputs, int(tokens.size())), 0, cancel);
  });
}

void Session::evaluate_drafts(std::span<const Token> tokens) {
  naming_file(self_->facts.file, [&] {
    self_->check_input(tokens);
    self_->check_drafts(tokens);
    const auto rows = int(tokens.size());
    self_->evaluate(tokens, rows, rows - 1, nullptr);
  });
}

void Session::take_back(int count) { self_->sequence.take_back(count); }

void Session::prepare_drafts(std::span<const Token> tokens) {
  naming_file(self_->facts.file, [&] {
    self_->check_input(tokens);
    self_->prepare_drafts(tokens);
  });
}

void Session::snapshot() {
  naming_file(self_->facts.file, [&] {
    self_->sequence.snapshot();
    if (self_->head) self_->head->mark();
  });
}

void Session::want_shortlists(bool wanted) {
  self_->uses_shortlists = wanted && self_->executor.logits().can_be_shortlisted();
}

void Session::profile_into(std::vector<KernelProfile>* profile) {
  self_->executor.profile_into(profile);
  if (self_->head) self_->head->profile_into(profile);
}

SessionMemory Session::memory() const {
  SessionMemory memory = self_->executor.memory();
  const SessionMemory head = self_->head ? self_->head->memory() : SessionMemory{};
  memory.cache += head.cache;
  memory.activations += head.activations;
  return memory;
}

void Session::save(std::ostream& to) const {
  self_->sequence.save(to);
  if (self_->head) self_->head->save(to);
}

int Session::exact_rows() const { return self_->exact_rows; }
int Session::draft_room() const { return std::min(self_->sequence.draft_room(), exact_rows() - 1); }
int Session::context() const { return self_->sequence.context(); }
std::span<const Token> Session::tokens() const { return self_->sequence.tokens(); }
std::span<float> Session::logits() { return self_->executor.logits().all(); }
LogitRow Session::logit_row(int output) { return {self_->executor.logits(), output}; }
DraftHead* Session::head() { return self_->head ? &*self_->head : nullptr; }
void Session::rewind(int length) { self_->sequence.rewind(length); }
void Session::on_progress(std::function<void(int done, int total)> report) {
  self_->progress = std::move(report);
}
bool Session::load(std::istream& from) { return self_->load(from); }

}  // namespace gannet
