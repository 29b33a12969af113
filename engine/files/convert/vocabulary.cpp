#include "engine/files/convert/vocabulary.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "engine/files/convert/encoding.h"
#include "engine/files/convert/tokens.h"
#include "engine/text/tokenizer/keys.h"
#include "engine/text/utf8.h"
#include "kernels/platform/mapped_file.h"

namespace gannet::convert {
namespace {

namespace fs = std::filesystem;

// The tokens that the post-processor puts around a text.
struct Frame {
  std::optional<uint32_t> before, after;
};

Frame read_frame(const Node& post_processor, const Tokens& tokens) {
  Frame frame;
  for (const Node& step : steps(post_processor, "processors")) {
    if (step["type"].is("ByteLevel")) continue;  // It only adjusts offsets.
    if (!step["type"].is("TemplateProcessing")) {
      step["type"].refuse("is {}, which cannot be converted", step["type"].string());
    }
    bool past_text = false;
    for (const Node& part : step["single"].elements()) {
      if (part["Sequence"] && !std::exchange(past_text, true)) continue;
      const Node ids = step["special_tokens"][part["SpecialToken"]["id"].string()]["ids"];
      for (const Node& id : ids.elements()) {
        std::optional<uint32_t>& place = past_text ? frame.after : frame.before;
        if (place) step["single"].refuse("adds more than one token at an end of the text");
        if (id.natural() >= tokens.size()) id.refuse("is not one of the model's tokens");
        place = id.natural();
      }
    }
  }
  return frame;
}

// An id or a list of them. Some checkpoints write -1 for none.
std::vector<uint32_t> read_ids(const Node& ids, const Tokens& tokens) {
  std::vector<uint32_t> result;
  for (const Node& id : ids.is_array() ? ids.elements() : std::vector{ids}) {
    if (id.real_or(-1) >= 0 && id.natural() < tokens.size()) result.push_back(id.natural());
  }
  return result;
}

class Roles {
 public:
  Roles(const TokenizerFiles& files, const Node& config, const Tokens& tokens, gguf::Writer& writer)
      : files_(files), config_(config), tokens_(tokens), writer_(writer) {}

  // Returns EOS.
  std::optional<uint32_t> write() const {
    const Frame frame = read_frame(files_.tokenizer["post_processor"], tokens_);
    set("unknown", find("unk"));
    set("padding", find("pad"));
    set_framing("bos", frame.before);
    return set_framing("eos", frame.after);
  }

 private:
  // The tokenizer's settings spell a role's token. Failing that it is `framing`, or else
  // config.json numbers it.
  std::optional<uint32_t> find(const std::string& role,
                               std::optional<uint32_t> framing = {}) const {
    if (const auto id = tokens_.find(files_.naming(role + "_token"))) return id;
    const std::vector<uint32_t> ids = read_ids(config_[role + "_token_id"], tokens_);
    return framing || ids.empty() ? framing : ids.front();
  }

  void set(std::string_view name, std::optional<uint32_t> id) const {
    if (id) writer_.set(fmt::format("tokenizer.ggml.{}_token_id", name), *id);
  }

  std::optional<uint32_t> set_framing(const std::string& role,
                                      std::optional<uint32_t> framing) const {
    const std::string flag = fmt::format("add_{}_token", role);
    const bool added = files_.settings[flag].flag_or(framing.has_value());
    const std::optional<uint32_t> id = find(role, framing);
    if (framing && framing != id && !files_.settings[flag]) {
      files_.tokenizer["post_processor"].refuse("adds the token {}, which is not the {}_token",
                                                *framing, role);
    }
    writer_.set("tokenizer.ggml." + flag, added);
    set(role, id);
    return id;
  }

  const TokenizerFiles& files_;
  const Node& config_;
  const Tokens& tokens_;
  gguf::Writer& writer_;
};

void set_ends(std::optional<uint32_t> eos, const Node& config, const Node& generation,
              const Tokens& tokens, gguf::Writer& writer) {
  std::vector<int32_t> ends;
  const auto add = [&](uint32_t id) {
    if (id != eos && std::ranges::count(ends, int32_t(id)) == 0) ends.push_back(int32_t(id));
  };
  std::ranges::for_each(read_ids(generation["eos_token_id"], tokens), add);
  // Beside those, config.json's may be a default that nobody changed, and name a plain word.
  for (const uint32_t id : read_ids(config["eos_token_id"], tokens)) {
    if (!generation["eos_token_id"] || tokens.is_added(id)) add(id);
  }
  const Node stops = generation["stop_strings"];
  for (const Node& stop : stops.is_string() ? std::vector{stops} : stops.elements()) {
    const std::optional<uint32_t> id = tokens.find(stop);
    if (!id || !tokens.is_added(*id))
      stop.refuse("is not an added token, so it cannot be converted");
    add(*id);
  }
  if (ends.empty()) return;
  writer.set(tokenizer_keys::kEnds, ends);
  // llama.cpp has two places for them.
  writer.set("tokenizer.ggml.eom_token_id", uint32_t(ends[0]));
  if (ends.size() > 1) writer.set("tokenizer.ggml.eot_token_id", uint32_t(ends[1]));
}

void set_suppressed(const Node& generation, const Tokens& tokens, gguf::Writer& writer) {
  for (const char* key :
       {"begin_suppress_tokens", "sequence_bias", "forced_bos_token_id", "forced_decoder_ids"}) {
    const Node value = generation[key];
    if (value && !(value.is_array() && value.elements().empty())) {
      value.refuse("is set, which cannot be converted");
    }
  }
  std::vector<uint32_t> ids = read_ids(generation["suppress_tokens"], tokens);
  for (const Node& word : generation["bad_words_ids"].elements()) {
    if (word.elements().size() > 1) word.refuse("has several tokens, which cannot be converted");
    std::ranges::copy(read_ids(word, tokens), std::back_inserter(ids));
  }
  if (!ids.empty())
    writer.set(tokenizer_keys::kSuppressed, std::vector<int32_t>(ids.begin(), ids.end()));
}

// Empty if there is none. A processor, unlike a tokenizer, used to save it as chat_template.json.
std::string read_chat_template(const fs::path& folder, const Node& settings) {
  if (const fs::path path = folder / "chat_template.jinja"; fs::exists(path)) {
    // As Python reads a text file, every line ends with "\n".
    std::string source = utf8::clean_text(MappedFile(path).text(), path.string());
    if (!source.empty()) return source;
  }
  Node stored = settings["chat_template"];
  if (!stored) stored = Node::read_if_present(folder / "chat_template.json")["chat_template"];
  if (!stored) return "";
  if (stored.is_string()) return stored.string();
  if (!stored.is_array()) return stored["default"].string();
  for (const Node& named : stored.elements()) {
    if (named["name"].is("default")) return named["template"].string();
  }
  stored.refuse("has no template named \"default\"");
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

void convert_vocabulary(const fs::path& folder, const Config& model, gguf::Writer& writer) {
  const Node& config = model.text;
  const TokenizerFiles files(folder);
  const Node generation = Node::read_if_present(folder / "generation_config.json");
  const Node kind = files.tokenizer["model"]["type"];
  if (!kind.is("BPE")) kind.refuse("is {}; only BPE can be converted", kind.string());

  const Tokens tokens(files, config["vocab_size"].count());
  tokens.write(writer);
  convert_encoding(files, tokens, model.family.architecture, writer);
  const std::optional<uint32_t> eos = Roles(files, config, tokens, writer).write();
  set_ends(eos, config, generation, tokens, writer);
  set_suppressed(generation.otherwise(config), tokens, writer);  // Old ones keep it in config.json.
  if (const std::string source = read_chat_template(folder, files.settings); !source.empty()) {
    writer.set("tokenizer.chat_template", source);
  }
  set_sampling(generation, writer);
}

}  // namespace gannet::convert
