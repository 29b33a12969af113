#include "app/chat/speaker.h"

#include "app/chat/reply_view.h"
#include "app/terminal/signals.h"
#include "engine/chat/prompt_cache.h"
#include "engine/ranks/job.h"

namespace gannet::app {
namespace {

constexpr std::string_view chatml =
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

}  // namespace

Speaker::Speaker(const ReplyOptions& options)
    : options_(options),
      settings_(options.reply_settings()),
      file_(model_file(options.model, options.hub)),
      model_(file_, options.compute) {
  settings_.sampling = options.sampling.resolve(file_.metadata());
  if (options.templated != false) load_template();
  if (options.grammar) {
    naming_errors(options.grammar->name("--grammar"),
                  [&] { const Constraint trial(model().tokenizer, settings_.grammar); });
  }
  if (options.warm_up && device().kind != DeviceInfo::Kind::Cpu) {
    const Token any = 0;  // A GPU builds its pipelines for the first step.
    model().session.evaluate({&any, 1});
    model().session.rewind(0);
  }
  if (!options.prompt_cache.empty()) load_prompt_cache();
}

Reply Speaker::speak(const std::atomic<bool>& cancel, const ReplyMaker& produce) {
  ReplySettings settings = settings_;
  if (settings.sampling.seed) *settings.sampling.seed += replies_++;  // Or /regen would repeat.
  ReplyView view(options_, model().tokenizer, cancel);
  Reply reply = produce(settings, view.events());
  view.finish(reply);
  return reply;
}

void Speaker::load_template() {
  std::string source(file_.metadata().string("tokenizer.chat_template").value_or(""));
  std::string_view origin = file_.name();
  if (const auto& given = options_.chat_template) {
    source = given->read();
    origin = given->name("--chat-template");
    if (source == "chatml") source = chatml;
    if (source.find('{') == std::string::npos) fail("{}: expected Jinja text, or chatml", origin);
  }
  if (!source.empty()) {
    template_ = std::make_unique<ChatTemplate>(model().tokenizer, source, origin);
  } else if (options_.templated || options_.system) {
    fail("{}: it has no chat template; give --chat-template, or use `gannet run -no-cnv`", origin);
  }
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

ExitCode answer_once(const ReplyOptions& options) {
  if (is_lender()) return lend_device(options.model, options.hub, options.compute);
  if (options.system && options.templated == false) {
    throw UsageError("a system prompt needs the chat template, which -no-cnv turns off");
  }
  // Under mpirun even a terminal looks like a pipe.
  const std::string prompt =
      options.prompt.read(!ranks::has_other_ranks() || !options.prompt.given());
  if (prompt.empty()) {
    if (options.prompt.file) fail("{}: the prompt is empty", *options.prompt.file);
    throw UsageError("there is no prompt: give -p TEXT or -f FILE, or pipe it in");
  }
  const Transcript opening{.system = options.system_prompt(), .variables = options.variables};
  Speaker speaker(options);

  const InterruptScope interrupt;
  speaker.speak(interrupt.flag(), [&](const ReplySettings& settings, const ReplyEvents& events) {
    const ChatTemplate* chat_template = speaker.chat_template();
    if (options.display_prompt && events.on_text) {
      events.on_text(Channel::Answer, chat_template == nullptr ? prompt : prompt + "\n");
    }
    if (chat_template == nullptr) return complete(speaker.model(), prompt, settings, events);
    return Conversation(speaker.model(), *chat_template, opening).ask(prompt, settings, events);
  });
  interrupt.exit_if_raised();
  speaker.save_prompt_cache();
  return ExitCode::Success;
}

}  // namespace gannet::app
