// Small models with random weights, which llama.cpp loads too. Link `gannet_tiny_model`.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "engine/files/gguf/writer.h"
#include "kernels/memory.h"

namespace gannet::test {

// Those whose layers are five commands, and the others. What follows a _ names a variant.
inline const std::vector<std::string> plain_architectures = {"llama", "qwen2", "qwen3", "qwen35",
                                                             "lfm2"};
inline const std::vector<std::string> other_architectures = {
    "mixtral",    "qwen3moe",     "qwen35moe", "lfm2moe",        "gemma4",
    "gemma4_moe", "gemma4_small", "deepseek2", "deepseek2_lite", "gemma3",
    "gptoss",     "qwen3next",    "lfm3"};
inline const std::vector<std::string> architectures = [] {
  std::vector<std::string> all = plain_architectures;
  all.insert(all.end(), other_architectures.begin(), other_architectures.end());
  return all;
}();

inline const std::vector<std::string> head_architectures = {"qwen35", "qwen35moe", "deepseek2"};

struct TinyOptions {
  std::string architecture = "llama";
  Format format =
      Format::F32;  // Of the matrices. They are 128 wide, or 256 if the format needs it.
  uint32_t context = 2048;
  std::string chat_template =  // Empty for none.
      "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
      "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";
  uint32_t seed = 1;
  bool has_head = false;      // A draft head: in qwen35, qwen35moe or deepseek2.
  uint32_t extra_tokens = 0;  // Unused ones, after the usual vocabulary.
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
