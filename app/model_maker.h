// What `convert` and `quantize` share: their flags, calibration, and writing the file.
#pragma once

#include <string>

#include "app/cli/options/compute_options.h"
#include "engine/files/quantize/file_types.h"

namespace gannet::app {

struct MakerOptions {
  std::string input;   // A GGUF file, or the folder of a checkpoint or of an adapter.
  std::string output;  // Empty for NAME-TYPE.gguf in the present folder.
  const quantizing::FileType* type = nullptr;  // Null for Q8_0, or for an adapter F32.
  std::string base;
  std::string importance;
  std::string calibration_text;
  int chunks = 128;
  bool may_requantize = false;
  ComputeOptions compute;
};

const quantizing::FileType* parse_file_type(const std::string& name);
void declare_maker_flags(Flags& flags, MakerOptions& options);
ExitCode make_model(MakerOptions options);  // Prints the file's path.

}  // namespace gannet::app
