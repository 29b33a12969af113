#include "engine/execution/session.h"

#include <algorithm>
#include <bit>
#include <cassert>

#include "engine/graph/planner.h"
#include "engine/state/sequence.h"
#include "kernels/base/log.h"
#include "kernels/base/stopwatch.h"
#include "kernels/operands.h"

namespace gannet {
namespace {

constexpr int max_prompt_plans = 3;     // A full batch, and the ends of two prompts.
constexpr int least_halved_batch = 64;  // Smaller ones spend much of their time unpacking weights.

bool all_finite(std::span<const float> values) {
  // Adding one to an exponent of all ones carries into the sign. Fixed runs become vector code.
  const auto carry = [](float x) { return (std::bit_cast<uint32_t>(x) & 0x7f800000) + 0x00800000; };
  constexpr size_t run = 256;
  uint32_t carries = 0;
  for (; values.size() >= run; values = values.subspan(run)) {
    for (size_t i = 0; i < run; ++i) carries |= carry(values[i]);
  }
  for (const float value : values) carries |= carry(value);
  return carries >> 31 == 0;
}

// A command's bytes and flops go to the slowest of its kernels.
void add_to_profile(std::vector<KernelProfile>& profile, std::span<const KernelTime> times,
                    std::span<const Command> commands, int position) {
  std::vector<const KernelTime*> slowest(commands.size());
  for (const KernelTime& time : times) {
    const KernelTime*& best = slowest[time.command];
    if (best == nullptr || time.seconds > best->seconds) best = &time;
  }
  for (const KernelTime& time : times) {
    const Command& command = commands[time.command];
    const std::string name = fmt::format("{}: {}", time.kernel, describe(command));
    auto row = std::ranges::find(profile, name, &KernelProfile::kernel);
    if (row == profile.end()) row = profile.insert(row, {name});
    const Cost work = slowest[time.command] == &time ? cost(command, position) : Cost{};
    row->count += 1;
    row->seconds += time.seconds;
    row->bytes += work.bytes;
    row->flops += work.flops;
  }
}

}  // namespace

class Session::Implementation {
 public:
  Implementation(const Model& model, const SessionOptions& options)
      : facts(model.info()),
        sequence(model, options),
        model_(model),
        options_(options),
        logit_stride_(model.graph().logits().stride),
        memories_(model.devices().size()) {
    if (options.batch < 1) fail("a batch needs at least one token, not {}", options.batch);
    exact_rows = find_exact_rows();
  }

  // With `drafts`, the tokens are one step.
  bool evaluate(std::span<const Token> tokens, int outputs, int drafts,
                const std::atomic<bool>* cancel) {
    facts.check_file();
    const auto total = int(tokens.size());
    logits.resize(size_t(outputs) * facts.vocabulary_size);
    if (drafts > 0) make_room_for(1);  // How far the caches grow must not depend on the drafts.
    make_room_for(total);
    std::span<float> unread = logits;
    for (int done = 0; done < total;) {
      const int count = next_batch(done, total);
      const int wanted = std::clamp(done + count - (total - outputs), 0, count);
      if (!step(tokens.subspan(done, count), wanted, drafts, cancel)) {
        logits.clear();
        return false;
      }
      unread = read_logits(wanted, unread);
      done += count;
      if (progress && total > options_.batch) progress(done, total);
    }
    facts.check_file();
    if (!all_finite(logits)) fail_on_logits();
    return true;
  }

  void prepare_drafts(int rows) {
    make_room_for(1);
    make_room_for(rows);
    plan_for(rows, rows);
  }

  int draft_room() const {
    const int length = sequence.length() + 1;
    const int end = std::min(sequence.capacity_for(length), sequence.context());
    return std::clamp(end - length, 0, exact_rows - 1);
  }

  void check_drafts(std::span<const Token> tokens) const {
    const int most = std::min(small_step_rows, options_.batch);
    if (int(tokens.size()) <= most) return;
    fail("a step with drafts has at most {} rows, not {}", most, tokens.size());
  }

  int find_exact_rows() const {
    int rows = options_.batch;
    for (const Command& command : model_.stages().commands()) {
      rows = std::min(rows, device(model_.stages().device_of(command)).info().exact_rows);
    }
    return rows;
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

  bool load(std::istream& from) {
    plans_.clear();  // The caches may grow.
    return sequence.load(from);
  }

  size_t activation_bytes() const {
    size_t bytes = 0;
    for (const auto& [activations, mailbox] : memories_) {
      bytes += (activations ? activations->bytes() : 0) + (mailbox ? mailbox->bytes() : 0);
    }
    return bytes;
  }

  const ModelInfo& facts;
  Sequence sequence;
  int exact_rows;
  std::vector<float> logits;
  std::vector<KernelProfile>* profile = nullptr;
  std::function<void(int, int)> progress;

 private:
  struct Stage {
    int device;
    size_t mail_bytes;
    std::vector<Command> commands;
    std::unique_ptr<Plan> plan;
  };
  struct CachedPlan {
    int tokens;
    int outputs;
    std::vector<Stage> stages;

    // It is for one token, or for one with its drafts. These few are all kept.
    bool generates() const { return outputs == tokens && tokens <= small_step_rows; }
  };
  struct Memory {
    std::unique_ptr<Buffer> activations;
    std::unique_ptr<Buffer> mailbox;
  };

  Device& device(int index) const { return *model_.devices()[index]; }

  void make_room_for(int tokens) {
    if (sequence.length() + tokens <= sequence.capacity()) return;
    plans_.clear();
    sequence.grow(sequence.length() + tokens);
  }

  // Ranks work at once, but the first idles while the others finish a prompt's last batch. Halving
  // that batch halves the wait.
  int next_batch(int done, int total) const {
    const int left = total - done;
    const bool pipelined = device(int(memories_.size()) - 1).info().rank != 0;
    const bool halved = pipelined && left <= options_.batch && left >= least_halved_batch;
    return halved && done % options_.batch == 0 ? left / 2 : std::min(options_.batch, left);
  }

  bool step(std::span<const Token> tokens, int outputs, int drafts,
            const std::atomic<bool>* cancel) {
    if (cancel != nullptr && *cancel) return false;
    const CachedPlan& cached = plan_for(int(tokens.size()), outputs);
    const Segment segment = sequence.begin_step(int(tokens.size()), drafts);
    // One token is soon done, and stopping halfway would lose the recurrent state.
    const Step step{tokens, {&segment, 1}, tokens.size() > 1 ? cancel : nullptr};
    const Stage* previous = nullptr;
    for (const Stage& stage : cached.stages) {
      if (previous != nullptr) {
        device(previous->device)
            .pass(*memories_[previous->device].mailbox, device(stage.device),
                  *memories_[stage.device].mailbox, std::span(mail_).first(previous->mail_bytes));
      }
      if (profile != nullptr) {
        add_to_profile(*profile, stage.plan->profile(step), stage.commands, segment.position);
      } else if (!stage.plan->run(step)) {
        sequence.recover();
        return false;
      }
      previous = &stage;
    }
    sequence.append(tokens, drafts);
    return true;
  }

  const CachedPlan& plan_for(int tokens, int outputs) {
    const auto found = std::ranges::find_if(plans_, [&](const CachedPlan& plan) {
      return plan.tokens == tokens && plan.outputs == outputs;
    });
    if (found != plans_.end()) {
      std::rotate(found, found + 1, plans_.end());
      return plans_.back();
    }
    const Stopwatch planning;
    CachedPlan made{tokens, outputs};
    const StepLayout layout(sequence.commands(), model_.stages(), model_.devices(),
                            {tokens, outputs, options_.fuse, !options_.keep_activations});
    for (int i = 0; i < int(memories_.size()); ++i) {
      make_room(i, memories_[i].activations, layout.activation_bytes(i), Device::Reader::Device);
      make_room(i, memories_[i].mailbox, layout.mailbox_bytes(i), Device::Reader::Host);
    }
    const auto reads_prompt = [](const CachedPlan& plan) { return !plan.generates(); };
    if (reads_prompt(made) && std::ranges::count_if(plans_, reads_prompt) == max_prompt_plans) {
      plans_.erase(std::ranges::find_if(plans_, reads_prompt));
    }
    const StepLimits limits{.segment_rows = tokens,
                            .pages = sequence.capacity() / KvCache::page_positions};
    for (const StepLayout::Stage& stage : layout.stages()) {
      if (!made.stages.empty()) mail_.resize(std::max(mail_.size(), made.stages.back().mail_bytes));
      const Memory& memory = memories_[stage.device];
      Stage& bound = made.stages.emplace_back(
          Stage{stage.device, stage.mail_bytes,
                layout.bind(stage, memory.activations.get(), memory.mailbox.get())});
      bound.plan = device(stage.device).compile(bound.commands, limits);
    }
    log_debug("Planned a step of {} rows, {} with logits, in {:.3f} s", tokens, outputs,
              planning.seconds());
    return plans_.emplace_back(std::move(made));
  }

  void make_room(int index, std::unique_ptr<Buffer>& buffer, size_t bytes, Device::Reader reader) {
    if (bytes <= (buffer ? buffer->bytes() : 0)) return;
    if (buffer) plans_.clear();
    buffer.reset();
    buffer = device(index).allocate(bytes, reader);
  }

  // Returns what is left of `to`.
  std::span<float> read_logits(int rows, std::span<float> to) {
    for (int row = 0; row < rows; ++row, to = to.subspan(facts.vocabulary_size)) {
      const int last = plans_.back().stages.back().device;
      device(last).read(*memories_[last].mailbox, sizeof(float) * row * logit_stride_,
                        std::as_writable_bytes(to.first(facts.vocabulary_size)));
    }
    return to;
  }

  [[noreturn]] void fail_on_logits() {
    const int length = sequence.length();
    logits.clear();
    sequence.clear();
    fail("the logits are not finite after {} tokens on {}: the weights may be damaged", length,
         device(plans_.back().stages.back().device).info().name);
  }

  const Model& model_;
  const SessionOptions options_;
  const int logit_stride_;
  std::vector<Memory> memories_;   // For each device.
  std::vector<std::byte> mail_;    // On its way between two.
  std::vector<CachedPlan> plans_;  // The latest used is last.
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

void Session::prepare_drafts(int rows) {
  naming_file(self_->facts.file, [&] { self_->prepare_drafts(rows); });
}

void Session::snapshot() {
  naming_file(self_->facts.file, [&] { self_->sequence.snapshot(); });
}

SessionMemory Session::memory() const {
  SessionMemory memory = self_->sequence.memory();
  memory.activations = self_->activation_bytes();
  return memory;
}

int Session::exact_rows() const { return self_->exact_rows; }
int Session::draft_room() const { return self_->draft_room(); }
int Session::context() const { return self_->sequence.context(); }
std::span<const Token> Session::tokens() const { return self_->sequence.tokens(); }
std::span<float> Session::logits() { return self_->logits; }
void Session::rewind(int length) { self_->sequence.rewind(length); }
void Session::profile_into(std::vector<KernelProfile>* profile) { self_->profile = profile; }
void Session::on_progress(std::function<void(int done, int total)> report) {
  self_->progress = std::move(report);
}
void Session::save(std::ostream& to) const { self_->sequence.save(to); }
bool Session::load(std::istream& from) { return self_->load(from); }

}  // namespace gannet
