// What a specimen shows of a device: whether it is right, and how fast it is.
#pragma once

#include "engine/tuning/specimen.h"

namespace gannet {

// The first command that the device gets wrong, in steps of one, a few and many rows.
std::optional<std::string> find_wrong_command(const Subject& subject, Device& device);

// Of a real specimen's steps.
struct Speed {
  static constexpr Trial::Shape generation_shape{.rows = 1, .position = 1024, .pages = 8};
  static constexpr Trial::Shape prompt_shape{.rows = 256, .position = 256, .pages = 8};

  double generation_seconds = 0;
  double prompt_seconds = 0;
  double generation_bytes = 0;
  double prompt_flops = 0;

  // For a question of 512 tokens and an answer of 128.
  double turn_seconds() const { return 2 * prompt_seconds + 128 * generation_seconds; }
  std::string text() const;
};

Speed measure_speed(const Subject& subject, Device& device);

}  // namespace gannet
