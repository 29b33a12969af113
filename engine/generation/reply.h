// What a generation is asked for, what it tells as it goes, and what it gives.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/generation/call_reader.h"
#include "engine/generation/reply_parser.h"
#include "engine/generation/sampling/settings.h"
#include "engine/generation/scores.h"

namespace gannet {

struct ReplySettings {
  SamplerSettings sampling;
  int max_tokens = -1;        // Negative for no limit.
  int reasoning_budget = -1;  // In tokens, after which the reasoning is closed. Likewise.
  std::vector<std::string> stops;
  std::string grammar;  // GBNF for the answer, or empty.
  std::string schema;   // A JSON schema that the finished answer is checked against, or empty.
  bool ignore_end = false;
  bool show_special = false;               // Control tokens are spelled out.
  std::shared_ptr<const CallRules> calls;  // Null if it may make none.
  int likeliest = -1;  // Unless negative, each token is scored, with so many of the likeliest.
  bool scores_prompt = false;      // So is each of the prompt, after the first.
  std::optional<Pooling> pooling;  // If set, the reply is the prompt's embedding, and has no text.
  // If set, it is given each sampled token, and returns the one to take. `bench` simulates with it.
  std::function<Token(Token)> overrule;
};

// Any member may be left out.
struct ReplyEvents {
  std::function<void(std::span<const Token> prompt)> on_prompt;
  std::function<void(int done, int total)> on_progress;  // Through a prompt of several batches.
  std::function<void(int turns)> on_turns_dropped;
  ReplyParser::Sink on_text;
  std::function<void(const ToolCall&)> on_call;
  std::function<void(const TokenScore&)> on_score;  // Before the token's text.
  const std::atomic<bool>* cancel = nullptr;
};

enum class StopReason {
  End,
  StopString,
  TokenLimit,
  ContextFull,
  Cancelled,
  Invalid,  // The answer is finished, but breaks a part of the schema that no grammar can hold.
};

struct Reply {
  std::string text;
  std::string reasoning;
  std::vector<ToolCall> calls;
  std::vector<TokenScore> scores, prompt_scores;
  std::vector<float> embedding;
  StopReason stop = StopReason::End;
  std::string stop_string;  // The one that came up.
  std::string fault;  // Why `text` is not the whole answer that was asked for; empty if it is.

  uint64_t seed = 0;  // That was given, or else drawn.

  int prompt_tokens = 0;
  int cached_tokens = 0;     // Those of the prompt that were held already.
  int evaluated_tokens = 0;  // The others, and any that had to be read again.
  double prompt_seconds = 0;
  int generated_tokens = 0;  // An end token counts.
  int reasoning_tokens = 0;  // Of those.
  // The first token comes from the prompt's logits, so there is usually one fewer of these.
  int timed_tokens = 0;
  int drafted_tokens = 0;
  int accepted_tokens = 0;
  double generation_seconds = 0;  // With sampling and `on_text`.

  bool is_cut() const {
    return stop == StopReason::TokenLimit || stop == StopReason::ContextFull ||
           stop == StopReason::Cancelled;
  }
  double prompt_rate() const { return prompt_seconds > 0 ? evaluated_tokens / prompt_seconds : 0; }
  double generation_rate() const {
    return timed_tokens > 0 ? timed_tokens / generation_seconds : 0;
  }
};

}  // namespace gannet
