#include "app/chat/speaker.h"

#include <fmt/format.h>

#include "app/chat/chat_input.h"
#include "app/chat/reply_view.h"
#include "app/terminal/signals.h"
#include "engine/chat/prompt_cache.h"
#include "engine/generation/scheduling/scheduler.h"
#include "engine/text/built_in_templates.h"
#include "engine/text/grammar/json_schema.h"
#include "kernels/base/log.h"
#include "kernels/base/stopwatch.h"

namespace gannet::app {
namespace {

// All but the sampling, which needs the model's file.
ReplySettings settings_of(const ReplyRules& rules, const ReplyOptions& options) {
  ReplySettings settings{.max_tokens = rules.max_tokens.value_or(-1),
                         .reasoning_budget = rules.reasoning_budget.value_or(-1),
                         .stops = rules.stops,
                         .ignore_end = rules.ignore_end,
                         .show_special = options.show_special};
  if (rules.grammar) {
    settings.grammar = rules.grammar->text;
    if (settings.grammar.empty()) fail("{}: the grammar is empty", rules.grammar->origin);
  }
  if (rules.schema) {
    settings.schema = rules.schema->text;
    settings.grammar =
        naming_errors(rules.schema->origin, [&] { return json_schema_to_gbnf(settings.schema); });
  }
  return settings;
}

// Finds the faults that need no model, before one is fetched and loaded.
const ReplyOptions& checked(const ReplyOptions& options) {
  if (options.drafts.needs_model && !options.drafts.has_model()) {
    throw UsageError("--spec-type draft-simple needs a draft model: give -md or -hfd");
  }
  if (!options.prompt_cache.empty() && !options.cache_read_only) {
    check_writable(options.prompt_cache, prompt_cache_file);
  }
  return options;
}

// The chat that `run` replies to. It ends with the prompt, if there is one beside --messages.
Transcript read_opening(const ReplyOptions& options, PromptSource::Input input) {
  const bool has_messages = !options.messages.empty();
  Transcript opening = has_messages ? read_messages_file(options.messages) : Transcript();
  const std::string prompt = options.prompt.read(has_messages ? PromptSource::Input::Never : input);
  if (!prompt.empty()) {
    opening.messages.push_back({"user", prompt});
  } else if (!options.prompt.files.empty()) {
    fail("{}: the prompt is empty", options.prompt.files.front().path);
  } else if (opening.messages.empty() || opening.messages.back().role == "assistant") {
    throw UsageError(has_messages ? "the messages end with nothing to reply to: add -p TEXT"
                                  : "there is no prompt: give -p TEXT or -f FILE, or pipe it in");
  }
  if (options.system) opening.system = options.system_prompt();
  if (!options.tools.empty()) opening.tools.tools = read_tools_file(options.tools);
  opening.variables = options.variables;
  return opening;
}

}  // namespace

Speaker::Speaker(const ReplyOptions& options, ReplyRules rules, bool has_tools)
    : options_(checked(options)),
      settings_(settings_of(rules, options)),  // A bad schema, too, needs no model to be found.
      file_(open_model(options.model, options.hub, options.compute.changes)),
      model_(file_, options.compute, options.drafts, options.hub) {
  const Stopwatch preparing;
  adopt(std::move(rules), settings_, options.sampling, has_tools);
  if (options.warm_up && device().kind != DeviceInfo::Kind::Cpu) {
    const Token any = 0;  // A GPU builds its pipelines for the first step.
    model().session.evaluate({&any, 1});
    model().session.rewind(0);
  }
  if (!options.prompt_cache.empty()) load_prompt_cache();
  log_info("Readied the template, first step and prompt cache in {:.3f} s", preparing.seconds());
}

void Speaker::choose(ReplyOptions options, ReplyRules rules, bool has_tools) {
  ReplySettings settings = settings_of(rules, options);
  adopt(std::move(rules), std::move(settings), options.sampling, has_tools);
  options_ = std::move(options);
}

// `settings` are settings_of() the rules.
void Speaker::adopt(ReplyRules rules, ReplySettings settings, const SamplingOptions& sampling,
                    bool has_tools) {
  model().info.check_file();
  settings.sampling = sampling.resolve(file_.metadata(), rules);
  if (const auto& source = rules.grammar ? rules.grammar : rules.schema) {
    naming_errors(source->origin,
                  [&] { const Constraint trial(model().tokenizer, settings.grammar); });
  }
  template_ = load_template(rules, has_tools);
  rules_ = std::move(rules);
  settings_ = std::move(settings);
}

Reply Speaker::speak(const std::atomic<bool>& cancel, const ReplyMaker& produce,
                     const std::function<void()>& keep) {
  ReplySettings settings = settings_;
  if (settings.sampling.seed) *settings.sampling.seed += replies_++;  // Or /regen would repeat.
  ReplyView view(options_, model(), device().name, template_ && settings.schema.empty(), cancel);
  Reply reply = produce(settings, view.events());
  view.end_text();
  if (keep) keep();
  log_info("Read {} of {} tokens in {:.3f} s; wrote {} in {:.3f} s, with {} of {} drafts accepted",
           reply.evaluated_tokens, reply.prompt_tokens, reply.prompt_seconds,
           reply.generated_tokens, reply.generation_seconds, reply.accepted_tokens,
           reply.drafted_tokens);
  view.sum_up(reply);
  return reply;
}

void Speaker::reload() {
  model().info.check_file();
  model_.reload(file_, options_.compute);
}

std::unique_ptr<ChatTemplate> Speaker::load_template(const ReplyRules& rules,
                                                     bool has_tools) const {
  if (options_.templated == false) return nullptr;
  std::string source, origin = file_.name();
  if (const auto& given = rules.chat_template) {
    source = named_template(file_.metadata(), given->text);
    if (source.empty()) source = built_in_template(given->text);
    if (source.empty()) source = given->text;
    origin = given->origin;
    if (source.find('{') == std::string::npos) {
      fail("{}: expected Jinja text, the name of one of the file's templates, or one of {}", origin,
           fmt::join(built_in_template_names(), ", "));
    }
  } else {
    source = stored_template(file_.metadata(), has_tools);
  }
  if (!source.empty()) return std::make_unique<ChatTemplate>(model().tokenizer, source, origin);
  // A chat model that is given raw text does not answer it.
  if (options_.templated || options_.system || model().tokenizer.has_chat_tokens()) {
    fail("{}: it has no chat template; give --chat-template, or use `gannet run -no-cnv`", origin);
  }
  note(fmt::format("{} has no chat template, so it continues the prompt as raw text.", origin));
  return nullptr;
}

void Speaker::load_prompt_cache() const {
  const CacheStatus status = gannet::load_prompt_cache(options_.prompt_cache, model().session);
  if (status == CacheStatus::Mismatched || status == CacheStatus::Damaged) {
    note(fmt::format("{}: the prompt cache is {}, and is not used.", options_.prompt_cache,
                     status == CacheStatus::Damaged ? "damaged" : "for another model or set-up"));
  }
}

void Speaker::save_prompt_cache() const {
  if (options_.prompt_cache.empty() || options_.cache_read_only) return;
  gannet::save_prompt_cache(options_.prompt_cache, model().session);
}

ExitCode answer_once(const ReplyOptions& options, PromptSource::Input input) {
  if (is_lender()) return lend_device(options.model, options.hub, options.compute);
  if (options.system && options.templated == false) {
    throw UsageError("a system prompt needs the chat template, which -no-cnv turns off");
  }
  Transcript opening = read_opening(options, input);
  const Message question = opening.messages.back();
  opening.messages.pop_back();
  const std::string& prompt = question.content;
  Speaker speaker(options, options.read_rules(), opening.has_tools());
  if (speaker.chat_template() == nullptr && !(options.messages.empty() && options.tools.empty())) {
    fail("--messages and --tools need a chat template");
  }

  const InterruptScope interrupt;
  const auto produce = [&](const ReplySettings& settings, const ReplyEvents& events) {
    const ChatTemplate* chat_template = speaker.chat_template();
    if (options.display_prompt && events.on_text) {
      events.on_text(Channel::Answer, chat_template == nullptr ? prompt : prompt + "\n");
    }
    if (chat_template == nullptr) return complete(speaker.model(), prompt, settings, events);
    return Conversation(speaker.model(), *chat_template, opening).tell(question, settings, events);
  };
  const Reply reply = speaker.speak(interrupt.flag(), produce);
  interrupt.exit_if_raised();
  speaker.save_prompt_cache();
  refuse_late_stdin();
  return exit_code_of(reply, options);
}

}  // namespace gannet::app
