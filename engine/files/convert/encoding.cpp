#include "engine/files/convert/encoding.h"

#include <algorithm>
#include <unordered_set>

#include "engine/text/tokenizer/keys.h"

namespace gannet::convert {
namespace {

constexpr std::string_view space_mark = "\u2581";  // SentencePiece's spelling of a space.

// Each as "left right". Newer files store a pair. Of two that are the same, the later counts.
std::vector<std::string> read_merges(const Node& model) {
  std::vector<Node> listed = model["merges"].elements();
  std::ranges::reverse(listed);
  std::vector<std::string> merges;
  std::unordered_set<std::string> seen;
  for (const Node& merge : listed) {
    std::string text = merge.is_array() ? "" : merge.string();
    if (merge.is_array()) {
      for (const Node& side : merge.elements()) text += (text.empty() ? "" : " ") + side.string();
    }
    if (std::ranges::count(text, ' ') != 1) merge.refuse("is not two tokens without spaces");
    if (seen.insert(text).second) merges.push_back(std::move(text));
  }
  std::ranges::reverse(merges);
  return merges;
}

// GGUF names the way that text is split, where tokenizer.json spells out its pattern.
std::optional<std::string_view> name_of_pattern(std::string_view given) {
  const std::string contraction = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
  const std::string lead = R"([^\r\n\p{L}\p{N}]?)";
  const std::string spaces = R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";
  const auto plain_words = [&](const std::string& digits) {
    return contraction + "|" + lead + R"(\p{L}+|)" + digits + R"(| ?[^\s\p{L}\p{N}]+[\r\n]*)" +
           spaces;
  };
  const auto cased_words = [&](const std::string& ending, const std::string& digits) {
    return fmt::format(R"({0}{1}*{2}+{3}|{0}{1}+{2}*{3}|{4}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*{5})",
                       lead, R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])", R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])",
                       ending, digits, spaces);
  };
  const std::pair<std::string_view, std::string> known[] = {
      {"llama-bpe", plain_words(R"(\p{N}{1,3})")},
      {"qwen2", plain_words(R"(\p{N})")},
      {"qwen35",
       contraction + "|" + lead + R"([\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*)" + spaces},
      {"tekken", cased_words("", R"(\p{N})")},
      {"gpt-4o", cased_words(contraction + "?", R"(\p{N}{1,3})")}};
  for (const auto& [name, pattern] : known) {
    if (given == pattern) return name;
  }
  return std::nullopt;
}

// Whether a Split makes a word of each match. The known patterns leave nothing between matches.
bool keeps_matches(const Node& split) {
  return split["behavior"].is("Isolated") ||
         (split["behavior"].is("Removed") && split["invert"].flag_or(false));
}

std::string_view split_name(const Node& pre_tokenizer) {
  const std::vector<Node> list = steps(pre_tokenizer, "pretokenizers");
  if (!list.empty() && list.size() <= 2 && list.back()["type"].is("ByteLevel")) {
    if (const Node adds_space = list.back()["add_prefix_space"]; adds_space.flag_or(true)) {
      adds_space.refuse("must be false for the tokenizer to be converted");
    }
    const Node& first = list.front();
    if (list.back()["use_regex"].flag_or(true)) {
      if (list.size() == 1) return "gpt-2";
      if (first["type"].is("Digits") && first["individual_digits"].flag_or(false)) return "smollm";
    } else if (const Node regex = first["pattern"]["Regex"]; regex && first["type"].is("Split")) {
      if (!keeps_matches(first)) first["behavior"].refuse("is not Isolated");
      if (const auto name = name_of_pattern(regex.string())) return *name;
    }
  }
  pre_tokenizer.refuse("is not Llama 3's, Qwen's, LFM2's, SmolLM's, Tekken's, GPT-2's or GPT-4o's");
}

// Some of transformers' classes put `add_prefix_space` in place of what tokenizer.json says.
bool class_sets_prefix(const Node& settings, std::string_view name, bool value) {
  const Node given = settings["tokenizer_class"];
  return given && given.string().starts_with(name) &&
         settings["add_prefix_space"].flag_or(!value) == value;
}

void set_byte_level(const TokenizerFiles& files, std::string_view architecture,
                    gguf::Writer& writer) {
  for (const Node& step : steps(files.tokenizer["normalizer"], "normalizers")) {
    if (!step["type"].is("NFC")) step.refuse("changes the text in a way that GGUF cannot express");
  }
  if (class_sets_prefix(files.settings, "Qwen2Tokenizer", true) ||
      class_sets_prefix(files.settings, "GPT2Tokenizer", true)) {
    files.settings["add_prefix_space"].refuse("must be false for the tokenizer to be converted");
  }
  const std::string_view name = split_name(files.tokenizer["pre_tokenizer"]);
  const Node model = files.tokenizer["model"];
  writer.set("tokenizer.ggml.model", "gpt2");
  writer.set("tokenizer.ggml.pre",
             name == "llama-bpe" && architecture.starts_with("lfm") ? "lfm2" : name);
  writer.set("tokenizer.ggml.merges", read_merges(model));
  writer.set(tokenizer_keys::kWholeWords, model["ignore_merges"].flag_or(false));
}

// What a tokenizer in SentencePiece's style does about spaces.
struct Spacing {
  bool marked = false;           // They are spelled as `space_mark`.
  bool prepended = false;        // Each stretch of text gets one more in front.
  std::string scheme = "never";  // Or only some do: Metaspace's `prepend_scheme`.
  bool start_words = false;      // Nothing merges with a space that comes after it.
};

Spacing read_spacing(const Node& tokenizer) {
  Spacing spacing;
  for (const Node& step : steps(tokenizer["normalizer"], "normalizers")) {
    if (step["type"].is("Prepend") && step["prepend"].is(space_mark) && !spacing.prepended) {
      spacing.prepended = true;
    } else if (step["type"].is("Replace") && step["pattern"]["String"].is(" ") &&
               step["content"].is(space_mark)) {
      spacing.marked = true;
    } else if (!step["type"].is("NFC")) {
      step.refuse("changes the text in a way that GGUF cannot express");
    }
  }
  const std::vector<Node> splits = steps(tokenizer["pre_tokenizer"], "pretokenizers");
  for (const Node& step : splits) {
    if (!step["type"].is("Metaspace") || !step["replacement"].is(space_mark) || splits.size() > 1) {
      step.refuse("splits text in a way that GGUF cannot express");
    }
    const Node scheme = step["prepend_scheme"];
    spacing.scheme =
        scheme ? scheme.string() : (step["add_prefix_space"].flag_or(true) ? "always" : "never");
    if (spacing.scheme != "always" && spacing.scheme != "first" && spacing.scheme != "never") {
      scheme.refuse("is {:?}, which cannot be converted", spacing.scheme);
    }
    spacing.marked = true;
    spacing.start_words = step["split"].flag_or(true);
  }
  if (!spacing.marked) {
    tokenizer["model"]["byte_fallback"].refuse("is true, but spaces do not become {}", space_mark);
  }
  return spacing;
}

// llama.cpp joins the pair whose result scores highest, so a token scores by its first merge.
std::vector<float> scores_of(std::vector<std::string> merges, const Tokens& tokens) {
  std::vector<float> scores(tokens.size(), -float(merges.size()));
  for (size_t rank = 0; rank < merges.size(); ++rank) {
    std::erase(merges[rank], ' ');
    if (const auto id = tokens.find(merges[rank]))
      scores[*id] = std::max(scores[*id], -float(rank));
  }
  return scores;
}

void set_sentence_piece(const TokenizerFiles& files, const Tokens& tokens, gguf::Writer& writer) {
  const Node model = files.tokenizer["model"];
  if (model["ignore_merges"].flag_or(false)) {
    model["ignore_merges"].refuse("is true, which cannot be converted beside byte_fallback");
  }
  Spacing spacing = read_spacing(files.tokenizer);
  if (class_sets_prefix(files.settings, "LlamaTokenizer", false)) {
    spacing.prepended = false;
    spacing.scheme = "never";
  }
  std::vector<std::string> merges = read_merges(model);
  if (spacing.start_words) {
    const std::string before_space = fmt::format(" {}", space_mark);
    std::erase_if(merges,
                  [&](const std::string& merge) { return merge.find(before_space) != merge.npos; });
  }
  writer.set("tokenizer.ggml.model", "llama");
  writer.set("tokenizer.ggml.pre", "default");
  writer.set("tokenizer.ggml.merges", merges);
  writer.set("tokenizer.ggml.scores", scores_of(merges, tokens));
  writer.set("tokenizer.ggml.add_space_prefix", spacing.prepended || spacing.scheme != "never");
  if (!spacing.prepended) writer.set(tokenizer_keys::kPrependScheme, spacing.scheme);
}

}  // namespace

void convert_encoding(const TokenizerFiles& files, const Tokens& tokens,
                      std::string_view architecture, gguf::Writer& writer) {
  const Node model = files.tokenizer["model"];
  if (model["dropout"].real_or(0) != 0) model["dropout"].refuse("makes the tokens random");
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (model[key] && !model[key].is("")) model[key].refuse("is set, which cannot be converted");
  }
  if (model["byte_fallback"].flag_or(false)) {
    set_sentence_piece(files, tokens, writer);
  } else {
    set_byte_level(files, architecture, writer);
  }
  writer.set(tokenizer_keys::kExact, true);
  writer.set(tokenizer_keys::kNfc,
             std::ranges::any_of(steps(files.tokenizer["normalizer"], "normalizers"),
                                 [](const Node& step) { return step["type"].is("NFC"); }));
}

}  // namespace gannet::convert
