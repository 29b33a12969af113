#include "engine/execution/runner.h"

#include <algorithm>
#include <cmath>

namespace gannet {
namespace {

constexpr int least_halved_batch = 64;  // Smaller ones spend much of their time unpacking weights.

const SessionOptions& checked(const SessionOptions& options) {
  if (options.batch < 1) fail("a batch needs at least one token, not {}", options.batch);
  return options;
}

}  // namespace

Runner::Runner(const Model& model, const SessionOptions& options)
    : model_(model),
      options_(checked(options)),
      is_pipelined_(model.devices().back()->info().rank != 0),
      executor_(model, options) {
  if (model.head() != nullptr) head_.emplace(*model.head(), options, hidden());
}

Buffer& Runner::hidden() {
  if (!hidden_) {
    const size_t row_bytes = sizeof(float) * model_.graph().hidden_output().stride;
    hidden_ = model_.output_device().allocate(row_bytes * std::min(options_.batch, context_),
                                              Device::Reader::Device);
    executor_.keep_hidden_in(*hidden_);
  }
  return *hidden_;
}

bool Runner::bits_depend_on_pages() const {
  return std::ranges::any_of(model_.devices(), [](const Device* device) {
    return device->info().kind != DeviceInfo::Kind::Cpu;
  });
}

SessionMemory Runner::memory() const {
  SessionMemory memory = executor_.memory();
  const SessionMemory head = head_ ? head_->memory() : SessionMemory{};
  memory.cache += head.cache;
  memory.activations += head.activations + (hidden_ ? hidden_->bytes() : 0);
  return memory;
}

void Runner::profile_into(std::vector<KernelProfile>* profile) {
  executor_.profile_into(profile);
  if (head_) head_->profile_into(profile);
}

void Runner::want_shortlists(bool wanted) {
  if (wanted && !can_shortlist_) can_shortlist_ = logits().can_be_shortlisted();
  uses_shortlists_ = wanted && can_shortlist_ == true;
}

void Runner::release(const Sequence& sequence) {
  if (head_ && head_->follows(sequence)) head_->release();
}

void Runner::check_input(const Sequence& sequence, std::span<const Token> tokens) const {
  const size_t needed = sequence.length() + tokens.size();
  if (needed > size_t(context_)) fail("{} tokens do not fit a context of {}", needed, context_);
  for (const Token token : tokens) {
    if (token >= 0 && token < info().vocabulary_size) continue;
    fail("there is no token {} in a vocabulary of {}", token, info().vocabulary_size);
  }
}

bool Runner::evaluate(Sequence& sequence, std::span<const Token> tokens, int outputs,
                      const std::atomic<bool>* cancel, const Progress& progress) {
  return naming_file(info().file, [&] {
    check_input(sequence, tokens);
    return run_batches(sequence, tokens, std::min(outputs, int(tokens.size())), 0, cancel,
                       progress);
  });
}

void Runner::evaluate_drafts(Sequence& sequence, std::span<const Token> tokens) {
  naming_file(info().file, [&] {
    check_input(sequence, tokens);
    const auto rows = int(tokens.size());
    if (rows > exact_rows()) {
      fail("a step with drafts has at most {} rows, not {}", exact_rows(), rows);
    }
    run_batches(sequence, tokens, rows, rows - 1, nullptr, {});
  });
}

void Runner::prepare_drafts(Sequence& sequence, std::span<const Token> tokens) {
  naming_file(info().file, [&] {
    check_input(sequence, tokens);
    const auto rows = int(tokens.size());
    if (head_) head_->catch_up(sequence, tokens.front());
    const Extension extension{&sequence, tokens, rows - 1};
    executor_.prepare({&extension, 1}, shape_of(rows, 0, rows));
  });
}

// With `drafts`, the tokens are one step.
bool Runner::run_batches(Sequence& sequence, std::span<const Token> tokens, int outputs, int drafts,
                         const std::atomic<bool>* cancel, const Progress& progress) {
  info().check_file();
  const auto total = int(tokens.size());
  logits().clear();
  if (total > options_.batch) pool().reserve(sequence.needs(total));  // Each growth ends the plans.
  for (int done = 0; done < total;) {
    const int count = next_batch(done, total);
    const Extension extension{&sequence, tokens.subspan(done, count), drafts};
    const StepShape shape = shape_of(count, total - done - count, outputs);
    const bool is_cancelled = cancel != nullptr && *cancel;
    if (head_ && !is_cancelled) head_->catch_up(sequence, extension.tokens.front());
    if (is_cancelled || !executor_.step({&extension, 1}, shape, cancel)) {
      logits().clear();
      return false;
    }
    if (head_) head_->follow_step(count, shape.hidden == HiddenRows::All);
    done += count;
    if (progress && total > options_.batch) progress(done, total);
  }
  info().check_file();
  if (!logits().are_finite()) fail_on_logits(sequence);
  if (head_ && total > small_step_rows) head_->mark();  // A draft's step is then a small one.
  return true;
}

void Runner::evaluate_each(std::span<const Extension> extensions, bool is_exact) {
  naming_file(info().file, [&] {
    for (const Extension& extension : extensions) release(*extension.sequence);
    const auto rows = int(extensions.size());
    logits().clear();
    executor_.step(
        extensions,
        {.rows = rows, .outputs = rows, .shortlisted = uses_shortlists_, .is_exact = is_exact});
    info().check_file();
  });
}

void Runner::evaluate_hidden(Sequence& sequence, std::span<const Token> tokens,
                             const std::function<void(int row, std::span<const float>)>& take) {
  naming_file(info().file, [&] {
    check_input(sequence, tokens);
    if (head_) head_->release();  // It reads the same buffer.
    const Buffer& buffer = hidden();
    const Extension extension{&sequence, tokens};
    executor_.step({&extension, 1},
                   {.rows = int(tokens.size()), .outputs = 0, .hidden = HiddenRows::All});
    const View shape = model_.graph().hidden_output();
    std::vector<float> states(tokens.size() * shape.stride);
    model_.output_device().read(buffer, 0, std::as_writable_bytes(std::span(states)));
    info().check_file();
    for (int row = 0; row < std::ssize(tokens); ++row) {
      const auto state = std::span(states).subspan(size_t(row) * shape.stride, shape.width);
      if (!std::ranges::all_of(state, [](float x) { return std::isfinite(x); }))
        fail_on_logits(sequence);
      take(row, state);
    }
  });
}

// Ranks work at once, but the first idles while the others finish a prompt's last batch. Halving
// that batch halves the wait.
int Runner::next_batch(int done, int total) const {
  const int left = total - done;
  const bool halved = is_pipelined_ && left <= options_.batch && left >= least_halved_batch;
  return halved && done % options_.batch == 0 ? left / 2 : std::min(options_.batch, left);
}

// For a step of `rows` tokens that `later` follow, where the last `outputs` of all need logits.
StepShape Runner::shape_of(int rows, int later, int outputs) const {
  const int own = std::clamp(outputs - later, 0, rows);
  // To wait for each batch's hidden states would leave all ranks but one idle.
  const bool skips_head = is_pipelined_ && later >= options_.batch;
  return {.rows = rows,
          .outputs = own,
          .shortlisted = uses_shortlists_ && own == outputs && own > 0 && own <= small_step_rows,
          .hidden = head_ && !skips_head ? HiddenRows::All : HiddenRows::None};
}

void Runner::snapshot(Sequence& sequence) {
  sequence.snapshot();
  mark_head(sequence);
}

void Runner::mark_head(const Sequence& sequence) {
  if (head_ && head_->follows(sequence)) naming_file(info().file, [&] { head_->mark(); });
}

void Runner::save(const Sequence& sequence, std::ostream& to) {
  sequence.save(to);
  if (!head_) return;
  head_->follow(sequence);
  head_->save(to);
}

bool Runner::load(Sequence& sequence, std::istream& from) try {
  if (head_) head_->follow(sequence);
  if (!sequence.load(from)) return false;
  if (head_) head_->load(from);
  return true;
} catch (...) {
  clear(sequence);
  throw;
}

void Runner::clear(Sequence& sequence) {
  pool().distrust();
  sequence.clear();
  if (!head_) return;
  head_->follow(sequence);
  head_->clear();
}

void Runner::fail_on_logits(Sequence& sequence) {
  const int length = sequence.length();
  clear(sequence);
  fail("{}: the logits are not finite after {} tokens on {}: the weights may be damaged",
       info().file, length, model_.output_device().info().name);
}

}  // namespace gannet
