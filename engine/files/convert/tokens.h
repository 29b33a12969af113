#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/files/gguf/writer.h"
#include "engine/files/json_node.h"
#include "engine/text/tokenizer/vocabulary.h"

namespace gannet::convert {

// The files that describe a checkpoint's tokenizer. All but the first may be absent.
struct TokenizerFiles {
  explicit TokenizerFiles(const std::filesystem::path& folder);

  // A setting that names tokens, such as `eos_token`, from whichever file transformers takes it.
  Node naming(std::string_view key) const;

  Node tokenizer;      // tokenizer.json
  Node settings;       // tokenizer_config.json
  Node old_roles;      // special_tokens_map.json
  Node old_additions;  // added_tokens.json
};

// The steps of a normalizer or the like, which is absent, one step, or a Sequence.
std::vector<Node> steps(const Node& component, std::string_view list_key);

// A checkpoint's tokens, one for each row of its embeddings.
class Tokens {
 public:
  Tokens(const TokenizerFiles& files, uint32_t rows);

  uint32_t size() const { return uint32_t(texts_.size()); }
  std::optional<uint32_t> find(const std::string& text) const;
  // Of a setting that is a token's text, or an object with it as `content`.
  std::optional<uint32_t> find(const Node& token) const;
  bool is_added(uint32_t id) const;

  void write(gguf::Writer& writer) const;

 private:
  void add(std::string_view text, uint64_t id, TokenType type, const Node& place);
  void add_whole(const Node& token, uint64_t id, const Node& tokenizer);
  void add_named(const TokenizerFiles& files);

  std::vector<std::string> texts_;
  std::vector<TokenType> types_;
  std::unordered_map<std::string, uint32_t> ids_;
  std::set<int32_t> take_space_before_, take_space_after_, found_last_;
};

}  // namespace gannet::convert
