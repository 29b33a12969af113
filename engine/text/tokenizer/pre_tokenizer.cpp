#include "engine/text/tokenizer/pre_tokenizer.h"

#include <algorithm>
#include <array>

#include "engine/text/tokenizer/keys.h"
#include "kernels/base/error.h"

namespace gannet {
namespace {

using Part = std::array<std::string_view, 2>;  // A placeholder and what it stands for.

// The patterns are the models' own, put together from the parts that they share. {s} is Unicode's
// white space, which PCRE2's \s is not quite.
constexpr Part kParts[] = {
    {"{cased word}", R"({lead}{upper}*{lower}+|{lead}{upper}+{lower}*)"},
    {"{contraction}", R"('(?:[sStTmMdD]|[rRvV][eE]|[lL][lL]))"},
    {"{lead}", R"([^\r\n\p{L}\p{N}]?)"},
    {"{signs}", R"( ?[^{s}\p{L}\p{N}]+)"},
    {"{breaks}", R"([{s}]*[\r\n]+)"},
    {"{spaces}", R"([{s}]+(?![^{s}])|[{s}]+)"},
    {"{s}", R"(\t-\r\x{85}\p{Z})"},
};
constexpr std::array<Part, 3> kOwnParts = {{{"{upper}", R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])"},
                                            {"{lower}", R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])"},
                                            {"{in range}", ""}}};
// To llama.cpp, a letter outside ASCII has both cases, and no space is in a range of code points.
constexpr std::array<Part, 3> kLlamaCppParts = {{{"{upper}", R"([^\p{C}\p{N}\p{P}\p{S}\p{Z}a-z])"},
                                                 {"{lower}", R"([^\p{C}\p{N}\p{P}\p{S}\p{Z}A-Z])"},
                                                 {"{in range}", R"((?!\p{Z}))"}}};

constexpr std::string_view kGpt2 = R"('(?:[stmd]|[rv]e|ll)| ?\p{L}+| ?\p{N}+|{signs}|{spaces})";
constexpr std::string_view kLlama3 =
    R"({contraction}|{lead}\p{L}+|\p{N}{1,3}|{signs}[\r\n]*|{breaks}|{spaces})";
constexpr std::string_view kQwen2 =
    R"({contraction}|{lead}\p{L}+|\p{N}|{signs}[\r\n]*|{breaks}|{spaces})";
constexpr std::string_view kQwen35 =
    R"({contraction}|{lead}[\p{L}\p{M}]+|\p{N}| ?[^{s}\p{L}\p{M}\p{N}]+[\r\n]*|{breaks}|{spaces})";
constexpr std::string_view kTekken = R"({cased word}|\p{N}|{signs}[\r\n/]*|{breaks}|{spaces})";
constexpr std::string_view kGpt4o =
    R"((?:{cased word})(?:{contraction})?|\p{N}{1,3}|{signs}[\r\n/]*|{breaks}|{spaces})";
constexpr std::string_view kDeepSeek3 =
    R"([!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*)"
    R"(|{breaks}|{spaces})";
// DeepSeek lists its letters one by one. They are the letters with a case, less these ranges.
constexpr std::string_view kDeepSeekLetters =
    R"([{s}]?[^\P{L&}\x{560}-\x{588}\x{10C7}-\x{10FF}\x{1C80}-\x{1C88}\x{2D00}-\x{2D2D})"
    R"(\x{A790}-\x{A7FA}\x{AB30}-\x{AB68}\x{10570}-\x{105BC}\x{16E40}-\x{16E7F})"
    R"(\x{1D400}-\x{1DF2A}]+)";
constexpr std::string_view kDeepSeekSigns =
    R"([{s}]?(?:{in range}[!-/:-~\x{2018}-\x{201F}\x{3000}-\x{3002})"
    R"(\x{FF01}-\x{FF0F}\x{FF1A}-\x{FF5E}])++)";
constexpr std::string_view kDeepSeekScripts =
    R"((?:{in range}[\x{800}-\x{9FA5}\x{AC00}-\x{D7FF}])++)";
// Looking behind keeps a long run of spaces from being tried again at each of them.
constexpr std::string_view kLastSpaces = R"((?<![{s}])[{s}]++\z)";

struct Entry {
  std::string_view names;  // Values of `tokenizer.ggml.pre`, with a space between them.
  std::array<std::string_view, 6> patterns;
  bool prefers_whole_words = false;
  bool adds_bos = false;
};

constexpr Entry kEntries[] = {
    {"llama-bpe llama3 llama-v3 lfm2 falcon3 falcon-h1 midm-2.0 jina-v5-nano",
     {kLlama3},
     true,
     true},
    {"glm4 glm5", {kLlama3}, true},
    {"smaug-bpe dbrx chatglm-bpe", {kLlama3}},
    {"qwen2 deepseek-r1-qwen stablelm2 hunyuan solar-open megrez kormo f2llmv2 domyn-edge "
     "bailingmoe bailingmoe2 llada-moe",
     {kQwen2}},
    {"qwen35", {kQwen35}},
    {"smollm starcoder refact command-r codeshell exaone minerva-7b mellum2", {R"(\p{N})", kGpt2}},
    {"gpt-2 phi-2 mpt olmo jais trillion granite-docling exaone4 gigachat a.x-4.0 mellum", {kGpt2}},
    {"tekken pixtral", {kTekken}, true, true},
    {"gpt-4o llama4 kanana2 talkie minimax-m2", {kGpt4o}},
    {"deepseek-v3 hunyuan-dense hy_v4 joyai-llm",
     {R"(\p{N}{1,3})", R"([\x{3040}-\x{30FF}\x{4E00}-\x{9FA5}]+)", kDeepSeek3}},
    {"deepseek-llm",
     {R"([\r\n])", kDeepSeekLetters, kDeepSeekSigns, kLastSpaces, kDeepSeekScripts, R"(\p{N}+)"}},
    {"deepseek-coder",
     {R"([\r\n])", R"([{s}]?\p{L}+)", R"([{s}]?\p{P}+)", kDeepSeekScripts, R"(\p{N})"}},
    {"falcon", {R"([\p{P}$+<=>^~|`]+)", kGpt2, "[0-9]{3}"}},
    {"default", {R"([\p{P}$+<=>^~|]+)", kGpt2, R"(\p{N}+)", "[0-9]{3}"}},
};

// A vocabulary is known by two tokens that its fine-tunes leave in place.
struct KnownVocabulary {
  struct Landmark {
    Token token;
    std::string_view spelling;
  };

  std::string_view pre;
  std::array<Landmark, 2> landmarks;
  bool uses_nfc = false;
};

constexpr KnownVocabulary kKnownVocabularies[] = {
    {"llama-bpe", {{{10'000, ".grid"}, {127'999, "éĶ¦"}}}},
    {"qwen2", {{{10'000, "Ġrise"}, {151'642, "â½Ĺ"}}}, true},
    {"qwen35", {{{248'045, "<|im_start|>"}, {248'046, "<|im_end|>"}}}, true},
    {"smollm", {{{10'000, "Ġsurrounded"}, {30'000, "}/{"}}}},
    {"starcoder", {{{10'000, "PLAY"}, {20'000, "zc"}}}},
    {"gpt-2", {{{10'000, "Ġpocket"}, {30'000, "ĠMineral"}}}},
    {"tekken", {{{3, "[INST]"}, {999, "<SPECIAL_999>"}}}},
    {"gpt-4o", {{{200'002, "<|return|>"}, {200'012, "<|call|>"}}}},
    {"glm4", {{{151'331, "[gMASK]"}, {151'333, "<sop>"}}}},
    {"glm4", {{{154'827, "<|user|>"}, {154'829, "<|observation|>"}}}},
    {"deepseek-v3", {{{0, "<｜begin▁of▁sentence｜>"}, {2, "<｜▁pad▁｜>"}}}},
    {"deepseek-llm", {{{1'000, "ty"}, {20'000, "Socket"}}}},
    {"deepseek-coder", {{{10'000, "IGN"}, {30'000, "Ġchapters"}}}},
};

// These architectures have come with one pre-tokenizer alone.
constexpr std::array<std::string_view, 2> kPreOfArchitecture[] = {
    {"qwen2", "qwen2"},    {"qwen2moe", "qwen2"}, {"qwen3", "qwen2"},
    {"qwen3moe", "qwen2"}, {"qwen35", "qwen35"},  {"qwen35moe", "qwen35"},
    {"lfm2", "lfm2"},      {"lfm2moe", "lfm2"},   {"glm4moelite", "glm4"}};

const KnownVocabulary* recognize(const Vocabulary& vocabulary) {
  const auto is_in_place = [&](const KnownVocabulary::Landmark& landmark) {
    return landmark.token < vocabulary.size() &&
           vocabulary.spelling(landmark.token) == landmark.spelling;
  };
  for (const KnownVocabulary& known : kKnownVocabularies) {
    if (std::ranges::all_of(known.landmarks, is_in_place)) return &known;
  }
  return nullptr;
}

// Old files have no name, and ollama writes "default" for any pre-tokenizer that it does not know.
std::string_view find_name(const Vocabulary& vocabulary, Dialect dialect) {
  const gguf::Metadata& metadata = vocabulary.metadata();
  const std::string_view name = metadata.string("tokenizer.ggml.pre").value_or("");
  if (!name.empty() && name != "default") return name;
  if (const KnownVocabulary* known = recognize(vocabulary)) return known->pre;
  for (const auto& [architecture, pre] : kPreOfArchitecture) {
    if (metadata.string("general.architecture") == architecture) return pre;
  }
  // What llama.cpp calls "default" is hardly any model's way of cutting text.
  if (name == "default" && dialect == Dialect::LlamaCpp) return name;
  fail(
      "{}: tokenizer.ggml.pre is {}, and the vocabulary is not a known one, so its words cannot "
      "be found: convert the model again",
      metadata.file_name(), name.empty() ? "missing" : "\"default\"");
}

const Entry& find_entry(std::string_view name, const gguf::Metadata& metadata) {
  const std::string spaced = fmt::format(" {} ", name);
  for (const Entry& entry : kEntries) {
    if (name.find(' ') == std::string_view::npos &&
        fmt::format(" {} ", entry.names).find(spaced) != std::string::npos) {
      return entry;
    }
  }
  fail("{}: the pre-tokenizer {:?} is not supported", metadata.file_name(), name);
}

std::string expand(std::string pattern, std::span<const Part> parts) {
  for (const auto& [name, part] : parts) {
    for (size_t at = 0; (at = pattern.find(name, at)) != std::string::npos;) {
      pattern.replace(at, name.size(), part);
    }
  }
  return pattern;
}

}  // namespace

PreTokenizer find_pre_tokenizer(const Vocabulary& vocabulary, Dialect dialect) {
  const gguf::Metadata& metadata = vocabulary.metadata();
  const Entry& entry = find_entry(find_name(vocabulary, dialect), metadata);
  PreTokenizer result{
      .prefers_whole_words =
          metadata.flag(tokenizer_keys::kWholeWords).value_or(entry.prefers_whole_words),
      .adds_bos = entry.adds_bos};
  const auto& dialect_parts =
      dialect == Dialect::Own || vocabulary.is_exact() ? kOwnParts : kLlamaCppParts;
  for (const std::string_view pattern : entry.patterns) {
    if (!pattern.empty())
      result.patterns.push_back(expand(expand(std::string(pattern), kParts), dialect_parts));
  }
  return result;
}

bool is_known_to_use_nfc(const Vocabulary& vocabulary) {
  const KnownVocabulary* known = recognize(vocabulary);
  return known != nullptr && known->uses_nfc;
}

}  // namespace gannet
