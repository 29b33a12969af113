#include "app/chat/chat_setup.h"

#include <algorithm>

#include "app/chat/chat_input.h"

namespace gannet::app {
namespace {

// Options, and the flags that write to them.
struct Declared {
  ReplyOptions options;
  Flags flags;

  explicit Declared(const FlagValues& values = {}) {
    declare_reply_flags(flags, options);
    flags.apply(values);
  }
};

bool is_named(const Flag& flag, std::initializer_list<std::string_view> names) {
  return std::ranges::find_first_of(flag.names, names) != flag.names.end();
}

bool names_model(const Flag& flag) { return is_named(flag, {"-m", "-hf"}); }

bool is_settable(const Flag& flag) {
  if (flag.group == "Prompt") return is_named(flag, {"--tools", "--escape", "--no-escape"});
  return !flag.group.empty() && !is_named(flag, {"-cnv", "-no-cnv", "-v", "-lv", "--log-file",
                                                 "--config", "--no-config", "--list-devices"});
}

bool belongs_to_model(const Flag& flag) {
  return names_model(flag) || flag.group == "Changes to the model" ||
         is_named(flag, {"-hff", "-md", "-hfd", "--prompt-cache"});
}

bool shapes_loading(const Flag& flag) {
  return belongs_to_model(flag) || flag.group == "Device" ||
         flag.group.starts_with("Speculation") || is_named(flag, {"-c"});
}

void drop_rules_of_model(ReplyRules& rules) {
  rules.chat_template.reset();
  rules.biases.clear();  // They name tokens by number.
}

// A saved chat's rules, less those that are for its own model if `model` is another.
ReplyRules rules_for(const std::string& model, const SavedChat& chat) {
  ReplyRules rules = chat.rules;
  std::error_code moved;  // A model that is no longer where it was may be this one.
  if (std::filesystem::exists(chat.model, moved) &&
      !std::filesystem::equivalent(chat.model, model, moved)) {
    drop_rules_of_model(rules);
  }
  return rules;
}

void take_variables(const ReplyOptions& options, Transcript& transcript) {
  transcript.variables.merge(options.variables.others);
  if (options.variables.thinking) transcript.variables.thinking = options.variables.thinking;
}

void take_opening(const ReplyOptions& options, Transcript& transcript) {
  if (options.system) transcript.system = options.system_prompt();
  if (!options.tools.empty()) transcript.tools.tools = read_tools_file(options.tools);
  take_variables(options, transcript);
}

}  // namespace

ChatSetup::ChatSetup(const Invocation& invocation)
    : invocation_(&invocation), flags_(invocation.given) {
  const Declared given(flags_);
  sampling_ = given.options.sampling;
  rules_ = given_rules_ = given.options.read_rules();
}

ChatSetup::Resolved ChatSetup::resolve() const {
  Declared all;
  invocation_->configuration.apply(all.flags, flags_);
  ReplyRules rules = rules_;
  rules.fill_from(all.options.read_rules());
  all.flags.apply(flags_);
  for (const auto& [name, value] : sampling_.values) all.options.sampling.values[name] = value;
  all.options.templated = true;
  return {all.options, std::move(rules)};
}

Transcript ChatSetup::new_transcript() const {
  Transcript transcript;
  take_opening(resolve().options, transcript);
  return transcript;
}

void ChatSetup::resume(SavedChat& chat) {
  const Declared given(flags_);
  const ModelSource& model = given.options.model;
  if (model.path.empty() && model.repository.empty() && !chat.model.empty()) {
    flags_.emplace_back("--model", chat.model);
  }
  const ReplyOptions options = resolve().options;
  sampling_.values.merge(chat.settings);
  rules_.fill_from(rules_for(model_file(options.model, options.hub).string(), chat));

  TemplateVariables saved = std::exchange(chat.transcript.variables, options.variables);
  take_variables({.variables = std::move(saved)}, chat.transcript);
  take_opening(given.options, chat.transcript);
}

void ChatSetup::load(const SavedChat& chat, const std::string& model) {
  for (const auto& [name, value] : chat.settings) sampling_.set(name, value);
  rules_ = rules_for(model, chat);
  rules_.fill_from(given_rules_);
}

bool ChatSetup::set(const std::string& name, const std::string& value, Transcript& transcript) {
  Declared change;
  const Flag* flag = change.flags.find_setting(name);
  if (flag == nullptr) fail("there is no setting named '{}': see gannet chat --help", name);
  if (!is_settable(*flag)) fail("{} cannot change within a chat", flag->names.back());
  if (value.empty() && !flag->value.empty()) fail("{}: {}", flag->spelling(), flag->help);
  if (names_model(*flag)) forget_model(change.flags);

  FlagValues added;
  if (value != "-") flag->add_to(added, value);
  if (added.empty()) forget(*flag, transcript);
  change.options.sampling = sampling_;
  change.options.variables = transcript.variables;
  change.options.prompt.escapes = Declared(flags_).options.prompt.escapes;
  change.flags.apply(added);
  flags_.insert(flags_.end(), added.begin(), added.end());

  sampling_ = change.options.sampling;
  transcript.variables = change.options.variables;
  take_opening(change.options, transcript);
  const ReplyRules earlier = std::exchange(rules_, change.options.read_rules());
  rules_.fill_from(earlier);
  if (names_model(*flag)) take_variables(resolve().options, transcript);
  return shapes_loading(*flag);
}

void ChatSetup::forget(const Flag& flag, Transcript& transcript) {
  flag.remove_from(flags_);
  if (is_named(flag, {"-n"})) {
    rules_.max_tokens.reset();
  } else if (is_named(flag, {"-r"})) {
    rules_.stops.clear();
  } else if (is_named(flag, {"-l"})) {
    rules_.biases.clear();
  } else if (is_named(flag, {"--dry-sequence-breaker"})) {
    rules_.dry_breakers.clear();
  } else if (is_named(flag, {"-j", "-jf", "--grammar", "--grammar-file"})) {
    rules_.grammar = rules_.schema = std::nullopt;
  } else if (is_named(flag, {"--ignore-eos"})) {
    rules_.ignore_end = false;
  } else if (is_named(flag, {"--chat-template", "--chat-template-file"})) {
    rules_.chat_template.reset();
  } else if (is_named(flag, {"--reasoning", "--reasoning-budget"})) {
    rules_.reasoning_budget.reset();
    transcript.variables.thinking.reset();
  } else if (is_named(flag, {"--reasoning-effort"})) {
    transcript.variables.set_effort("default");
  } else if (is_named(flag, {"--chat-template-kwargs"})) {
    transcript.variables = {};
  } else if (is_named(flag, {"-sys", "-sysf"})) {
    transcript.system.reset();
  } else if (is_named(flag, {"--tools"})) {
    transcript.tools = {};
  } else if (flag.group.starts_with("Sampling")) {
    sampling_.unset(is_named(flag, {"--sampler-seq"}) ? "samplers" : flag.names.back().substr(2));
  }
}

void ChatSetup::forget_model(const Flags& all) {
  for (const Flag& flag : all.all()) {
    if (belongs_to_model(flag)) flag.remove_from(flags_);
  }
  drop_rules_of_model(rules_);
  drop_rules_of_model(given_rules_);
}

std::vector<std::string> ChatSetup::settable_names() {
  const Declared declared;
  std::vector<std::string> names;
  for (const Flag& flag : declared.flags.all()) {
    const auto name = std::ranges::find_if(flag.names, [](const auto& n) { return n[1] == '-'; });
    if (is_settable(flag)) names.push_back(name->substr(2));
  }
  return names;
}

}  // namespace gannet::app
