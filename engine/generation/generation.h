#pragma once

#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "engine/execution/model.h"
#include "engine/execution/session.h"
#include "engine/generation/channel_reader.h"
#include "engine/generation/drafting/speculation.h"
#include "engine/generation/reply.h"
#include "engine/generation/reply_start.h"
#include "engine/generation/sampling/sampler.h"
#include "engine/text/grammar/constraint.h"
#include "engine/text/tokenizer/tokenizer.h"

namespace gannet {

struct LanguageModel {
  const ModelInfo& info;
  const Tokenizer& tokenizer;
  Session& session;
  Speculation* speculation = nullptr;
};

struct Prompt {
  std::vector<Token> tokens;
  // Lengths that later prompts are likely to share, in order: recurrent state is saved at each.
  std::vector<int> marks;
};

class PromptTooLong : public Error {
 public:
  PromptTooLong(const std::string& message, size_t least_tokens)
      : Error(message), tokens(least_tokens) {}

  size_t tokens;
};

// Throws at once if a text cannot fit the context, where encoding it would take long.
void refuse_if_far_too_long(const LanguageModel& model, std::string_view text);
Prompt raw_prompt(const LanguageModel& model, std::string_view text);  // With no template.

// One reply in the making: it is given logits, and chooses each token. It runs nothing itself, and
// any one thread may have it at a time.
class Generation {
 public:
  Generation(const LanguageModel& model, ReplySettings settings, ReplyEvents events,
             const ReplyStart& start);
  Generation(const Generation&) = delete;

  // Before begin(), takes up a reply that was cut, as if it had just been written: the events see
  // it too. Returns it as the model would have spelled it, for the end of the prompt.
  MarkedText resume(std::string_view reasoning, std::string_view answer);
  // After a full context, a call with a shorter prompt carries the same reply on. Throws
  // PromptTooLong if the prompt leaves no room.
  void begin(const Prompt& prompt);
  std::span<const Token> text() const { return text_; }  // The prompt, and the reply so far.
  const std::vector<int>& marks() const { return marks_; }
  int length() const { return int(text_.size()) - reply_.prompt_tokens; }  // Of the reply.
  int tokens_left() const;

  const ReplySettings& settings() const { return settings_; }
  const SamplerSettings& sampling() const { return sampler_.settings(); }  // With the seed in use.
  const ReplyEvents& events() const { return events_; }
  bool is_constrained() const { return constraint_ != nullptr; }
  bool reads_shortlists() const { return sampler_.reads_shortlists() && settings_.likeliest < 0; }

  // If it does, each position of the prompt must go to one of the next two, cached or not.
  bool watches_prompt() const { return settings_.scores_prompt || pooler_; }
  void score_prompt(int position, std::span<const float> logits);
  void pool(int position, std::span<const float> hidden_state) {
    if (pooler_) pooler_->add(position, hidden_state);
  }

  enum class Next {
    Step,  // text() has one more token, whose logits are wanted.
    // A false start: tokens that began like a reasoning tag were not one, and have left text(), so
    // that the grammar binds the answer from its first byte.
    Reread,
    Stop,
  };
  Next choose(const LogitRow& logits);  // Those of the last token of text().
  bool stop_if_cancelled();

  Reply& reply() { return reply_; }  // So far. Whoever runs the steps adds their counts and times.
  Reply finish();

 private:
  Next stop(StopReason reason);
  Next take(Token token, const LogitRow& logits);
  std::optional<Token> choose_token(const LogitRow& logits);  // None after a false start.
  std::optional<StopReason> limit_at(int length) const;
  Token sample(const LogitRow& logits);
  bool may_precede_answer(Token token);
  bool parse(Token token);  // Returns false at a stop string.
  void emit(Channel channel, std::string_view text);
  void emit_scores();
  void allow_calls(const CallRules& rules);
  void bind_open_call();
  void close_reasoning();
  void force(std::string_view text);
  bool parse_channels(ChannelReader& reader, Token token);
  std::string piece(Token token) const;
  bool only_an_end_may_follow();
  void find_fault();

  LanguageModel model_;
  const int context_;
  const ReplySettings settings_;
  const ReplyEvents events_;
  Sampler sampler_;
  std::unique_ptr<Constraint> constraint_;
  std::unique_ptr<Constraint> call_constraint_;  // It becomes `constraint_` when a call opens.
  std::optional<ChannelReader> channel_reader_;
  ReplyParser parser_;
  std::optional<CallReader> call_reader_;
  std::optional<Pooler> pooler_;
  std::vector<Token> tag_tokens_;  // A tag or a call's marker may be a control token, with no text.
  std::optional<Token> call_opener_;
  std::deque<Token> forced_;
  bool owes_opener_ = false;  // The model chose it in its reasoning, which is being closed first.
  int opening_tokens_ = 0;
  bool has_reasoned_ = false;
  bool answering_ = false;       // The constraint has begun to follow the reply.
  bool cut_at_the_end_ = false;  // A limit came where the constraint allowed only an end token.
  std::vector<Token> text_;
  std::vector<int> marks_;
  size_t emitted_scores_ = 0;
  Reply reply_;
};

}  // namespace gannet
