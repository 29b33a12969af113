#include "engine/execution/executor.h"

#include <algorithm>
#include <bit>

#include "kernels/base/log.h"
#include "kernels/base/stopwatch.h"
#include "kernels/operands.h"

namespace gannet {
namespace {

// A full batch, and the ends of two prompts. The plans of small steps are all kept.
constexpr int max_prompt_plans = 3;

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

Executor::Executor(const Model& model, const SessionOptions& options, Buffer* hidden)
    : model_(model),
      options_(options),
      hidden_(hidden),
      sequence_(model, options),
      logits_(model.output_device(), model.graph().logits()),
      memories_(model.devices().size()) {}

SessionMemory Executor::memory() const {
  SessionMemory memory = sequence_.memory();
  for (const auto& [activations, mailbox, logits] : memories_) {
    for (const Buffer* buffer : {activations.get(), mailbox.get(), logits.get()}) {
      if (buffer != nullptr) memory.activations += buffer->bytes();
    }
  }
  return memory;
}

void Executor::make_room_for(int tokens) {
  if (sequence_.length() + tokens <= sequence_.capacity()) return;
  plans_.clear();
  sequence_.grow(sequence_.length() + tokens);
}

void Executor::prepare(const StepShape& shape) { plan_for(shape); }

bool Executor::step(std::span<const Token> tokens, const StepShape& shape, int drafts,
                    const std::atomic<bool>* cancel) {
  const CachedPlan& cached = plan_for(shape);
  const Segment segment = sequence_.begin_step(shape.rows, drafts);
  // One token is soon done, and stopping halfway would lose the recurrent state.
  const Step step{tokens, {&segment, 1}, shape.rows > 1 ? cancel : nullptr};
  const Stage* previous = nullptr;
  for (const Stage& stage : cached.stages) {
    if (previous != nullptr && previous->mail_bytes > 0) {
      device(previous->device)
          .pass(*memories_[previous->device].mailbox, device(stage.device),
                *memories_[stage.device].mailbox, std::span(mail_).first(previous->mail_bytes));
    }
    if (profile_ != nullptr) {
      add_to_profile(*profile_, stage.plan->profile(step), stage.commands, segment.position);
    } else if (!stage.plan->run(step)) {
      sequence_.recover();
      return false;
    }
    previous = &stage;
  }
  sequence_.append(tokens, drafts);

  const Memory& last = memories_[cached.stages.back().device];
  if (shape.shortlisted) {
    logits_.add_shortlists(*last.mailbox, shape.outputs, last.logits);
  } else if (shape.outputs > 0) {
    logits_.add_rows(*last.mailbox, shape.outputs);
  }
  return true;
}

bool Executor::load(std::istream& from) {
  plans_.clear();  // The caches may grow.
  return sequence_.load(from);
}

const Executor::CachedPlan& Executor::plan_for(const StepShape& shape) {
  if (const auto found = std::ranges::find(plans_, shape, &CachedPlan::shape);
      found != plans_.end()) {
    std::rotate(found, found + 1, plans_.end());
    return plans_.back();
  }
  const Stopwatch planning;
  CachedPlan made{shape};
  const StepLayout layout(sequence_.commands(), model_.stages(), model_.devices(),
                          {shape, options_.fuse, !options_.keep_activations});
  make_room(layout, shape);
  const auto is_large = [](const CachedPlan& plan) { return plan.shape.rows > small_step_rows; };
  if (is_large(made) && std::ranges::count_if(plans_, is_large) == max_prompt_plans) {
    plans_.erase(std::ranges::find_if(plans_, is_large));
  }
  const StepLimits limits{.segment_rows = shape.rows,
                          .pages = sequence_.capacity() / KvCache::page_positions};
  for (const StepLayout::Stage& stage : layout.stages()) {
    if (!made.stages.empty()) mail_.resize(std::max(mail_.size(), made.stages.back().mail_bytes));
    const auto& [activations, mailbox, logits] = memories_[stage.device];
    Stage& bound = made.stages.emplace_back(
        Stage{stage.device, stage.mail_bytes,
              layout.bind(stage, {activations.get(), mailbox.get(), hidden_, logits.get()})});
    bound.plan = device(stage.device).compile(bound.commands, limits);
  }
  log_debug("Planned a step of {} rows, {} with logits, in {:.3f} s", shape.rows, shape.outputs,
            planning.seconds());
  return plans_.emplace_back(std::move(made));
}

// A new buffer ends every plan. So that drafts of each new length do not, small steps take more.
void Executor::make_room(const StepLayout& layout, const StepShape& shape) {
  const bool is_small = shape.rows <= small_step_rows;
  for (int i = 0; i < int(memories_.size()); ++i) {
    const auto grow = [&](std::shared_ptr<Buffer>& buffer, Home home, Device::Reader reader) {
      const size_t bytes = layout.bytes(i, home);
      if (bytes <= (buffer ? buffer->bytes() : 0)) return;
      if (buffer) plans_.clear();
      buffer.reset();
      buffer = device(i).allocate(is_small ? std::bit_ceil(bytes) : bytes, reader);
    };
    grow(memories_[i].activations, Home::Activations, Device::Reader::Device);
    grow(memories_[i].mailbox, Home::Mailbox, Device::Reader::Host);
    grow(memories_[i].logits, Home::Logits, Device::Reader::Device);
  }
}

}  // namespace gannet
