#include "engine/execution/executor.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/base/log.h"
#include "kernels/base/stopwatch.h"
#include "kernels/operands.h"

namespace gannet {
namespace {

// Of those for prompts: a full batch, and the ends of two. The others are for small segments.
constexpr int max_prompt_plans = 3, max_small_plans = 96;

bool is_small(const StepLimits& limits) { return limits.segment_rows <= small_step_rows; }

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

// Each class is a plan of its own, and the first three are where GPUs change their geometry.
int page_class(int length) {
  const int pages = pages_for(length);
  return pages <= 2 ? 2 : pages <= 8 ? 8 : int(std::bit_ceil(unsigned(std::max(pages, 32))));
}

Executor::Executor(const Model& model, const SessionOptions& options)
    : model_(model),
      options_(options),
      pool_(model, options),
      logits_(model.output_device(), model.graph().logits()),
      memories_(model.devices().size()) {}

SessionMemory Executor::memory() const {
  SessionMemory memory = pool_.memory();
  for (const auto& [activations, mailbox, logits] : memories_) {
    for (const Buffer* buffer : {activations.get(), mailbox.get(), logits.get()}) {
      if (buffer != nullptr) memory.activations += buffer->bytes();
    }
  }
  return memory;
}

void Executor::prepare(std::span<const Extension> extensions, const StepShape& shape) {
  tokens_.clear();
  segments_.clear();
  StepLimits limits{.segments = int(extensions.size()), .is_exact = shape.is_exact};
  for (const auto& [sequence, tokens, drafts] : extensions) {
    const Segment& segment =
        segments_.emplace_back(sequence->begin_step(int(tokens.size()), drafts));
    tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
    limits.segment_rows = std::max(limits.segment_rows, segment.rows);
    limits.pages = std::max(limits.pages, page_class(segment.position + segment.rows));
  }
  if (std::exchange(pool_version_, pool_.version()) != pool_.version()) plans_.clear();
  plan_for(shape, limits);
}

bool Executor::step(std::span<const Extension> extensions, const StepShape& shape,
                    const std::atomic<bool>* cancel) {
  prepare(extensions, shape);
  const CachedPlan& cached = plans_.back();
  // One token is soon done, and stopping halfway would lose the recurrent state.
  const Step step{tokens_, segments_, shape.rows > 1 ? cancel : nullptr};
  const Stage* previous = nullptr;
  for (const Stage& stage : cached.stages) {
    if (previous != nullptr && previous->mail_bytes > 0) {
      device(previous->device)
          .pass(*memories_[previous->device].mailbox, device(stage.device),
                *memories_[stage.device].mailbox, std::span(mail_).first(previous->mail_bytes));
    }
    if (options_.before_command) options_.before_command(device(stage.device), stage.commands[0]);
    if (profile_ != nullptr) {
      add_to_profile(*profile_, stage.plan->profile(step), stage.commands, segments_[0].position);
    } else if (!stage.plan->run(step)) {
      for (const Extension& extension : extensions) extension.sequence->recover();
      return false;
    }
    previous = &stage;
  }
  for (const auto& [sequence, tokens, drafts] : extensions) sequence->append(tokens, drafts);

  const Memory& last = memories_[cached.stages.back().device];
  if (shape.shortlisted) {
    logits_.add_shortlists(*last.mailbox, shape.outputs, last.logits);
  } else if (shape.outputs > 0) {
    logits_.add_rows(*last.mailbox, shape.outputs);
  }
  return true;
}

// Leaves the plan last in `plans_`.
void Executor::plan_for(const StepShape& shape, const StepLimits& limits) {
  const auto found = std::ranges::find_if(
      plans_, [&](const CachedPlan& plan) { return plan.shape == shape && plan.limits == limits; });
  if (found != plans_.end()) return void(std::rotate(found, found + 1, plans_.end()));

  const Stopwatch planning;
  CachedPlan made{shape, limits};
  const StepLayout layout(pool_.commands(), model_.stages(), model_.devices(),
                          {shape, options_.fuse, !options_.keep_activations});
  make_room(layout, limits);
  const auto is_alike = [&](const CachedPlan& plan) {
    return is_small(plan.limits) == is_small(limits);
  };
  if (std::ranges::count_if(plans_, is_alike) ==
      (is_small(limits) ? max_small_plans : max_prompt_plans)) {
    plans_.erase(std::ranges::find_if(plans_, is_alike));
  }
  for (const StepLayout::Stage& stage : layout.stages()) {
    if (!made.stages.empty()) mail_.resize(std::max(mail_.size(), made.stages.back().mail_bytes));
    const auto& [activations, mailbox, logits] = memories_[stage.device];
    const std::vector<Command> bound =
        layout.bind(stage, {activations.get(), mailbox.get(), hidden_, logits.get()});
    const ptrdiff_t length = options_.before_command ? 1 : std::ssize(bound);
    for (auto first = bound.begin(); first != bound.end(); first += length) {
      Stage& own = made.stages.emplace_back(Stage{stage.device, 0, {first, first + length}});
      own.plan = device(stage.device).compile(own.commands, limits);
    }
    made.stages.back().mail_bytes = stage.mail_bytes;
  }
  log_debug("Planned a step of {} rows, {} with logits, in {:.3f} s", shape.rows, shape.outputs,
            planning.seconds());
  plans_.push_back(std::move(made));
}

// A new buffer ends every plan. So that drafts of each new length do not, small steps take more.
void Executor::make_room(const StepLayout& layout, const StepLimits& limits) {
  for (int i = 0; i < int(memories_.size()); ++i) {
    const auto grow = [&](std::shared_ptr<Buffer>& buffer, Home home, Device::Reader reader) {
      const size_t bytes = layout.bytes(i, home);
      if (bytes <= (buffer ? buffer->bytes() : 0)) return;
      if (buffer) plans_.clear();
      buffer.reset();
      buffer = device(i).allocate(is_small(limits) ? std::bit_ceil(bytes) : bytes, reader);
    };
    grow(memories_[i].activations, Home::Activations, Device::Reader::Device);
    grow(memories_[i].mailbox, Home::Mailbox, Device::Reader::Host);
    grow(memories_[i].logits, Home::Logits, Device::Reader::Device);
  }
}

}  // namespace gannet
