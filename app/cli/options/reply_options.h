// The flags of the subcommands that reply.
#pragma once

#include <optional>
#include <string>

#include "app/cli/options/compute_options.h"
#include "app/cli/options/draft_options.h"
#include "app/cli/options/model_source.h"
#include "app/cli/options/prompt_source.h"
#include "app/cli/options/sampling_options.h"
#include "engine/chat/conversation.h"

namespace gannet::app {

// Text that a flag gives directly, or by naming a file.
struct TextOrFile {
  std::string value;
  bool is_file = false;

  SourceText read(std::string_view flag) const;
};

struct ReplyOptions {
  ModelSource model;
  HubOptions hub;
  ComputeOptions compute;
  DraftOptions drafts;
  SamplingOptions sampling;
  PromptSource prompt;
  std::optional<TextOrFile> system, chat_template, grammar, schema;
  std::optional<bool> templated;  // None: if the model has a template.
  TemplateVariables variables;
  ReplyRules rules;  // Those that flags give outright. See read_rules().

  std::string messages, tools;  // Files.
  std::string prompt_cache;
  bool cache_read_only = false;
  bool warm_up = true;
  bool json = false;
  bool show_special = false;
  bool is_raw = false;
  std::optional<bool> show_timings;  // None: if stderr is a terminal.
  bool display_prompt = false;
  bool list_prompt = false;

  // With the template, grammar and schema. Call it once, since a file may be a pipe.
  ReplyRules read_rules() const;
  std::optional<std::string> system_prompt() const;
};

// How any answer is made: the template, limits, sampling and devices.
void declare_answer_flags(Flags& flags, ReplyOptions& options);
// All that `run` and `chat` share.
void declare_reply_flags(Flags& flags, ReplyOptions& options);

}  // namespace gannet::app
