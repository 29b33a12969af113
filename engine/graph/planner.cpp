#include "engine/graph/planner.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "engine/graph/fusion.h"
#include "kernels/arithmetic.h"
#include "kernels/error.h"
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

Schedule::Schedule(std::vector<Command> commands, const Device& device, const PlanOptions& options)
    : commands_(std::move(commands)), logits_(outputs(commands_.back()).front().buffer) {
  set_rows(commands_, options.tokens);
  if (options.fuse) fuse_mixers(commands_, device);
  narrow_tail(commands_, options.outputs);
  if (options.fuse) fuse_products(commands_, device);
  for (const Command& command : commands_) {
    if (!device.supports(command)) fail("{} cannot run {}", device.info().name, describe(command));
  }
  lay_out(options.reuse_memory);
}

void Schedule::lay_out(bool reuse_memory) {
  struct Life {
    size_t last_use = 0;
    size_t start = 0;
    int rows = 0;
  };
  std::unordered_map<const Buffer*, Life> lives;
  for (size_t i = 0; i < commands_.size(); ++i) {
    for (const View* view : operands(commands_[i]).views()) lives[view->buffer].last_use = i;
  }
  Arena arena;
  for (size_t i = 0; i < commands_.size(); ++i) {
    const Operands all = operands(commands_[i]);
    for (const View* view : all.outputs) {
      Life& life = lives[view->buffer];
      life.rows = view->rows;
      if (view->buffer != logits_) life.start = arena.take(size_t(view->rows) * view->stride);
    }
    for (View* view : all.views()) {
      if (view->buffer == logits_) continue;
      const Life& life = lives[view->buffer];
      // A reader with fewer rows than the writer wants the last ones.
      view->offset += life.start + size_t(life.rows - view->rows) * view->stride;
      if (reuse_memory && life.last_use == i) arena.give_back(life.start);
    }
  }
  activation_floats_ = arena.size();
}

std::vector<Command> Schedule::bind(Buffer* activations, Buffer* logits) const {
  std::vector<Command> bound = commands_;
  for (Command& command : bound) {
    for (View* view : operands(command).views()) {
      view->buffer = view->buffer == logits_ ? logits : activations;
    }
  }
  return bound;
}

}  // namespace gannet
