// A stage is a run of commands on one device. Each device has a mailbox, a buffer that the host can
// reach: a stage first copies what it needs out of that, and last copies into it what the next one
// needs, or the logits.
#pragma once

#include <unordered_map>

#include "engine/graph/graph.h"

namespace gannet {

// The buffer that a value is in.
enum class Home { Activations, Mailbox, Hidden, Logits };

// A graph's commands with those copies among them. No activation is on two devices, so no fusion
// joins commands of two.
class StagedGraph {
 public:
  // `device_of_command` has the device of each of the graph's commands.
  StagedGraph(const Graph& graph, std::span<const int> device_of_command);

  std::span<const Command> commands() const { return commands_; }
  int device_of(const Command& command) const;  // One of those, or a fusion of them.
  Home home_of(const View& view) const { return sites_.at(view.buffer).home; }

 private:
  struct Site {
    int device = 0;
    Home home = Home::Activations;
  };

  View place_like(const View& whole, Site site);

  std::vector<Command> commands_;
  std::deque<Placeholder> copies_;
  std::unordered_map<const Buffer*, Site> sites_;
};

}  // namespace gannet
