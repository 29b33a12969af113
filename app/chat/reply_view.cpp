#include "app/chat/reply_view.h"

#include "engine/chat/message_json.h"
#include "engine/protocols/fields.h"

namespace gannet::app {
namespace {

std::string_view stop_name(StopReason reason) {
  constexpr std::string_view names[] = {"end", "stop", "length", "context", "cancelled", "invalid"};
  return names[size_t(reason)];
}

}  // namespace

nlohmann::ordered_json outcome_json(const Reply& reply) {
  nlohmann::ordered_json json = {{"text", reply.text},
                                 {"reasoning", reply.reasoning},
                                 {"stop_reason", stop_name(reply.stop)},
                                 {"prompt_tokens", reply.prompt_tokens},
                                 {"cached_tokens", reply.cached_tokens},
                                 {"generated_tokens", reply.generated_tokens}};
  for (const ToolCall& call : reply.calls) json["tool_calls"].push_back(write_call(call));
  if (!reply.fault.empty()) json["fault"] = reply.fault;
  return json;
}

ReplyView::ReplyView(const ReplyOptions& options, const LanguageModel& model, std::string device,
                     bool is_prose, const std::atomic<bool>& cancel)
    : options_(options),
      model_(model.info.file),
      device_(std::move(device)),
      draws_markdown_(is_prose && !options.is_raw) {
  if (is_terminal(Stream::Out)) {
    reasoning_stream_ = Stream::Out;
  } else if (is_terminal(Stream::Err) && !output_settings().quiet) {
    reasoning_stream_ = Stream::Err;
  }
  events_.cancel = &cancel;
  events_.on_prompt = [&, &tokenizer = model.tokenizer](std::span<const Token> prompt) {
    if (options.list_prompt) print(list_tokens(tokenizer, prompt), Style::Plain, Stream::Err);
    if (prompt.size() > 64 && !open_line_) show_status("Reading the prompt");
  };
  events_.on_progress = [this](int done, int total) {
    progress_.update("Reading the prompt", double(done) / total,
                     fmt::format("of {} tokens", total));
  };
  events_.on_turns_dropped = [this](int turns) {
    if (open_line_ && is_terminal(*open_line_)) end_line();
    note(fmt::format("The context is full: dropped the oldest {}.",
                     turns == 1 ? "turn" : fmt::format("{} turns", turns)));
  };
  if (options.json) return;
  events_.on_text = [this](Channel channel, std::string_view text) { show_text(channel, text); };
  events_.on_call = [this](const ToolCall& call) {
    end_text();
    print(protocols::dump(write_call(call)) + "\n", Style::Cyan);
  };
}

// After an error, so that its message starts a line.
ReplyView::~ReplyView() {
  try {
    if (open_line_ && is_terminal(*open_line_)) end_line();
  } catch (...) {  // That error is the one to report.
  }
}

void ReplyView::end_text() {
  end_reasoning();
  end_line();
}

std::string ReplyView::to_json(const Reply& reply) const {
  nlohmann::ordered_json json = {{"version", 1}};
  json.update(outcome_json(reply));
  json.update({{"evaluated_tokens", reply.evaluated_tokens},
               {"prompt_seconds", reply.prompt_seconds},
               {"generation_seconds", reply.generation_seconds},
               {"prompt_tokens_per_second", reply.prompt_rate()},
               {"generation_tokens_per_second", reply.generation_rate()},
               {"drafted_tokens", reply.drafted_tokens},
               {"accepted_tokens", reply.accepted_tokens},
               {"model", model_},
               {"device", device_},
               {"seed", reply.seed}});
  return protocols::dump(json) + "\n";
}

void ReplyView::sum_up(const Reply& reply) {
  if (exit_code_of(reply, options_) != ExitCode::Success) print_error(reply.fault);
  if (options_.json) return print(to_json(reply));
  if (reply.stop == StopReason::ContextFull && reply.fault.empty()) {
    note("Stopped: the context is full. -c sets its size.");
  }
  if (reply.stop == StopReason::Cancelled) note("Cancelled.");
  if (options_.show_timings.value_or(is_terminal(Stream::Err)) && reply.generated_tokens > 0) {
    note(fmt::format("{}[ Prompt: {:.1f} t/s | Generation: {:.1f} t/s ]",
                     is_terminal(Stream::Out) ? "\n" : "", reply.prompt_rate(),
                     reply.generation_rate()));
  }
}

void ReplyView::show_text(Channel channel, std::string_view text) {
  Stream stream = Stream::Out;
  Style style = Style::Plain;
  if (channel == Channel::Reasoning) {
    if (!reasoning_stream_) return;
    stream = *reasoning_stream_;
    style = Style::Dim;
    if (!std::exchange(in_reasoning_, true)) {
      end_line();
      print("[thinking]\n", style, stream);
    }
  } else {
    end_reasoning();
  }
  if (!markdown_ && draws_markdown_ && takes_escapes(stream)) markdown_.emplace(stream, style);
  if (markdown_) {
    markdown_->add(text);
    markdown_->draw_if_cheap();
  } else {
    print(text, style, stream);
  }
  open_line_ = !markdown_ && text.ends_with('\n') ? std::nullopt : std::optional(stream);
}

void ReplyView::end_reasoning() {
  if (!std::exchange(in_reasoning_, false) || !reasoning_stream_) return;
  end_line();
  print("[done thinking]\n\n", Style::Dim, *reasoning_stream_);
}

void ReplyView::end_line() {
  const std::optional<Stream> stream = std::exchange(open_line_, std::nullopt);
  if (markdown_) {
    markdown_->finish();
    markdown_.reset();
  } else if (stream) {
    print("\n", Style::Plain, *stream);
  }
}

// JSON's `stop_reason` tells of a cut, so its readers go by that.
ExitCode exit_code_of(const Reply& reply, const ReplyOptions& options) {
  const bool fails = options.json ? reply.stop == StopReason::Invalid : !reply.fault.empty();
  return fails ? ExitCode::Incomplete : ExitCode::Success;
}

std::string list_tokens(const Tokenizer& tokenizer, std::span<const Token> tokens) {
  std::string lines;
  for (const Token token : tokens) {
    lines += fmt::format("{:6} -> '{}'\n", token, tokenizer.piece(token, true));
  }
  return lines;
}

}  // namespace gannet::app
