#include "app/cli/options/reply_options.h"

#include "app/cli/configuration.h"
#include "app/cli/options/llama_flags.h"
#include "app/cli/values.h"
#include "app/input.h"
#include "engine/text/utf8.h"

namespace gannet::app {
namespace {

Setter store_text(std::optional<TextOrFile>& target, bool is_file = false) {
  return [&target, is_file](const std::string& value) { target = {value, is_file}; };
}

void declare_template_flags(Flags& flags, ReplyOptions& options) {
  flags.group("Template");
  flags.add("-sys --system-prompt TEXT", "The system message", store_text(options.system));
  flags.add("-sysf --system-prompt-file FILE", "The same, from a file",
            store_text(options.system, true));
  flags.add("-no-cnv --no-conversation", "Continue raw text, with no chat template",
            [&](const std::string&) { options.templated = false; });
  flags.add("-cnv --conversation", "Insist on a chat template",
            [&](const std::string&) { options.templated = true; });
  flags.add("--chat-template JINJA", "In place of the model's template; or a name, such as llama3",
            store_text(options.chat_template));
  flags.add("--chat-template-file FILE", "The same, from a file",
            store_text(options.chat_template, true));
  flags.add("--chat-template-kwargs JSON", "Variables for the template",
            [&](const std::string& object) { options.variables.merge(object); });
}

void declare_cache_flags(Flags& flags, ReplyOptions& options) {
  flags.add("--prompt-cache FILE", "Keep the model's state here between runs",
            store(options.prompt_cache));
  flags.add("--prompt-cache-ro", "Read that file, but do not write it",
            assign(options.cache_read_only, true));
}

void declare_limit_flags(Flags& flags, ReplyOptions& options) {
  flags.group("Reply");
  flags
      .add("-n --predict --n-predict N", "The most tokens in a reply (default: -1, no limit)",
           [&](const std::string& count) { options.rules.max_tokens = parse_integer(count, -2); })
      .environment = "LLAMA_ARG_N_PREDICT";
  declare_context_flag(flags, options.compute, "The most tokens held (default: 0, the model's)");
  flags.add("-r --stop --reverse-prompt TEXT", "End the answer before this text; repeatable",
            [&](const std::string& text) { options.rules.stops.push_back(text); });
  flags.add("--ignore-eos", "Never choose an end token", assign(options.rules.ignore_end, true));
  flags.add("-rea --reasoning on|off|auto", "Whether the model thinks first",
            [&](const std::string& mode) {
              options.variables.thinking =
                  mode == "auto" ? std::nullopt : std::optional(parse_switch(mode));
            });
  flags.add("--reasoning-effort LEVEL", "For templates that read it: low, medium, high or none",
            [&](const std::string& level) { options.variables.set_effort(level); });
  flags.add("--reasoning-budget N", "The most tokens of thought; 0 is --reasoning off",
            [&](const std::string& count) {
              const int budget = int(parse_integer(count, -1));
              options.rules.reasoning_budget = budget > 0 ? budget : -1;
              if (budget >= 0) options.variables.thinking = budget > 0;
            });
  flags.add("-j --json-schema JSON", "Answer in JSON that fits this schema",
            store_text(options.schema));
  flags.add("-jf --json-schema-file FILE", "The same, from a file",
            store_text(options.schema, true));
  flags.add("--grammar GBNF", "Answer within this grammar", store_text(options.grammar));
  flags.add("--grammar-file FILE", "The same, from a file", store_text(options.grammar, true));
}

void declare_display_flags(Flags& flags, ReplyOptions& options) {
  flags.group("Output");
  flags.add("--json", "Print each reply as one line of JSON", assign(options.json, true));
  flags.add("--raw", "On a terminal too, show the model's text with no Markdown drawn",
            assign(options.is_raw, true));
  flags.add("--show-timings --perf", "Print the rates (default: if stderr is a terminal)",
            [&](const std::string&) { options.show_timings = true; });
  flags.add("--no-show-timings --no-perf", "Leave them out",
            [&](const std::string&) { options.show_timings = false; });
  flags.add("--display-prompt", "Echo the prompt before the answer",
            assign(options.display_prompt, true));
  flags.add("--verbose-prompt", "List the prompt's tokens on stderr",
            assign(options.list_prompt, true));
  flags.group("");
  flags.add("--no-display-prompt", "", assign(options.display_prompt, false));
}

}  // namespace

SourceText TextOrFile::read(std::string_view flag) const {
  if (is_file) return {read_text(value), value};
  return {utf8::clean_text(value, flag), std::string(flag)};
}

ReplyRules ReplyOptions::read_rules() const {
  if (grammar && schema) throw UsageError("give a grammar or a JSON schema, not both");
  if ((grammar || schema) && rules.ignore_end) {
    throw UsageError("--ignore-eos would leave a grammar no way to end");
  }
  ReplyRules all = rules;
  for (std::string& stop : all.stops) stop = prompt.flag_text(stop, "--stop", true);
  if (chat_template) all.chat_template = chat_template->read("--chat-template");
  if (grammar) all.grammar = grammar->read("--grammar");
  if (schema) all.schema = schema->read("--json-schema");
  return all;
}

std::optional<std::string> ReplyOptions::system_prompt() const {
  if (!system) return std::nullopt;
  return system->is_file ? read_text(system->value)
                         : prompt.flag_text(system->value, "--system-prompt");
}

void declare_answer_flags(Flags& flags, ReplyOptions& options) {
  declare_template_flags(flags, options);
  declare_limit_flags(flags, options);
  declare_sampling_flags(flags, options.sampling, options.rules);
  declare_draft_flags(flags, options.drafts);
  declare_compute_flags(flags, options.compute);
  declare_kernel_flags(flags, options.compute);
  declare_output_flags(flags);
  flags.add("-sp --special", "Spell out control tokens", assign(options.show_special, true));
  declare_configuration_flags(flags);
  flags.group("");
  flags.add("--no-warmup", "", assign(options.warm_up, false));
}

void declare_reply_flags(Flags& flags, ReplyOptions& options) {
  declare_model_flags(flags, options.model, options.hub);
  declare_prompt_flags(flags, options.prompt);
  flags.add("--tools FILE", "Tools that the model may call, in OpenAI's form",
            store(options.tools));
  declare_cache_flags(flags, options);
  declare_answer_flags(flags, options);
  declare_display_flags(flags, options);
}

}  // namespace gannet::app
