#include "engine/generation/generation.h"

#include <algorithm>
#include <cmath>

#include "engine/text/grammar/schema_check.h"
#include "kernels/base/error.h"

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

// A raw prompt's reply is all answer.
std::optional<ChannelReader> make_channel_reader(const Tokenizer& tokenizer, const CallRules* calls,
                                                 const ReplyStart& start) {
  if (start.state == ReplyParser::Start::Verbatim || !ChannelReader::suits(tokenizer)) return {};
  using enum ChannelReader::Calls;
  return ChannelReader(calls == nullptr ? Forbidden : calls->is_required ? Required : Allowed);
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
  throw PromptTooLong(
      fmt::format("the prompt has at least {} tokens in its {} bytes, and the context holds {}",
                  fewest, text.size(), model.session.context()),
      fewest);
}

Prompt raw_prompt(const LanguageModel& model, std::string_view text) {
  model.info.check_file();
  refuse_if_far_too_long(model, text);
  Prompt prompt{model.tokenizer.encode(text, {.add_special = true, .parse_special = true})};
  prompt.marks = {int(prompt.tokens.size())};
  return prompt;
}

Generation::Generation(const LanguageModel& model, ReplySettings settings, ReplyEvents events,
                       const ReplyStart& start)
    : model_(model),
      context_(model.session.context()),
      settings_(std::move(settings)),
      events_(std::move(events)),
      sampler_(make_sampler(model, settings_)),
      channel_reader_(make_channel_reader(model.tokenizer, settings_.calls.get(), start)),
      parser_(
          start.state, settings_.stops,
          [this](Channel channel, std::string_view text) {
            call_reader_&& channel == Channel::Answer ? call_reader_->feed(text)
                                                      : emit(channel, text);
          },
          start.tags) {
  if (!settings_.grammar.empty()) {
    constraint_ = std::make_unique<Constraint>(model.tokenizer, settings_.grammar, events_.cancel);
  }
  for (const ReasoningTags& tags : start.tags) {
    for (const std::string_view tag : {tags.start, tags.end}) {
      std::ranges::copy(model.tokenizer.encode(tag, {.parse_special = true}),
                        std::back_inserter(tag_tokens_));
    }
  }
  if (settings_.calls) allow_calls(*settings_.calls);
  if (settings_.pooling) pooler_.emplace(*settings_.pooling);
}

void Generation::allow_calls(const CallRules& rules) {
  const auto on_call = [this](ToolCall call) {
    reply_.calls.push_back(std::move(call));
    if (events_.on_call) events_.on_call(reply_.calls.back());
  };
  call_reader_.emplace(
      rules, [this](std::string_view text) { emit(Channel::Answer, text); }, on_call);
  call_opener_ = model_.tokenizer.find_special(rules.format.opener);
  for (const std::string_view marker : rules.format.markers()) {
    if (const auto token = model_.tokenizer.find_special(marker)) tag_tokens_.push_back(*token);
  }
  if (rules.grammar.empty()) return;
  call_constraint_ = std::make_unique<Constraint>(model_.tokenizer, rules.grammar, events_.cancel);
}

MarkedText Generation::resume(std::string_view reasoning, std::string_view answer) {
  MarkedText written;
  const auto add_marks = [&](std::initializer_list<std::string_view> marks) {
    for (const std::string_view mark : marks) {
      written.append(mark);
      parser_.feed(channel_reader_ ? channel_reader_->read(mark, "") : std::string(mark));
    }
  };
  const auto add_words = [&](std::string_view words) {
    written.append(words, true);
    parser_.feed(words);
  };
  if (!reasoning.empty() && parser_.is_undecided()) {
    channel_reader_ ? add_marks({"<|channel|>analysis", "<|message|>"})
                    : add_marks({parser_.own_start_tag(), "\n"});
  }
  if (parser_.in_reasoning()) add_words(reasoning);
  if (answer.empty()) return written;

  if (parser_.in_reasoning()) {
    channel_reader_ ? add_marks({"<|end|>", "<|start|>assistant"})
                    : add_marks({"\n", parser_.end_tag(), "\n\n"});
  }
  if (channel_reader_) add_marks({"<|channel|>final", "<|message|>"});
  if (constraint_ && !constraint_->accept_text(answer)) {
    fail("the reply so far does not fit the grammar");
  }
  parser_.start_answer();
  answering_ = true;
  add_words(answer);
  return written;
}

void Generation::begin(const Prompt& prompt) {
  const size_t size = prompt.tokens.size() + length();
  if (size == 0) fail("the prompt is empty");
  if (size > size_t(context_)) {
    throw PromptTooLong(
        fmt::format(
            "the prompt has {} tokens, and the context holds {} ({} was trained on {}; -c sets it)",
            size, context_, model_.info.file, model_.info.trained_context),
        size);
  }
  if (events_.on_prompt) events_.on_prompt(prompt.tokens);
  text_.erase(text_.begin(), text_.begin() + reply_.prompt_tokens);
  text_.insert(text_.begin(), prompt.tokens.begin(), prompt.tokens.end());
  reply_.prompt_tokens = int(prompt.tokens.size());
  marks_ = prompt.marks;
}

int Generation::tokens_left() const {
  const int in_context = context_ - int(text_.size()) + 1;
  return settings_.max_tokens < 0 ? in_context
                                  : std::min(settings_.max_tokens - length(), in_context);
}

void Generation::score_prompt(int position, std::span<const float> logits) {
  if (position != std::ssize(reply_.prompt_scores) || position + 1 >= reply_.prompt_tokens) return;
  reply_.prompt_scores.push_back(score_token(logits, text_[position + 1], settings_.likeliest));
}

Reply Generation::finish() {
  parser_.finish();
  if (call_reader_) call_reader_->finish();
  emit_scores();
  reply_.generated_tokens = length();
  reply_.seed = sampling().seed.value_or(0);
  reply_.stop_string = parser_.stop_found();
  if (pooler_) reply_.embedding = pooler_->embedding();
  if (reply_.stop != StopReason::Cancelled) find_fault();
  return std::move(reply_);
}

Generation::Next Generation::stop(StopReason reason) {
  reply_.stop = reason;
  return Next::Stop;
}

bool Generation::stop_if_cancelled() {
  const bool is_cancelled = events_.cancel != nullptr && *events_.cancel;
  if (is_cancelled) reply_.stop = StopReason::Cancelled;
  return is_cancelled;
}

Generation::Next Generation::choose(const LogitRow& logits) try {
  if (tokens_left() == 0 || pooler_) return stop(StopReason::TokenLimit);
  if (const std::optional<Token> token = choose_token(logits)) return take(*token, logits);
  text_.resize(reply_.prompt_tokens);
  reply_.scores.clear();
  return Next::Reread;
} catch (const Constraint::Cancelled&) {
  return stop(StopReason::Cancelled);
}

Generation::Next Generation::take(Token token, const LogitRow& logits) {
  if (settings_.likeliest >= 0)
    reply_.scores.push_back(score_token(logits.whole(), token, settings_.likeliest));
  text_.push_back(token);
  const bool going_on = parse(token);
  if (model_.tokenizer.is_end(token)) return stop(StopReason::End);
  if (!going_on) return stop(StopReason::StopString);
  if (call_constraint_) bind_open_call();
  if (const auto limit = limit_at(length())) {
    cut_at_the_end_ = constraint_ && answering_ && only_an_end_may_follow();
    return stop(*limit);
  }
  if (stop_if_cancelled()) return Next::Stop;
  ++reply_.timed_tokens;
  return Next::Step;
}

// If the opener's own token has already strayed from the grammar, the call goes unbound.
void Generation::bind_open_call() {
  std::string call(call_reader_->open_call());
  if (call.empty()) return;
  std::unique_ptr<Constraint> bound = std::move(call_constraint_);
  if (!bound->accept_text(call.append(parser_.held()))) return;
  constraint_ = std::move(bound);
  answering_ = true;
}

void Generation::emit(Channel channel, std::string_view text) {
  emit_scores();
  (channel == Channel::Answer ? reply_.text : reply_.reasoning) += text;
  if (events_.on_text) events_.on_text(channel, text);
}

// They wait for text, since a false start takes its tokens back.
void Generation::emit_scores() {
  for (; events_.on_score && emitted_scores_ < reply_.scores.size(); ++emitted_scores_) {
    events_.on_score(reply_.scores[emitted_scores_]);
  }
}

// The limit that ends a reply of this length. Its last token need not fit the context.
std::optional<StopReason> Generation::limit_at(int length) const {
  if (length == settings_.max_tokens) return StopReason::TokenLimit;
  return length > context_ - reply_.prompt_tokens ? std::optional(StopReason::ContextFull)
                                                  : std::nullopt;
}

std::optional<Token> Generation::choose_token(const LogitRow& logits) {
  if (forced_.empty() && parser_.in_reasoning()) {
    const Token token = sample(logits);
    owes_opener_ = token == call_opener_;
    const bool owes_an_answer = owes_opener_ || (constraint_ && model_.tokenizer.is_end(token));
    if (reply_.reasoning_tokens++ != settings_.reasoning_budget && !owes_an_answer) return token;
    close_reasoning();
  }
  if (forced_.empty() && channel_reader_ && channel_reader_->in_header()) {
    const Token token = sample(logits);
    force(channel_reader_->correction(model_.tokenizer.piece(token, true)));
    if (forced_.empty()) return token;
  }
  if (!forced_.empty()) {
    const Token token = forced_.front();
    forced_.pop_front();
    return token;
  }

  Token token = std::exchange(owes_opener_, false) ? call_opener_.value_or(0) : sample(logits);
  if (!constraint_) return token;
  if (!answering_) {
    if (may_precede_answer(token)) return token;
    const bool started_falsely = parser_.is_undecided() && length() > 0;
    parser_.start_answer();
    answering_ = true;
    if (started_falsely) return std::nullopt;
  }
  if (!constraint_->allows(token)) {
    std::span<float> masked = logits.whole();
    std::vector<float> copy;  // Scores are of the row as it was.
    if (settings_.likeliest >= 0) masked = copy = {masked.begin(), masked.end()};
    constraint_->mask(masked);
    token = sampler_.sample(masked, text_, length());
  }
  constraint_->accept(token);
  return token;
}

Token Generation::sample(const LogitRow& logits) {
  const Token token = sampler_.sample(logits, text_, length());
  return settings_.overrule ? settings_.overrule(token) : token;
}

// Before a constrained answer a model may open its reasoning, and leave a blank line after that.
bool Generation::may_precede_answer(Token token) {
  const std::string text = piece(token);
  const bool has_room = !limit_at(length() + 1) && ++opening_tokens_ <= most_opening_tokens;
  if (parser_.is_undecided()) {
    using enum ReplyParser::Opening;
    const auto opening = text.empty() ? No : parser_.would_open_reasoning(text);
    return opening == Yes || (opening == Perhaps && has_room);
  }
  return has_reasoned_ && has_room && is_blank(text) && !constraint_->allows(token);
}

// The grammar sees no header, but it must see a call's opener, which stands for one.
bool Generation::parse_channels(ChannelReader& reader, Token token) {
  const bool was_header = reader.in_header();
  const std::string text = reader.read(model_.tokenizer.piece(token, true), piece(token));
  has_reasoned_ |= parser_.in_reasoning();
  if (was_header && reader.in_answer() && constraint_ && !std::exchange(answering_, true)) {
    parser_.start_answer();
    constraint_->accept_text(text);
  }
  return parser_.feed(text);
}

bool Generation::parse(Token token) {
  if (channel_reader_) return parse_channels(*channel_reader_, token);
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
  force(channel_reader_ ? std::string(ChannelReader::next_message)
                        : fmt::format("\n{}\n\n", parser_.end_tag()));
}

void Generation::force(std::string_view text) {
  const std::vector<Token> tokens = model_.tokenizer.encode(text, {.parse_special = true});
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
  } else if (!settings_.schema.empty() && reply_.calls.empty()) {
    const auto violation = find_schema_violation(settings_.schema, reply_.text);
    if (!violation) return;
    reply_.stop = StopReason::Invalid;
    reply_.fault = "the answer does not fit the schema: " + *violation;
  }
}

}  // namespace gannet
