#include "engine/graph/stages.h"

#include <algorithm>
#include <map>

#include "kernels/operands.h"

namespace gannet {
namespace {

struct Holding {
  View whole;
  std::vector<size_t> readers;
  std::map<int, Buffer*> copies;  // By device.
};

}  // namespace

StagedGraph::StagedGraph(const Graph& graph, std::span<const int> device_of_command) {
  const std::span<const Command> original = graph.commands();
  std::map<size_t, Holding> activations;  // By their placeholders' indices.
  for (size_t i = 0; i < original.size(); ++i) {
    for (const View& view : outputs(original[i]))
      activations[placeholder(view.buffer).index].whole = view;
    for (const View& view : inputs(original[i]))
      activations[placeholder(view.buffer).index].readers.push_back(i);
  }

  // A value moves on if a device that lacks it reads it before its holder's next turn.
  const auto cross = [&](size_t at) {
    const int from = device_of_command[at - 1], to = device_of_command[at];
    const size_t next_turn =
        std::find(device_of_command.begin() + ptrdiff_t(at), device_of_command.end(), from) -
        device_of_command.begin();
    std::vector<Command> arrivals;
    for (auto& entry : activations) {
      Holding& value = entry.second;
      const auto is_waiting = [&](size_t reader) {
        return reader >= at && reader < next_turn &&
               !value.copies.contains(device_of_command[reader]);
      };
      if (!value.copies.contains(from) || value.copies.contains(to) ||
          std::ranges::none_of(value.readers, is_waiting)) {
        continue;
      }
      View held = value.whole;
      held.buffer = value.copies[from];
      commands_.emplace_back(
          Scale{.input = held, .output = place_like(held, {from, Home::Mailbox})});
      const View arrived = place_like(held, {to});
      arrivals.emplace_back(
          Scale{.input = place_like(held, {to, Home::Mailbox}), .output = arrived});
      value.copies[to] = arrived.buffer;
    }
    commands_.insert(commands_.end(), arrivals.begin(), arrivals.end());
  };

  for (size_t i = 0; i < original.size(); ++i) {
    if (i > 0 && device_of_command[i] != device_of_command[i - 1]) cross(i);
    const Operands all = operands(commands_.emplace_back(original[i]));
    for (View* view : all.inputs) {
      if (view->buffer == graph.hidden_input().buffer) {
        sites_[view->buffer] = {device_of_command[i], Home::Hidden};
        continue;
      }
      view->buffer = activations[placeholder(view->buffer).index].copies.at(device_of_command[i]);
    }
    for (const View* view : all.outputs) {
      activations[placeholder(view->buffer).index].copies[device_of_command[i]] = view->buffer;
      sites_[view->buffer] = {device_of_command[i]};
    }
  }
  sites_[graph.logits().buffer].home = Home::Logits;
  if (graph.hidden_output()) sites_[graph.hidden_output().buffer].home = Home::Hidden;
}

View StagedGraph::place_like(const View& whole, Site site) {
  View view = whole;
  view.buffer = &copies_.emplace_back(copies_.size(), whole.width);
  sites_[view.buffer] = site;
  return view;
}

int StagedGraph::device_of(const Command& command) const {
  return sites_.at(outputs(command).front().buffer).device;
}

}  // namespace gannet
