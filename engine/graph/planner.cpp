#include "engine/graph/planner.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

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

// Past the last command that looks back, a token matters only for its own results.
auto tail_of(std::vector<Command>& commands) {
  return std::find_if(commands.rbegin(), commands.rend(), looks_back).base();
}

void narrow_tail(std::vector<Command>& commands, int outputs) {
  const auto tail = tail_of(commands);
  set_rows({tail, commands.end()}, outputs);
  if (outputs == 0) commands.erase(tail, commands.end());
}

// No command only appends to a cache. The least work that does is for each key to attend to itself,
// and then what would make the queries can go.
void keep_only_appending(std::vector<Command>& commands, const StagedGraph& graph) {
  std::unordered_set<const Buffer*> needed;
  std::vector<Command> kept;
  for (auto command = commands.rbegin(); command != commands.rend(); ++command) {
    const auto is_needed = [&](const View& view) {
      return needed.contains(view.buffer) || graph.home_of(view) == Home::Mailbox;
    };
    if (auto* attention = std::get_if<Attention>(&*command)) {
      attention->query = attention->key;
      attention->window = 1;
      attention->output.width = attention->heads() * attention->value_size();
    } else if (std::ranges::none_of(outputs(*command), is_needed)) {
      continue;
    }
    for (const View& view : inputs(*command)) needed.insert(view.buffer);
    kept.push_back(*command);
  }
  commands.assign(kept.rbegin(), kept.rend());
}

// For each command, the activations whose values it is the last to use.
std::vector<std::vector<const Buffer*>> find_last_uses(std::span<const Command> commands) {
  std::vector<std::vector<const Buffer*>> last_uses(commands.size());
  std::unordered_set<const Buffer*> read_later;
  for (size_t i = commands.size(); i-- > 0;) {
    for (const View& view : outputs(commands[i])) {
      if (read_later.erase(view.buffer) == 0) last_uses[i].push_back(view.buffer);
    }
    for (const View& view : inputs(commands[i])) {
      if (read_later.insert(view.buffer).second) last_uses[i].push_back(view.buffer);
    }
  }
  return last_uses;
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
    : graph_(graph), shape_(options.shape), bytes_(devices.size()) {
  const Supports supports = [&](const Command& command) {
    return devices[graph.device_of(command)]->supports(command);
  };
  set_rows(commands, shape_.rows);
  if (shape_.only_appends) keep_only_appending(commands, graph);
  if (options.fuse) fuse_mixers(commands, supports);
  std::vector<Command> hidden_tail = take_hidden_tail(commands);
  narrow_tail(commands, shape_.outputs);
  if (options.fuse) fuse_products(commands, supports);
  if (options.fuse) fuse_products(hidden_tail, supports);
  commands.insert(tail_of(commands), hidden_tail.begin(), hidden_tail.end());
  for (const Command& command : commands) {
    if (supports(command)) continue;
    fail("{} cannot run {}", devices[graph.device_of(command)]->info().name, describe(command));
  }
  lay_out(commands, options.reuse_memory);
  cut_into_stages(std::move(commands));
  if (shape_.shortlisted) add_shortlist();
}

Home StepLayout::home_of(const View& view) const {
  if (view.buffer == &shortlists_) return Home::Mailbox;
  const Home home = graph_.home_of(view);
  return home == Home::Logits && !shape_.shortlisted ? Home::Mailbox : home;
}

// A product rounds differently with more rows. So if more rows need hidden states than need logits,
// they run a copy of the tail, which this returns, and the logits stay what they would be without.
std::vector<Command> StepLayout::take_hidden_tail(std::vector<Command>& commands) const {
  const auto tail = tail_of(commands);
  const auto writer = std::find_if(tail, commands.end(), [&](const Command& command) {
    return home_of(outputs(command).front()) == Home::Hidden;
  });
  if (writer == commands.end()) return {};
  const bool needs_copy = shape_.hidden == HiddenRows::All && shape_.outputs < shape_.rows;
  std::vector<Command> copy(tail, needs_copy ? writer + 1 : tail);
  if (needs_copy || shape_.hidden == HiddenRows::None) commands.erase(writer);
  return copy;
}

void StepLayout::lay_out(std::vector<Command>& commands, bool reuse_memory) {
  struct Place {
    size_t start = 0;
    int rows = 0;
  };
  std::unordered_map<const Buffer*, Place> places;
  const auto last_uses = find_last_uses(commands);
  std::vector<Arena> arenas(bytes_.size());
  for (size_t i = 0; i < commands.size(); ++i) {
    const int device = graph_.device_of(commands[i]);
    Arena& arena = arenas[device];
    const Operands all = operands(commands[i]);
    for (const View* view : all.outputs) {
      if (home_of(*view) != Home::Activations) continue;
      places[view->buffer] = {arena.take(size_t(view->rows) * view->stride), view->rows};
    }
    for (View* view : all.views()) {
      const auto place = places.find(view->buffer);
      if (place == places.end()) continue;
      // A reader with fewer rows than the writer wants the last ones.
      view->offset += place->second.start + size_t(place->second.rows - view->rows) * view->stride;
    }
    for (const Buffer* used_up : last_uses[i]) {
      if (reuse_memory && places.contains(used_up)) arena.give_back(places[used_up].start);
    }
    need(device, Home::Activations, arena.size() * sizeof(float));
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
        if (home_of(*view) != Home::Mailbox) continue;
        view->offset = bytes / sizeof(float);
        bytes += sizeof(float) * view->rows * view->stride;
        need(device, Home::Mailbox, bytes);
      }
    };
    const Operands all = operands(command);
    place_mail(all.inputs, received_bytes);
    place_mail(all.outputs, stages_.back().mail_bytes);
    stages_.back().commands.push_back(std::move(command));
  }
}

void StepLayout::add_shortlist() {
  Stage& last = stages_.back();
  const View logits = outputs(last.commands.back()).front();
  const View lists{&shortlists_, 0, logits.rows, Shortlist::width, Shortlist::width};
  last.commands.emplace_back(Shortlist{logits, lists});
  last.mail_bytes = sizeof(float) * lists.rows * lists.stride;
  need(last.device, Home::Logits, sizeof(float) * logits.rows * logits.stride);
  need(last.device, Home::Mailbox, last.mail_bytes);
}

void StepLayout::need(int device, Home home, size_t bytes) {
  size_t& most = bytes_[device][size_t(home)];
  most = std::max(most, bytes);
}

std::vector<Command> StepLayout::bind(const Stage& stage, const ByHome<Buffer*>& buffers) const {
  std::vector<Command> bound = stage.commands;
  for (Command& command : bound) {
    for (View* view : operands(command).views()) {
      view->buffer = buffers[size_t(home_of(*view))];
    }
  }
  return bound;
}

}  // namespace gannet
