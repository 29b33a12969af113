#include "engine/files/hub/choice.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <map>

#include "engine/files/convert/convert.h"

namespace gannet::hub {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr std::string_view separators = "-./ ";

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& letter : result) letter = char(std::tolower(static_cast<unsigned char>(letter)));
  return result;
}

// A path taken apart as STEM-00001-of-00003.EXTENSION, or STEM.EXTENSION.
struct Name {
  std::string_view stem;
  size_t count = 1;

  explicit Name(std::string_view path) : stem(path.substr(0, path.rfind('.'))) {
    constexpr size_t length = std::string_view("-00001-of-00003").size();
    const std::string tail(stem.substr(stem.size() - std::min(stem.size(), length)));
    unsigned number = 0;
    unsigned total = 0;
    if (std::sscanf(tail.c_str(), "-%5u-of-%5u", &number, &total) == 2 &&
        tail == fmt::format("-{:05}-of-{:05}", number, total)) {
      stem.remove_suffix(length);
      count = total;
    }
  }
};

std::vector<Parts> find_whole_files(std::span<const std::string> paths, std::string_view ending) {
  std::map<std::pair<std::string_view, size_t>, Parts> groups;
  for (const std::string& path : paths) {
    const Name name(path);
    if (lower(path).ends_with(ending)) groups[{name.stem, name.count}].push_back(path);
  }
  std::vector<Parts> whole;
  for (auto& [key, parts] : groups) {
    std::ranges::sort(parts);
    if (parts.size() == key.second) whole.push_back(std::move(parts));
  }
  return whole;
}

bool starts_with_quantization(std::string_view lower_text) {
  constexpr std::string_view letters[] = {"q", "iq", "tq", "f", "bf", "fp", "mxfp", "nvfp"};
  const size_t digit = lower_text.find_first_of("0123456789");
  return digit != npos && std::ranges::count(letters, lower_text.substr(0, digit)) > 0;
}

// An underscore parts a model's name from its quantization, but not Q4 from K_M.
bool starts_word(std::string_view lower_text, size_t at) {
  return at == 0 || separators.find(lower_text[at - 1]) != npos ||
         (lower_text[at - 1] == '_' && starts_with_quantization(lower_text.substr(at)));
}

bool has_word(std::string_view lower_text, std::string_view word) {
  for (size_t at = lower_text.find(word); at != npos; at = lower_text.find(word, at + 1)) {
    const size_t end = at + word.size();
    const bool ends_word = end == lower_text.size() || separators.find(lower_text[end]) != npos;
    if (ends_word && starts_word(lower_text, at)) return true;
  }
  return false;
}

// The last word that names a quantization, if there is one.
std::string_view quantization_in(std::string_view stem) {
  const std::string text = lower(stem);
  for (size_t at = text.size(); at-- > 0;) {
    if (starts_word(text, at) && starts_with_quantization(text.substr(at))) {
      return stem.substr(at, stem.find_first_of(separators, at) - at);
    }
  }
  return {};
}

}  // namespace

std::vector<Parts> find_ggufs(std::span<const std::string> paths) {
  return find_whole_files(paths, ".gguf");
}

bool is_language_model(const Parts& gguf) {
  const std::string_view stem = Name(gguf.front()).stem;
  const std::string name = lower(stem.substr(stem.rfind('/') + 1));
  for (const std::string_view draft_head : {"mtp-", "eagle3-", "dflash-", "dspark-"}) {
    if (name.starts_with(draft_head)) return false;
  }
  const bool is_importance_matrix = name.find("imatrix") != npos && quantization_in(name).empty();
  return name.find("mmproj") == npos && !is_importance_matrix;
}

const Parts* choose(std::span<const Parts> ggufs, std::string_view tag) {
  if (tag.empty()) {
    for (const std::string_view usual : {"Q4_K_M", "Q8_0"}) {
      if (const Parts* gguf = choose(ggufs, usual)) return gguf;
    }
  }
  const Parts* best = nullptr;
  for (const Parts& gguf : ggufs) {
    const std::string_view stem = Name(gguf.front()).stem;
    if (!is_language_model(gguf) || !(tag.empty() || has_word(lower(stem), lower(tag)))) continue;
    if (best == nullptr || stem.size() < Name(best->front()).stem.size()) best = &gguf;
  }
  return best;
}

bool is_sure_choice(const Parts& gguf, std::string_view tag) {
  const std::string stem = lower(Name(gguf.front()).stem);
  const std::string word = lower(tag.empty() ? "Q4_K_M" : tag);
  return has_word(stem, word) && !has_word(stem, "ud-" + word);  // UD-Q4_K_M is another mix.
}

std::string tag_of(std::span<const Parts> ggufs, const Parts& gguf) {
  const std::string_view stem = Name(gguf.front()).stem;
  const std::string_view quantization = quantization_in(stem);
  return std::string(!quantization.empty() && choose(ggufs, quantization) == &gguf ? quantization
                                                                                   : stem);
}

std::vector<std::string> find_checkpoint(std::span<const std::string> paths) {
  std::vector<std::string> inputs;
  std::ranges::copy_if(paths, std::back_inserter(inputs), convert::is_input);
  const std::vector<Parts> candidates = find_whole_files(inputs, ".safetensors");
  const auto has = [&](std::string_view name) { return std::ranges::count(inputs, name) > 0; };

  Parts weights;
  if (has("model.safetensors")) {
    weights = {"model.safetensors"};
  } else if (has("model.safetensors.index.json")) {
    for (const Parts& shards : candidates)
      weights.insert(weights.end(), shards.begin(), shards.end());
  }
  if (weights.empty() || !has("config.json") || !has("tokenizer.json")) return {};
  std::erase_if(inputs, [](const std::string& path) { return path.ends_with(".safetensors"); });
  inputs.insert(inputs.end(), weights.begin(), weights.end());
  return inputs;
}

}  // namespace gannet::hub
