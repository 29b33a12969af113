#include "engine/files/convert/convert.h"

#include <algorithm>
#include <cmath>

#include "engine/files/convert/architecture.h"
#include "engine/files/convert/vocabulary.h"

namespace gannet::convert {
namespace {

namespace fs = std::filesystem;

gguf::Writer start_file(std::string_view type, const std::string& name) {
  gguf::Writer writer;
  writer.set("general.name", name);
  writer.set("general.type", type);
  writer.set("gannet.converter.version", format_version);
  return writer;
}

void refuse_other_methods(const Node& settings) {
  if (const Node type = settings["peft_type"]; !type.is("LORA")) {
    type.refuse("is {}; only LORA can be converted", type.string());
  }
  // Each of these changes what the same tensors mean.
  for (const char* key : {"alpha_pattern", "layer_replication", "alora_invocation_tokens"}) {
    const Node value = settings[key];
    if (value && value.dump().size() > 2) value.refuse("is set, which cannot be converted");
  }
  // These ways to start also change the model, unless the adapter was then saved as a plain one.
  const Node start = settings["init_lora_weights"];
  for (const char* method : {"pissa", "olora", "corda", "loftq", "lora_ga"}) {
    if (!start.is_string() || !start.string().starts_with(method)) continue;
    start.refuse("is {}, which changed the model too: merge the two", start.string());
  }
}

fs::path find_base(const fs::path& folder, const Node& settings) {
  const std::string named = settings["base_model_name_or_path"].string_or("");
  for (const fs::path& base : {folder, fs::path(named)}) {
    if (!base.empty() && fs::exists(base / "config.json")) return base;
  }
  fail("{}: name with --base a folder that has the config.json of {}", folder.string(),
       named.empty() ? "its model" : named);
}

}  // namespace

bool is_input(std::string_view name) {
  constexpr std::string_view settings[] = {
      "config.json",           "generation_config.json",  "tokenizer.json",
      "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
      "chat_template.jinja",   "chat_template.json",      "model.safetensors.index.json"};
  return std::ranges::count(settings, name) > 0 ||
         (name.starts_with("model") && name.ends_with(".safetensors") &&
          name.find_first_of("/\\") == std::string_view::npos);
}

void check_config(const fs::path& folder) {
  const Config checked(Node::read(folder / "config.json"));
}

void check_vocabulary(const fs::path& folder) {
  gguf::Writer unused;
  convert_vocabulary(folder, Config(Node::read(folder / "config.json")), unused);
}

void write_gguf(const fs::path& folder, const fs::path& output, const quantizing::Options& options,
                std::string name) {
  if (name.empty()) name = fs::canonical(folder).filename().string();
  const Config config(Node::read(folder / "config.json"));
  TensorPlanner planner(folder.string(), read_safetensors(folder, "model"));
  const Sizes sizes = plan_architecture(config, planner);
  const auto tensors = planner.finish(config.family.architecture);

  gguf::Writer writer = start_file("model", name);
  set_architecture_keys(config, sizes, writer);
  convert_vocabulary(folder, config, writer);
  const bool has_kv_heads = sizes.attends[0] || !config.family.has(Family::IsLfm);
  quantizing::write_model(
      writer, tensors,
      {.blocks = int(sizes.attends.size()),
       .queries_a_kv_head = has_kv_heads ? int(sizes.heads / sizes.kv_heads) : 0,
       .experts = int(sizes.experts)},
      name, output, options);
}

bool is_adapter(const fs::path& folder) {
  std::error_code not_a_folder;
  return fs::exists(folder / "adapter_config.json", not_a_folder) &&
         fs::exists(folder / "adapter_model.safetensors", not_a_folder);
}

void write_adapter(const fs::path& folder, fs::path base, const fs::path& output,
                   const quantizing::Options& options) {
  const Node settings = Node::read(folder / "adapter_config.json");
  refuse_other_methods(settings);
  if (base.empty()) base = find_base(folder, settings);
  const Config config(Node::read(base / "config.json"));
  // GGUF's product is over the rank. Rank-stabilized LoRA's is over its root.
  const bool is_stabilized = settings["use_rslora"].flag_or(false);
  TensorPlanner planner(folder.string(), read_safetensors(folder, "adapter_model"),
                        [=](int64_t rank) { return is_stabilized ? std::sqrt(rank) : 1; });
  plan_architecture(config, planner);

  const std::string name = fs::canonical(folder).filename().string();
  gguf::Writer writer = start_file("adapter", name);
  writer.set("general.architecture", config.family.architecture);
  writer.set("adapter.type", "lora");
  writer.set("adapter.lora.alpha", float(settings["lora_alpha"].real(1e-9, 1e9)));
  quantizing::write_model(writer, planner.finish(config.family.architecture), {}, name, output,
                          options);
}

}  // namespace gannet::convert
