#include "app/cli/options/model_changes.h"

#include <algorithm>

#include "app/cli/values.h"

namespace gannet::app {
namespace {

constexpr double largest = 1e30;

// KEY=TYPE:VALUE.
ModelChanges::Keys::value_type parse_override(const std::string& text) {
  const size_t equals = text.find('='), colon = text.find(':', equals);
  if (equals == 0 || colon == text.npos) fail("expected KEY=TYPE:VALUE, not '{}'", text);
  const std::string key = text.substr(0, equals), value = text.substr(colon + 1);
  const std::string type =
      parse_choice(text.substr(equals + 1, colon - equals - 1), "int|float|bool|str");
  if (type == "int") return {key, parse_integer(value, INT64_MIN, INT64_MAX)};
  if (type == "float") return {key, parse_real(value, -largest, largest)};
  if (type == "bool") return {key, parse_switch(value)};
  return {key, value};
}

// A comma starts another only if KEY=TYPE: follows it, so a string may have commas.
void add_overrides(std::string list, ModelChanges::Keys& overrides) {
  std::vector<std::string> items;
  for (size_t comma = list.size();
       comma > 0 && (comma = list.rfind(',', comma - 1)) != list.npos;) {
    const size_t equals = list.find_first_of("=,: ", comma + 1);
    const auto follows = [&](std::string_view type) {
      return equals != list.npos && std::string_view(list).substr(equals).starts_with(type);
    };
    if (!follows("=int:") && !follows("=float:") && !follows("=bool:") && !follows("=str:"))
      continue;
    items.push_back(list.substr(comma + 1));
    list.resize(comma);
  }
  items.push_back(list);
  std::transform(items.rbegin(), items.rend(), std::back_inserter(overrides), parse_override);
}

void declare_adapter_flags(Flags& flags, std::vector<AdapterChoice>& adapters) {
  flags.add("--lora FILE,...", "LoRA adapters, as GGUF files", [&](const std::string& list) {
    if (list.empty()) fail("the adapter's name is empty");
    for (const std::string& path : split(list, ',')) adapters.push_back({path});
  });
  flags.add("--lora-scaled FILE:SCALE,...", "The same, each with a factor on what it adds",
            [&](const std::string& list) {
              if (list.find(':') == list.npos) fail("expected FILE:SCALE, not '{}'", list);
              for (const std::string& item : split(list, ',')) {
                const size_t colon = item.rfind(':');
                adapters.push_back(
                    {item.substr(0, colon), float(parse_real(item.substr(colon + 1), -1e6, 1e6))});
              }
            });
}

void declare_rope_flags(Flags& flags, ModelChanges::Keys& keys) {
  // llama.cpp's scripts pass 0 or -1 for "as the file says".
  const auto real = [&keys](const char* key, bool zero_counts = false) {
    return [=, &keys](const std::string& text) {
      const double value = parse_real(text, -1, largest);
      if (value > 0 || (value == 0 && zero_counts)) keys.emplace_back(key, value);
    };
  };
  flags.add("--rope-scaling none|linear|yarn",
            "How positions are squeezed into the trained context", [&](const std::string& name) {
              keys.emplace_back("scaling.type", parse_choice(name, "none|linear|yarn"));
            });
  flags.add("--rope-scale X", "By how much", real("scaling.factor"));
  flags.add("--rope-freq-scale X", "The inverse of that", [&](const std::string& text) {
    const double inverse = parse_real(text, 0, largest);
    if (inverse > 0) keys.emplace_back("scaling.factor", 1 / inverse);
  });
  flags.add("--rope-freq-base X", "The base of the rotations' frequencies", real("freq_base"));
  flags.add("--yarn-orig-ctx N", "The trained context", [&](const std::string& text) {
    const int64_t tokens = parse_integer(text, 0);
    if (tokens > 0) keys.emplace_back("scaling.original_context_length", tokens);
  });
  flags.add("--yarn-ext-factor X", "The share of their speed that fast pairs keep",
            real("scaling.yarn_ext_factor", true));
  flags.add("--yarn-attn-factor X", "A factor on the rotated values", real("scaling.attn_factor"));
  flags.add("--yarn-beta-fast X", "The turns above which a pair is fast",
            real("scaling.yarn_beta_fast"));
  flags.add("--yarn-beta-slow X", "The turns below which it is slow",
            real("scaling.yarn_beta_slow"));
}

// Scaling is asked for to lengthen the context, so the model's limit grows with it.
void change_rope(gguf::Metadata& keys, const ModelChanges::Keys& rope) {
  const std::string prefix = fmt::format("{}.", keys.string("general.architecture").value_or(""));
  for (const auto& [key, value] : rope)
    keys.override_key(fmt::format("{}rope.{}", prefix, key), value);
  const auto is_given = [&](std::string_view key) {
    return std::ranges::count(rope, key, &ModelChanges::Keys::value_type::first) > 0;
  };
  const auto context = keys.integer(prefix + "context_length");
  if (!context || !is_given("scaling.factor")) return;
  if (keys.string(prefix + "rope.scaling.type") == "none") {
    if (is_given("scaling.type")) return;
    keys.override_key(prefix + "rope.scaling.type", std::string("linear"));
  }
  const std::string original_key = prefix + "rope.scaling.original_context_length";
  const int64_t original = keys.integer(original_key).value_or(*context);
  const double longest = double(original) * keys.real(prefix + "rope.scaling.factor").value_or(1);
  keys.override_key(original_key, original);
  keys.override_key(prefix + "context_length", int64_t(std::clamp(longest, 1.0, 0x1p30)));
}

}  // namespace

void declare_change_flags(Flags& flags, ModelChanges& changes) {
  flags.group("Changes to the model");
  declare_adapter_flags(flags, changes.adapters);
  declare_rope_flags(flags, changes.rope);
  flags.add("--override-kv KEY=TYPE:VALUE,...", "Set keys of the file: int, float, bool or str",
            [&](const std::string& list) { add_overrides(list, changes.overrides); });
}

gguf::File open_model(const ModelSource& source, const HubOptions& hub, const ModelChanges& changes,
                      Needs needs) {
  gguf::File file(model_file(source, hub, needs));
  change_rope(file.metadata(), changes.rope);
  for (const auto& [key, value] : changes.overrides) file.metadata().override_key(key, value);
  return file;
}

}  // namespace gannet::app
