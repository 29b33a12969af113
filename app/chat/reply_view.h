#pragma once

#include <optional>

#include "app/cli/options/reply_options.h"
#include "app/terminal/drawing/markdown_view.h"
#include "app/terminal/progress_bar.h"

namespace gannet::app {

// Shows one reply as it comes: the answer on stdout, and the reasoning only to a terminal.
class ReplyView {
 public:
  // Unless `is_prose`, a terminal too gets the text as it is.
  ReplyView(const ReplyOptions& options, const LanguageModel& model, std::string device,
            bool is_prose, const std::atomic<bool>& cancel);
  ~ReplyView();

  const ReplyEvents& events() const { return events_; }
  void end_text();
  void sum_up(const Reply& reply);  // After end_text(): the JSON, or any fault and the rates.

 private:
  void show_text(Channel channel, std::string_view text);
  void end_reasoning();
  void end_line();
  std::string to_json(const Reply& reply) const;

  const ReplyOptions& options_;
  const std::string model_, device_;
  const bool draws_markdown_;
  ReplyEvents events_;
  ProgressBar progress_;
  std::optional<MarkdownView> markdown_;  // For the reasoning or the answer that is being drawn.
  std::optional<Stream> reasoning_stream_;
  std::optional<Stream> open_line_;  // Where the last text left a line unfinished.
  bool in_reasoning_ = false;
};

nlohmann::ordered_json outcome_json(const Reply& reply);  // All but its timings.
ExitCode exit_code_of(const Reply& reply, const ReplyOptions& options);

// One line for each: its id and its text.
std::string list_tokens(const Tokenizer& tokenizer, std::span<const Token> tokens);

}  // namespace gannet::app
