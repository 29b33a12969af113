#include "engine/chat/generation.h"

#include <algorithm>
#include <cmath>

#include "engine/runtime/stopwatch.h"
#include "kernels/error.h"

namespace gannet {
namespace {

Sampler make_sampler(const LanguageModel& model, const ReplySettings& settings) {
  SamplerSettings sampling = settings.sampling;
  if (settings.ignore_end) {
    for (const Token end : model.tokenizer.end_tokens())
      sampling.biases.push_back({end, -INFINITY});
  }
  return {std::move(sampling), model.info.vocabulary_size,
          [&](Token token) { return model.tokenizer.piece(token); }};
}

}  // namespace

ReasoningTags reasoning_tags(const Tokenizer& tokenizer) {
  constexpr ReasoningTags gemmas{"<|channel>thought", "<channel|>"};
  return tokenizer.encode(gemmas.end, {.parse_special = true}).size() == 1 ? gemmas
                                                                           : ReasoningTags{};
}

int shared_length(std::span<const Token> a, std::span<const Token> b) {
  return int(std::ranges::mismatch(a, b).in1 - a.begin());
}

Generation::Generation(const LanguageModel& model, const ReplySettings& settings,
                       const ReplyEvents& events, ReplyParser::Start start)
    : model_(model),
      settings_(settings),
      events_(events),
      tags_(reasoning_tags(model.tokenizer)),
      sampler_(make_sampler(model, settings)),
      parser_(
          start, settings.stops,
          [this](Channel channel, std::string_view text) {
            (channel == Channel::Answer ? reply_.text : reply_.reasoning) += text;
            if (events_.on_text) events_.on_text(channel, text);
          },
          tags_) {
  if (!settings.grammar.empty()) constraint_.emplace(model.tokenizer, settings.grammar);
  if (start == ReplyParser::Start::Verbatim) return;
  for (const std::string_view tag : {tags_.start, tags_.end}) {
    std::ranges::copy(model.tokenizer.encode(tag, {.parse_special = true}),
                      std::back_inserter(tag_tokens_));
  }
}

StopReason Generation::run(const Prompt& prompt) {
  std::vector<Token> tokens = prompt.tokens;
  tokens.insert(tokens.end(), generated_.begin(), generated_.end());
  if (tokens.empty()) fail("the prompt is empty");
  if (int(tokens.size()) > model_.session.context()) {
    fail("the prompt has {} tokens, and the context holds {} ({} was trained on {}; -c sets it)",
         tokens.size(), model_.session.context(), model_.info.file, model_.info.trained_context);
  }
  if (events_.on_prompt) events_.on_prompt(prompt.tokens);
  reply_.prompt_tokens = int(prompt.tokens.size());

  const Stopwatch reading;
  const bool whole = read_prompt(tokens, prompt.marks);
  reply_.prompt_seconds += reading.seconds();
  const Stopwatch generating;
  reply_.stop = whole ? generate() : StopReason::Cancelled;
  reply_.generation_seconds += generating.seconds();
  return reply_.stop;
}

Reply Generation::finish() {
  parser_.finish();
  reply_.generated_tokens = length();
  return std::move(reply_);
}

bool Generation::read_prompt(std::span<const Token> tokens, std::span<const int> marks) {
  Session& session = model_.session;
  const int size = int(tokens.size());
  const int last = size - 1;  // It is always evaluated, for its logits.
  session.rewind(std::min(shared_length(session.tokens(), tokens), last));
  const int start = int(session.tokens().size());

  const auto advance = [&](int end) {
    const int from = int(session.tokens().size());
    session.on_progress([report = events_.on_progress, from, start, size](int done, int) {
      if (report) report(from + done - start, size - start);
    });
    const bool whole =
        session.evaluate(tokens.subspan(from, end - from), end == size ? 1 : 0, events_.cancel);
    session.on_progress({});
    reply_.evaluated_tokens += std::max(0, int(session.tokens().size()) - from);
    return whole;
  };
  for (const int mark : marks) {
    if (!model_.info.recurrent || std::min(mark, last) <= int(session.tokens().size())) continue;
    if (!advance(std::min(mark, last))) return false;
    session.snapshot();
  }
  return advance(size);
}

StopReason Generation::generate() {
  Session& session = model_.session;
  if (length() == settings_.max_tokens) return StopReason::TokenLimit;
  while (true) {
    const Token token = choose_token();
    generated_.push_back(token);
    const bool going_on = parser_.feed(piece(token));
    if (model_.tokenizer.is_end(token)) return StopReason::End;
    if (!going_on) return StopReason::StopString;
    if (length() == settings_.max_tokens) return StopReason::TokenLimit;
    if (int(session.tokens().size()) == session.context()) return StopReason::ContextFull;
    if (events_.cancel != nullptr && *events_.cancel) return StopReason::Cancelled;
    if (!session.evaluate({&token, 1}, 1, events_.cancel)) return StopReason::Cancelled;
    ++reply_.generation_steps;
  }
}

Token Generation::choose_token() {
  const std::span<float> logits = model_.session.logits();
  const std::span<const Token> history = model_.session.tokens();
  if (forced_.empty() && parser_.in_reasoning()) {
    const Token token = sampler_.sample(logits, history);
    const bool owes_an_answer = constraint_ && model_.tokenizer.is_end(token);
    if (reasoning_tokens_++ != settings_.reasoning_budget && !owes_an_answer) return token;
    close_reasoning();
  }
  if (!forced_.empty()) {
    const Token token = forced_.front();
    forced_.pop_front();
    return token;
  }

  Token token = sampler_.sample(logits, history);
  if (!constraint_) return token;
  if (!constraint_->allows(token)) {
    constraint_->mask(logits);
    token = sampler_.sample(logits, history);
  }
  constraint_->accept(token);
  return token;
}

void Generation::close_reasoning() {
  const std::vector<Token> tokens =
      model_.tokenizer.encode(fmt::format("\n{}\n\n", tags_.end), {.parse_special = true});
  forced_.assign(tokens.begin(), tokens.end());
}

std::string Generation::piece(Token token) const {
  return model_.tokenizer.piece(
      token, settings_.show_special || std::ranges::count(tag_tokens_, token) > 0);
}

Reply complete(const LanguageModel& model, std::string_view text, const ReplySettings& settings,
               const ReplyEvents& events) {
  Prompt prompt{model.tokenizer.encode(text, {.add_special = true, .parse_special = true})};
  prompt.marks = {int(prompt.tokens.size())};
  Generation generation(model, settings, events, ReplyParser::Start::Verbatim);
  generation.run(prompt);
  return generation.finish();
}

}  // namespace gannet
