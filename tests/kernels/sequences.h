#pragma once

#include <map>

#include "tests/kernels/rig.h"

namespace gannet::test {

// Takes a few sequences through a rig's steps, each with a state and pages in a shuffled order.
class Sequences {
 public:
  static constexpr int count = 3;

  // One segment of a step.
  struct Part {
    int sequence = 0;
    int rows = 0;
    int drafts = 0;
    int kept = 0;  // Of the drafts.
  };
  using Steps = std::vector<std::vector<Part>>;
  using Place = std::pair<int, int>;  // A sequence and a position.

  // Window tables name another sequence's page where a row of `window` cannot see.
  Sequences(Rig& rig, int pages_each, int window = 0);

  size_t cache_bytes(Format format, int width) const;
  int length(int sequence) const { return next_[sequence].position; }
  void restart_at(int sequence, int position);

  // For use in `make`. A row's values depend only on its place, and on whether it will be kept.
  View input(int width, float amplitude = 1);

  // Steps of as many rows share a plan. Returns the last command's output for each row that is
  // kept.
  std::map<Place, std::vector<float>> run(const Steps& steps, const Rig::Make& make);

 private:
  struct Row {
    Place place;
    bool is_kept;
  };

  std::vector<Segment> begin_step(const std::vector<Part>& parts);

  Rig& rig_;
  const int pages_each_;
  const int window_;
  std::vector<int32_t> pages_;  // Each sequence's table in turn.
  std::vector<int32_t> window_pages_;
  std::vector<int32_t> step_window_pages_;
  Segment next_[count];
  std::vector<Row> rows_;  // Of the step that runs.
  int inputs_ = 0;         // Of the plan being made.
};

}  // namespace gannet::test
