// The flags that `run` and `chat` share.
#pragma once

#include <optional>
#include <string>

#include "app/options/compute_options.h"
#include "app/options/model_source.h"
#include "app/options/prompt_source.h"
#include "app/options/sampling_options.h"
#include "engine/chat/conversation.h"

namespace gannet::app {

// Text that a flag gives directly, or by naming a file.
struct TextOrFile {
  std::string value;
  bool is_file = false;

  std::string read() const;
  std::string_view name(std::string_view flag) const { return is_file ? value : flag; }
};

struct ReplyOptions {
  ModelSource model;
  HubOptions hub;
  ComputeOptions compute;
  SamplingOptions sampling;
  PromptSource prompt;
  std::optional<TextOrFile> system, chat_template, grammar, schema;
  std::optional<bool> templated;  // None: if the model has a template.
  TemplateVariables variables;
  ReplySettings reply;  // Its limits and switches. See reply_settings() for the rest.

  std::string prompt_cache;
  bool cache_read_only = false;
  bool warm_up = true;
  bool json = false;
  bool show_timings = true;
  bool display_prompt = false;
  bool list_prompt = false;

  // With the stop strings and the grammar. Sampling needs the model's file.
  ReplySettings reply_settings() const;
  std::optional<std::string> system_prompt() const;
};

void declare_reply_flags(Flags& flags, ReplyOptions& options);

}  // namespace gannet::app
