#include "engine/convert/vocabulary.h"

#include <algorithm>
#include <optional>
#include <unordered_map>

namespace gannet::convert {
namespace {

namespace fs = std::filesystem;

enum TokenType : int32_t { Normal = 1, Unknown, Control, UserDefined, Unused, Byte };

struct Tokens {
  std::vector<std::string> texts;
  std::vector<int32_t> types;
  std::unordered_map<std::string, uint32_t> ids;
};

// The steps of a normalizer or a pre-tokenizer, which is absent, one step, or a Sequence.
std::vector<Node> steps(const Node& stage, std::string_view list_key) {
  if (stage["type"].is("Sequence")) return stage[list_key].elements();
  return stage ? std::vector{stage} : std::vector<Node>{};
}

// The embeddings may have more rows than there are tokens; those get placeholders.
Tokens read_tokens(const Node& tokenizer, const Node& settings, uint32_t rows) {
  Tokens tokens{.types = std::vector<int32_t>(rows, Unused)};
  for (uint32_t id = 0; id < rows; ++id) tokens.texts.push_back(fmt::format("[PAD{}]", id));
  const auto add = [&](std::string_view text, uint64_t id, TokenType type, const Node& place) {
    if (id >= rows) place.refuse("has the id {}, but the model has {} tokens", id, rows);
    tokens.texts[id] = text;
    tokens.types[id] = type;
    tokens.ids[std::string(text)] = id;
  };

  const Node model = tokenizer["model"];
  const bool has_bytes = model["byte_fallback"].flag_or(false);
  for (const auto& [text, id] : model["vocab"].members()) {
    const bool is_byte = text.size() == 6 && text.starts_with("<0x") && text.ends_with('>');
    add(text, id.natural(), has_bytes && is_byte ? Byte : Normal, id);
  }

  const auto add_whole = [&](const Node& token, uint64_t id) {
    const std::string& text = token["content"].string();
    // Qwen leaves some markers, such as <|fim_prefix|>, unflagged.
    const bool is_marker = text.starts_with("<|") && text.ends_with("|>");
    const TokenType type = token["special"].flag_or(false) || is_marker ? Control : UserDefined;
    add(text, id, model["unk_token"].is(text) ? Unknown : type, token);
  };
  for (const Node& token : tokenizer["added_tokens"].elements()) {
    add_whole(token, token["id"].natural());
  }
  // transformers also adds those that only the settings list.
  if (const Node listed = settings["added_tokens_decoder"]) {
    for (const auto& [id, token] : listed.members()) {
      add_whole(token, Node::parse(id, "tokenizer_config.json: a token's id").natural());
    }
  }
  return tokens;
}

// Each as "left right". Newer files store a pair.
std::vector<std::string> read_merges(const Node& model) {
  std::vector<std::string> merges;
  for (const Node& merge : model["merges"].elements()) {
    std::string& text = merges.emplace_back(merge.is_array() ? "" : merge.string());
    if (merge.is_array()) {
      for (const Node& side : merge.elements()) text += (text.empty() ? "" : " ") + side.string();
    }
    if (std::ranges::count(text, ' ') != 1) merge.refuse("is not two tokens without spaces");
  }
  return merges;
}

// GGUF names the way that text is split, where tokenizer.json spells it out.
std::string_view split_name(const Node& pre_tokenizer, std::string_view architecture) {
  const auto pattern = [](std::string_view digits) {
    return fmt::format(R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{})"
                       R"(| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
                       digits);
  };
  const std::vector<Node> list = steps(pre_tokenizer, "pretokenizers");
  if (!list.empty() && list.size() <= 2 && list.back()["type"].is("ByteLevel") &&
      !list.back()["add_prefix_space"].flag_or(true)) {
    const Node regex = list[0]["pattern"]["Regex"];
    if (list.back()["use_regex"].flag_or(true)) {
      if (list.size() == 1) return "gpt-2";
      if (list[0]["individual_digits"].flag_or(false)) return "smollm";
    } else if (regex.is(pattern(R"(\p{N})"))) {
      return "qwen2";
    } else if (regex.is(pattern(R"(\p{N}{1,3})"))) {
      return architecture == "lfm2" ? "lfm2" : "llama-bpe";
    }
  }
  pre_tokenizer.refuse("is not Llama 3's, Qwen's, LFM2's, SmolLM's or GPT-2's");
}

void set_byte_level(const Node& tokenizer, std::string_view architecture, gguf::Writer& writer) {
  for (const Node& step : steps(tokenizer["normalizer"], "normalizers")) {
    if (!step["type"].is("NFC")) step.refuse("changes the text in a way that GGUF cannot express");
  }
  writer.set("tokenizer.ggml.model", "gpt2");
  writer.set("tokenizer.ggml.pre", split_name(tokenizer["pre_tokenizer"], architecture));
  writer.set("tokenizer.ggml.merges", read_merges(tokenizer["model"]));
}

// SentencePiece joins the pair whose result scores highest, so a token scores by its first merge.
void set_sentence_piece(const Node& tokenizer, const Tokens& tokens, gguf::Writer& writer) {
  std::vector<std::string> merges = read_merges(tokenizer["model"]);
  std::vector<float> scores(tokens.texts.size(), -float(merges.size()));
  for (size_t rank = 0; rank < merges.size(); ++rank) {
    std::erase(merges[rank], ' ');
    const auto token = tokens.ids.find(merges[rank]);
    if (token == tokens.ids.end()) continue;
    scores[token->second] = std::max(scores[token->second], -float(rank));
  }

  bool adds_space = false;
  for (const Node& step : steps(tokenizer["normalizer"], "normalizers")) {
    adds_space |= step["type"].is("Prepend");
  }
  for (const Node& step : steps(tokenizer["pre_tokenizer"], "pretokenizers")) {
    if (!step["type"].is("Metaspace")) step.refuse("splits text in a way that GGUF cannot express");
    adds_space |= !step["prepend_scheme"].is("never");
  }
  writer.set("tokenizer.ggml.model", "llama");
  writer.set("tokenizer.ggml.pre", "default");
  writer.set("tokenizer.ggml.scores", scores);
  writer.set("tokenizer.ggml.add_space_prefix", adds_space);
}

bool starts_with_special_token(const Node& post_processor) {
  return std::ranges::any_of(steps(post_processor, "processors"), [](const Node& step) {
    const std::vector<Node> sequence = step["single"].elements();
    return !sequence.empty() && sequence.front()["SpecialToken"];
  });
}

// An id or a list of them. Some checkpoints write -1 for none.
std::vector<uint32_t> read_ids(const Node& ids, const Tokens& tokens) {
  std::vector<uint32_t> result;
  for (const Node& id : ids.is_array() ? ids.elements() : std::vector{ids}) {
    if (id.real_or(-1) >= 0 && id.natural() < tokens.texts.size()) result.push_back(id.natural());
  }
  return result;
}

// The tokenizer's settings spell a role's token; failing that, config.json numbers it.
std::optional<uint32_t> find_role(const std::string& role, const Node& settings, const Node& config,
                                  const Tokens& tokens) {
  const Node token = settings[role + "_token"];
  if (const Node text = token["content"].otherwise(token)) {
    const auto entry = tokens.ids.find(text.string());
    if (entry != tokens.ids.end()) return entry->second;
  }
  const std::vector<uint32_t> ids = read_ids(config[role + "_token_id"], tokens);
  return ids.empty() ? std::nullopt : std::optional(ids.front());
}

void set_roles(const Node& settings, const Node& config, const Node& generation,
               const Tokens& tokens, gguf::Writer& writer) {
  constexpr std::pair<const char*, const char*> roles[] = {
      {"bos", "bos"}, {"eos", "eos"}, {"unk", "unknown"}, {"pad", "padding"}};
  for (const auto& [role, key] : roles) {
    if (const auto id = find_role(role, settings, config, tokens)) {
      writer.set(fmt::format("tokenizer.ggml.{}_token_id", key), *id);
    }
  }
  // GGUF has two more places for tokens that end a reply.
  auto ends = read_ids(generation["eos_token_id"].otherwise(config["eos_token_id"]), tokens);
  std::erase(ends, find_role("eos", settings, config, tokens));
  if (!ends.empty()) writer.set("tokenizer.ggml.eom_token_id", ends[0]);
  if (ends.size() > 1) writer.set("tokenizer.ggml.eot_token_id", ends[1]);
}

void set_chat_template(const fs::path& folder, const Node& settings, gguf::Writer& writer) {
  constexpr std::string_view key = "tokenizer.chat_template";
  const Node stored = settings["chat_template"];
  if (const fs::path path = folder / "chat_template.jinja"; fs::exists(path)) {
    const MappedFile file(path);
    writer.set(key, file.text().substr(file.text().starts_with("\xef\xbb\xbf") ? 3 : 0));
  } else if (stored.is_array()) {
    for (const Node& named : stored.elements()) {
      if (named["name"].is("default")) writer.set(key, named["template"].string());
    }
  } else if (stored) {
    writer.set(key, stored.string());
  }
}

void set_sampling(const Node& generation, gguf::Writer& writer) {
  constexpr std::pair<const char*, const char*> reals[] = {
      {"temperature", "temp"},
      {"top_p", "top_p"},
      {"min_p", "min_p"},
      {"repetition_penalty", "penalty_repeat"},
  };
  for (const auto& [setting, key] : reals) {
    if (const Node value = generation[setting]) {
      writer.set(fmt::format("general.sampling.{}", key), float(value.real()));
    }
  }
  if (const Node top_k = generation["top_k"]) {
    writer.set("general.sampling.top_k", top_k.real() > 0 ? int32_t(top_k.count()) : 0);
  }
}

}  // namespace

void convert_vocabulary(const fs::path& folder, const Node& config,
                        const Architecture& architecture, gguf::Writer& writer) {
  const Node tokenizer = Node::read(folder / "tokenizer.json");
  const Node settings = Node::read_if_present(folder / "tokenizer_config.json");
  const Node generation = Node::read_if_present(folder / "generation_config.json");
  const Node kind = tokenizer["model"]["type"];
  if (!kind.is("BPE")) kind.refuse("is {}; only BPE can be converted", kind.string());

  const Tokens tokens = read_tokens(tokenizer, settings, architecture.vocabulary_size);
  writer.set("tokenizer.ggml.tokens", tokens.texts);
  writer.set("tokenizer.ggml.token_type", tokens.types);
  if (tokenizer["model"]["byte_fallback"].flag_or(false)) {
    set_sentence_piece(tokenizer, tokens, writer);
  } else {
    set_byte_level(tokenizer, architecture.name, writer);
  }
  const bool adds_bos = starts_with_special_token(tokenizer["post_processor"]);
  writer.set("tokenizer.ggml.add_bos_token", settings["add_bos_token"].flag_or(adds_bos));
  writer.set("tokenizer.ggml.add_eos_token", settings["add_eos_token"].flag_or(false));
  set_roles(settings, config, generation, tokens, writer);
  set_chat_template(folder, settings, writer);
  set_sampling(generation, writer);
}

}  // namespace gannet::convert
