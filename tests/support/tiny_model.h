// Small models with random weights, which llama.cpp loads too. Link `gannet_tiny_model`.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "engine/gguf/writer.h"
#include "kernels/memory.h"

namespace gannet::test {

inline const std::vector<std::string> architectures = {"llama", "qwen2", "qwen3", "qwen35", "lfm2"};

struct TinyOptions {
  std::string architecture = "llama";
  Format format =
      Format::F32;  // Of the matrices. They are 128 wide, or 256 if the format needs it.
  uint32_t context = 2048;
  std::string chat_template =  // Empty for none.
      "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
      "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";
  uint32_t seed = 1;
};

// The tokenizer is a byte-level BPE in which token i is byte i, and it adds no BOS. Then come "th",
// <|endoftext|> (BOS), <|im_start|>, <|im_end|> (EOS), <think>, </think> and an unused token.
struct TinyModel {
  static constexpr int vocabulary_size = 263;

  struct Tensor {
    Format format;
    std::vector<int64_t> shape;
    std::vector<std::byte> data;
  };

  explicit TinyModel(const TinyOptions& options = {});

  void set_values(const std::string& name, std::vector<int64_t> shape,
                  const std::vector<float>& values);
  std::filesystem::path write(const std::filesystem::path& path) const;  // Returns `path`.

  // A test may change either before it writes.
  gguf::Writer keys;
  std::map<std::string, Tensor> tensors;
};

}  // namespace gannet::test
