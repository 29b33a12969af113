#include "engine/generation/generation.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "engine/text/grammar/schema_check.h"
#include "kernels/base/error.h"
#include "kernels/base/stopwatch.h"

namespace gannet {
namespace {

// Of the tokens that may stand before a constrained answer, or before its reasoning.
constexpr int most_opening_tokens = 8;

Sampler make_sampler(const LanguageModel& model, const ReplySettings& settings) {
  SamplerSettings sampling = settings.sampling;
  const auto ban = [&](std::span<const Token> tokens) {
    for (const Token token : tokens) sampling.biases.push_back({token, -INFINITY});
  };
  ban(model.tokenizer.suppressed_tokens());
  if (settings.ignore_end) ban(model.tokenizer.end_tokens());
  return {std::move(sampling), model.info.vocabulary_size,
          [&](Token token) { return model.tokenizer.piece(token); }};
}

bool is_blank(std::string_view text) {
  return !text.empty() && text.find_first_not_of(" \t\r\n") == std::string_view::npos;
}

std::string_view cause_of(StopReason stop) {
  switch (stop) {
    case StopReason::StopString:
      return "a stop string (-r) came up";
    case StopReason::TokenLimit:
      return "it reached the limit on tokens (-n)";
    case StopReason::ContextFull:
      return "the context is full (-c)";
    default:
      return "the model ended it";
  }
}

}  // namespace

void refuse_if_far_too_long(const LanguageModel& model, std::string_view text) {
  constexpr size_t quickly_encoded = 1 << 20;  // Up to here, the error gives the exact count.
  if (text.size() <= quickly_encoded) return;
  const size_t fewest = model.tokenizer.fewest_tokens(text);
  if (fewest <= size_t(model.session.context())) return;
  fail("the prompt has at least {} tokens in its {} bytes, and the context holds {}", fewest,
       text.size(), model.session.context());
}

Generation::Generation(const LanguageModel& model, const ReplySettings& settings,
                       const ReplyEvents& events, const ReplyStart& start)
    : model_(model),
      settings_(settings),
      events_(events),
      sampler_(make_sampler(model, settings)),
      parser_(
          start.state, settings.stops,
          [this](Channel channel, std::string_view text) {
            (channel == Channel::Answer ? reply_.text : reply_.reasoning) += text;
            if (events_.on_text) events_.on_text(channel, text);
          },
          start.tags) {
  if (!settings.grammar.empty()) {
    constraint_.emplace(model.tokenizer, settings.grammar, events.cancel);
  }
  for (const ReasoningTags& tags : start.tags) {
    for (const std::string_view tag : {tags.start, tags.end}) {
      std::ranges::copy(model.tokenizer.encode(tag, {.parse_special = true}),
                        std::back_inserter(tag_tokens_));
    }
  }
}

StopReason Generation::run(const Prompt& prompt) {
  const size_t size = prompt.tokens.size() + generated_.size();
  if (size == 0) fail("the prompt is empty");
  if (int(size) > model_.session.context()) {
    fail("the prompt has {} tokens, and the context holds {} ({} was trained on {}; -c sets it)",
         size, model_.session.context(), model_.info.file, model_.info.trained_context);
  }
  if (events_.on_prompt) events_.on_prompt(prompt.tokens);
  reply_.prompt_tokens = int(prompt.tokens.size());

  model_.session.want_shortlists(sampler_.reads_shortlists());
  std::optional<StopReason> stop;
  while (!stop) {
    std::vector<Token> tokens = prompt.tokens;
    tokens.insert(tokens.end(), generated_.begin(), generated_.end());
    const Stopwatch reading;
    const bool whole = read_prompt(tokens, prompt.marks);
    reply_.prompt_seconds += reading.seconds();
    const Stopwatch generating;
    if (!whole) return reply_.stop = StopReason::Cancelled;
    lookahead_.emplace(model_.session, model_.speculation, sampler_.settings(), events_.cancel);
    stop = generate();
    lookahead_->settle();
    reply_.drafted_tokens += lookahead_->drafted();
    reply_.accepted_tokens += lookahead_->accepted();
    reply_.generation_seconds += generating.seconds();
  }
  return reply_.stop = *stop;
}

Reply Generation::finish() {
  parser_.finish();
  reply_.generated_tokens = length();
  if (reply_.stop != StopReason::Cancelled) find_fault();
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

std::optional<StopReason> Generation::generate() try {
  if (length() == settings_.max_tokens) return StopReason::TokenLimit;
  while (true) {
    const std::optional<Token> token = choose_token();
    if (!token) return std::nullopt;
    generated_.push_back(*token);
    const bool going_on = parse(*token);
    if (model_.tokenizer.is_end(*token)) return StopReason::End;
    if (!going_on) return StopReason::StopString;
    if (const auto limit = limit_after(0)) {
      cut_at_the_end_ = constraint_ && answering_ && only_an_end_may_follow();
      return limit;
    }
    if (events_.cancel != nullptr && *events_.cancel) return StopReason::Cancelled;
    const int most_after = settings_.max_tokens < 0 ? INT_MAX : settings_.max_tokens - length();
    lookahead_->advance(*token, length() - 1, most_after);
    ++reply_.timed_tokens;
  }
} catch (const Constraint::Cancelled&) {
  return StopReason::Cancelled;
}

// The limit that would end the reply if it had `more` tokens than it has.
std::optional<StopReason> Generation::limit_after(int more) const {
  if (length() + more == settings_.max_tokens) return StopReason::TokenLimit;
  // The latest token is never in the text yet, whether it is counted already or still to come.
  const bool is_full = int(lookahead_->text().size()) == model_.session.context();
  return is_full ? std::optional(StopReason::ContextFull) : std::nullopt;
}

std::optional<Token> Generation::choose_token() {
  if (forced_.empty() && parser_.in_reasoning()) {
    const Token token = sample();
    const bool owes_an_answer = constraint_ && model_.tokenizer.is_end(token);
    if (reasoning_tokens_++ != settings_.reasoning_budget && !owes_an_answer) return token;
    close_reasoning();
  }
  if (!forced_.empty()) {
    const Token token = forced_.front();
    forced_.pop_front();
    return token;
  }

  Token token = sample();
  if (!constraint_) return token;
  if (!answering_) {
    if (may_precede_answer(token)) return token;
    const bool started_falsely = parser_.is_undecided() && length() > 0;
    parser_.start_answer();
    answering_ = true;
    if (started_falsely) {
      generated_.clear();
      return std::nullopt;
    }
  }
  if (!constraint_->allows(token)) {
    const std::span<float> logits = lookahead_->logits().whole();
    constraint_->mask(logits);
    token = sampler_.sample(logits, lookahead_->text(), length());
  }
  constraint_->accept(token);
  return token;
}

Token Generation::sample() {
  const Token token = sampler_.sample(lookahead_->logits(), lookahead_->text(), length());
  return settings_.overrule ? settings_.overrule(token) : token;
}

// Before a constrained answer a model may open its reasoning, and leave a blank line after that.
bool Generation::may_precede_answer(Token token) {
  const std::string text = piece(token);
  const bool has_room = !limit_after(1) && ++opening_tokens_ <= most_opening_tokens;
  if (parser_.is_undecided()) {
    using enum ReplyParser::Opening;
    const auto opening = text.empty() ? No : parser_.would_open_reasoning(text);
    return opening == Yes || (opening == Perhaps && has_room);
  }
  return has_reasoned_ && has_room && is_blank(text) && !constraint_->allows(token);
}

bool Generation::parse(Token token) {
  const std::string text = piece(token);
  const bool reasoning = parser_.in_reasoning();
  has_reasoned_ |= reasoning;
  if (constraint_ && !answering_) {  // What the grammar has not seen is no part of the answer.
    if (reasoning) return parser_.feed(text.substr(0, parser_.bytes_of_reasoning(text)));
    if (!parser_.is_undecided()) return true;
  }
  return text.empty() ? parser_.feed_control(model_.tokenizer.piece(token, true))
                      : parser_.feed(text);
}

void Generation::close_reasoning() {
  const std::vector<Token> tokens =
      model_.tokenizer.encode(fmt::format("\n{}\n\n", parser_.end_tag()), {.parse_special = true});
  forced_.assign(tokens.begin(), tokens.end());
}

std::string Generation::piece(Token token) const {
  const bool is_tag = std::ranges::count(tag_tokens_, token) > 0;
  return model_.tokenizer.piece(token, settings_.show_special || is_tag);
}

bool Generation::only_an_end_may_follow() {
  const std::span<const Token> ends = model_.tokenizer.end_tokens();
  if (ends.empty() || !constraint_->allows(ends.front())) return false;
  std::vector<float> logits(model_.tokenizer.size());
  constraint_->mask(logits);
  return std::ranges::count(logits, 0.0f) == std::ssize(ends);
}

void Generation::find_fault() {
  const std::string_view cause = cause_of(reply_.stop);
  const bool ended = reply_.stop == StopReason::End;
  const bool limited = !ended && reply_.stop != StopReason::StopString;
  if (length() > 0 &&
      (parser_.in_reasoning() || (has_reasoned_ && limited && reply_.text.empty()))) {
    reply_.fault = fmt::format("the reply ended in its reasoning, with no answer: {}", cause);
  } else if (constraint_ && !ended && !cut_at_the_end_) {
    reply_.fault = fmt::format("the constrained answer is cut short: {}", cause);
  } else if (!settings_.schema.empty()) {
    const auto violation = find_schema_violation(settings_.schema, reply_.text);
    if (!violation) return;
    reply_.stop = StopReason::Invalid;
    reply_.fault = "the answer does not fit the schema: " + *violation;
  }
}

Reply complete(const LanguageModel& model, std::string_view text, const ReplySettings& settings,
               const ReplyEvents& events) {
  model.info.check_file();
  refuse_if_far_too_long(model, text);
  Prompt prompt{model.tokenizer.encode(text, {.add_special = true, .parse_special = true})};
  prompt.marks = {int(prompt.tokens.size())};
  Generation generation(model, settings, events, {});
  generation.run(prompt);
  return generation.finish();
}

}  // namespace gannet
