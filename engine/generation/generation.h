#pragma once

#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "engine/execution/model.h"
#include "engine/execution/session.h"
#include "engine/generation/drafting/lookahead.h"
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

// Throws at once if a text cannot fit the context, where encoding it would take long.
void refuse_if_far_too_long(const LanguageModel& model, std::string_view text);

// One reply in the making. Its arguments must outlive it.
class Generation {
 public:
  Generation(const LanguageModel& model, const ReplySettings& settings, const ReplyEvents& events,
             const ReplyStart& start);

  // Evaluates as much of the prompt as the session does not hold, and generates until it must stop.
  // After a full context, a call with a shorter prompt carries the same reply on. Throws if the
  // prompt leaves no room.
  StopReason run(const Prompt& prompt);
  int length() const { return int(generated_.size()); }
  Reply finish();

 private:
  bool read_prompt(std::span<const Token> tokens, std::span<const int> marks);
  // These two give none after a false start: tokens that began like a reasoning tag were not one,
  // and are taken back, so that the grammar binds the answer from its first byte.
  std::optional<StopReason> generate();
  std::optional<Token> choose_token();
  std::optional<StopReason> limit_after(int more) const;
  Token sample();
  bool may_precede_answer(Token token);
  bool parse(Token token);  // Returns false at a stop string.
  void close_reasoning();
  std::string piece(Token token) const;
  bool only_an_end_may_follow();
  void find_fault();

  LanguageModel model_;
  const ReplySettings& settings_;
  const ReplyEvents& events_;
  Sampler sampler_;
  std::optional<Lookahead> lookahead_;  // While generate() runs.
  std::optional<Constraint> constraint_;
  ReplyParser parser_;
  std::vector<Token> tag_tokens_;  // A reasoning tag may be a control token, which has no text.
  std::deque<Token> forced_;
  int reasoning_tokens_ = 0;
  int opening_tokens_ = 0;
  bool has_reasoned_ = false;
  bool answering_ = false;       // The constraint has begun to follow the reply.
  bool cut_at_the_end_ = false;  // A limit came where the constraint allowed only an end token.
  std::vector<Token> generated_;
  Reply reply_;
};

// Continues raw text, with no template.
Reply complete(const LanguageModel& model, std::string_view text, const ReplySettings& settings,
               const ReplyEvents& events);

}  // namespace gannet
