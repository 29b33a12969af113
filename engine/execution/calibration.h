// Gathers an importance matrix, by running a model on a text.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "engine/execution/model.h"
#include "engine/execution/session.h"
#include "engine/files/quantize/importance.h"

namespace gannet {

class Calibration {
 public:
  Calibration(const Model& model, SessionOptions options);

  void read(std::span<const Token> chunk);  // From an empty state.
  quantizing::Importance result() const;

 private:
  // Of one tensor's inputs.
  struct Sums {
    std::vector<double> squares;  // For each matrix of a stack, a run of columns.
    std::vector<int64_t> inputs;  // For each matrix.
  };

  void measure(Device& device, const Command& command);

  const Model& model_;
  std::map<std::string, Sums> sums_;
  std::vector<float> input_, experts_;  // Of the command in hand.
  Session session_;
};

}  // namespace gannet
