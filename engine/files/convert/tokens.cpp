#include "engine/files/convert/tokens.h"

#include <algorithm>
#include <iterator>
#include <map>

#include "engine/text/tokenizer/keys.h"
#include "engine/text/tokenizer/tags.h"

namespace gannet::convert {
namespace {

using enum TokenType;

// A token that is `normalized` is itself normalized before it is looked for, in normalized text.
// SentencePiece's normalizer thus makes it take the place of a space, and be found only after one.
bool is_changed_by_normalizing(std::string_view text, const Node& tokenizer) {
  const bool has_space = text.find(' ') != text.npos || text.find("\u2581") != text.npos;
  return std::ranges::any_of(steps(tokenizer["normalizer"], "normalizers"), [&](const Node& step) {
    return step["type"].is("Prepend") || (step["type"].is("Replace") && has_space);
  });
}

}  // namespace

TokenizerFiles::TokenizerFiles(const std::filesystem::path& folder)
    : tokenizer(Node::read(folder / "tokenizer.json")),
      settings(Node::read_if_present(folder / "tokenizer_config.json")),
      old_roles(Node::read_if_present(folder / "special_tokens_map.json")),
      old_additions(Node::read_if_present(folder / "added_tokens.json")) {}

Node TokenizerFiles::naming(std::string_view key) const {
  return settings["added_tokens_decoder"] ? settings[key] : old_roles[key].otherwise(settings[key]);
}

std::vector<Node> steps(const Node& component, std::string_view list_key) {
  if (component["type"].is("Sequence")) return component[list_key].elements();
  return component ? std::vector{component} : std::vector<Node>{};
}

// The embeddings may have more rows than there are tokens; those get placeholders.
Tokens::Tokens(const TokenizerFiles& files, uint32_t rows) : types_(rows, Unused) {
  for (uint32_t id = 0; id < rows; ++id) texts_.push_back(fmt::format("[PAD{}]", id));
  const Node model = files.tokenizer["model"];
  const bool has_bytes = model["byte_fallback"].flag_or(false);
  for (const auto& [text, id] : model["vocab"].members()) {
    const bool is_byte = text.size() == 6 && text.starts_with("<0x") && text.ends_with('>');
    add(text, id.natural(), has_bytes && is_byte ? Byte : Normal, id);
  }

  // Of the lists of added tokens, transformers believes the last that has a token.
  const Node listed = files.settings["added_tokens_decoder"];
  if (files.old_additions && !listed) {
    for (const auto& [text, id] : files.old_additions.members()) {
      add(text, id.natural(), UserDefined, id);
    }
  }
  std::map<uint64_t, Node> added;
  for (const Node& token : files.tokenizer["added_tokens"].elements()) {
    added.insert_or_assign(token["id"].natural(), token);
  }
  if (listed) {
    for (const auto& [id, token] : listed.members()) {
      added.insert_or_assign(Node::parse(id, "tokenizer_config.json: a token's id").natural(),
                             token);
    }
  }
  for (const auto& [id, token] : added) add_whole(token, id, files.tokenizer);
  add_named(files);
}

void Tokens::add(std::string_view text, uint64_t id, TokenType type, const Node& place) {
  if (id >= size()) place.refuse("has the id {}, but the model has {} tokens", id, size());
  texts_[id] = text;
  types_[id] = type;
  ids_[std::string(text)] = id;
}

void Tokens::add_whole(const Node& token, uint64_t id, const Node& tokenizer) {
  const std::string& text = token["content"].string();
  // Qwen leaves some markers, such as <|fim_prefix|>, unflagged.
  const bool is_control =
      token["special"].flag_or(false) || (text.starts_with("<|") && text.ends_with("|>"));
  const TokenType type = is_control ? Control : UserDefined;
  add(text, id, tokenizer["model"]["unk_token"].is(text) ? Unknown : type, token);

  if (token["single_word"].flag_or(false)) {
    token["single_word"].refuse("is true for {:?}, which cannot be converted", text);
  }
  if (token["lstrip"].flag_or(false)) take_space_before_.insert(int32_t(id));
  if (token["rstrip"].flag_or(false)) take_space_after_.insert(int32_t(id));
  if (!token["normalized"].flag_or(false)) return;
  if (!is_changed_by_normalizing(text, tokenizer)) {
    found_last_.insert(int32_t(id));
  } else if (!is_control) {  // transformers reads a control token wherever a template puts it.
    token["normalized"].refuse("is true for {:?}, which cannot be converted with this normalizer",
                               text);
  }
}

// transformers makes a special token of any that the settings name, if it is not an added one.
void Tokens::add_named(const TokenizerFiles& files) {
  std::vector<Node> named;
  for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
    const Node list = files.naming(key);
    if (list.is_array()) std::ranges::copy(list.elements(), std::back_inserter(named));
  }
  for (const Node& token : named) {
    if (!find(token)) token.refuse("names a token that tokenizer.json does not have");
  }
  for (const char* key : {"bos_token", "eos_token", "unk_token"})
    named.push_back(files.naming(key));
  for (const Node& token : named) {
    const std::optional<uint32_t> id = find(token);
    // One that is a word or a sign is still needed for plain text.
    if (id && types_[*id] == Normal && is_shaped_like_a_tag(texts_[*id])) types_[*id] = Control;
  }
}

std::optional<uint32_t> Tokens::find(const std::string& text) const {
  const auto entry = ids_.find(text);
  return entry == ids_.end() ? std::nullopt : std::optional(entry->second);
}

std::optional<uint32_t> Tokens::find(const Node& token) const {
  const Node text = token["content"].otherwise(token);
  return text ? find(text.string()) : std::nullopt;
}

bool Tokens::is_added(uint32_t id) const {
  return types_[id] == Control || types_[id] == UserDefined;
}

void Tokens::write(gguf::Writer& writer) const {
  writer.set("tokenizer.ggml.tokens", texts_);
  std::vector<int32_t> types(size());
  std::ranges::transform(types_, types.begin(), [](TokenType type) { return int32_t(type); });
  writer.set("tokenizer.ggml.token_type", types);
  const auto write_set = [&](std::string_view key, const std::set<int32_t>& ids) {
    if (!ids.empty()) writer.set(key, std::vector(ids.begin(), ids.end()));
  };
  write_set(tokenizer_keys::kTakeSpaceBefore, take_space_before_);
  write_set(tokenizer_keys::kTakeSpaceAfter, take_space_after_);
  write_set(tokenizer_keys::kFoundLast, found_last_);
}

}  // namespace gannet::convert
