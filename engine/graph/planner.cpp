#include "engine/graph/planner.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "engine/graph/fusion.h"
#include "kernels/base/arithmetic.h"
#include "kernels/base/error.h"
#include "kernels/operands.h"

namespace gannet {
namespace {

void set_rows(std::span<Command> commands, int rows) {
  for (Command& command : commands) {
    for (View* view : operands(command).views()) view->rows = rows;
  }
}

// Past the last command that looks back, a token matters only for its own logits.
void narrow_tail(std::vector<Command>& commands, int outputs) {
  const auto tail = std::find_if(commands.rbegin(), commands.rend(), looks_back).base();
  set_rows({tail, commands.end()}, outputs);
  if (outputs == 0) commands.erase(tail, commands.end());
}

// Hands out the lowest free range of floats.
class Arena {
 public:
  size_t take(size_t floats) {
    constexpr size_t alignment = 64;  // 256 bytes: the most that a GPU asks of a binding.
    floats = round_up(floats, alignment);
    size_t start = 0;
    for (const auto& [first, end] : taken_) {
      if (start + floats <= first) break;
      start = end;
    }
    taken_[start] = start + floats;
    size_ = std::max(size_, start + floats);
    return start;
  }
  void give_back(size_t start) { taken_.erase(start); }
  size_t size() const { return size_; }

 private:
  std::map<size_t, size_t> taken_;
  size_t size_ = 0;
};

}  // namespace

StepLayout::StepLayout(std::vector<Command> commands, const StagedGraph& graph,
                       std::span<Device* const> devices, const PlanOptions& options)
    : graph_(graph), activation_bytes_(devices.size()), mailbox_bytes_(devices.size()) {
  const Supports supports = [&](const Command& command) {
    return devices[graph.device_of(command)]->supports(command);
  };
  set_rows(commands, options.tokens);
  if (options.fuse) fuse_mixers(commands, supports);
  narrow_tail(commands, options.outputs);
  if (options.fuse) fuse_products(commands, supports);
  for (const Command& command : commands) {
    if (supports(command)) continue;
    fail("{} cannot run {}", devices[graph.device_of(command)]->info().name, describe(command));
  }
  lay_out(commands, options);
  cut_into_stages(std::move(commands));
}

void StepLayout::lay_out(std::vector<Command>& commands, const PlanOptions& options) {
  struct Life {
    size_t last_use = 0;
    size_t start = 0;
    int rows = 0;
  };
  std::unordered_map<const Buffer*, Life> lives;
  for (size_t i = 0; i < commands.size(); ++i) {
    for (const View* view : operands(commands[i]).views()) lives[view->buffer].last_use = i;
  }
  std::vector<Arena> arenas(activation_bytes_.size());
  for (size_t i = 0; i < commands.size(); ++i) {
    const int device = graph_.device_of(commands[i]);
    Arena& arena = arenas[device];
    const Operands all = operands(commands[i]);
    for (const View* view : all.outputs) {
      Life& life = lives[view->buffer];
      life.rows = view->rows;
      if (!graph_.is_mail(*view)) life.start = arena.take(size_t(view->rows) * view->stride);
    }
    for (View* view : all.views()) {
      if (graph_.is_mail(*view)) continue;
      const Life& life = lives[view->buffer];
      // A reader with fewer rows than the writer wants the last ones.
      view->offset += life.start + size_t(life.rows - view->rows) * view->stride;
      if (options.reuse_memory && life.last_use == i) arena.give_back(life.start);
    }
    activation_bytes_[device] = arena.size() * sizeof(float);
  }
}

// Mail is read in the order in which it was written, so both sides find the same places.
void StepLayout::cut_into_stages(std::vector<Command> commands) {
  size_t received_bytes = 0;
  for (Command& command : commands) {
    const int device = graph_.device_of(command);
    if (stages_.empty() || stages_.back().device != device) {
      stages_.push_back({device});
      received_bytes = 0;
    }
    const auto place_mail = [&](const std::vector<View*>& views, size_t& bytes) {
      for (View* view : views) {
        if (!graph_.is_mail(*view)) continue;
        view->offset = bytes / sizeof(float);
        bytes += sizeof(float) * view->rows * view->stride;
        mailbox_bytes_[device] = std::max(mailbox_bytes_[device], bytes);
      }
    };
    const Operands all = operands(command);
    place_mail(all.inputs, received_bytes);
    place_mail(all.outputs, stages_.back().mail_bytes);
    stages_.back().commands.push_back(std::move(command));
  }
}

std::vector<Command> StepLayout::bind(const Stage& stage, Buffer* activations,
                                      Buffer* mailbox) const {
  std::vector<Command> bound = stage.commands;
  for (Command& command : bound) {
    for (View* view : operands(command).views()) {
      view->buffer = graph_.is_mail(*view) ? mailbox : activations;
    }
  }
  return bound;
}

}  // namespace gannet
