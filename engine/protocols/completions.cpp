// OpenAI's /v1/chat/completions and /v1/completions, which differ only in what a choice holds.
#include "engine/chat/message_json.h"
#include "engine/protocols/fields.h"

namespace gannet::protocols {
namespace {

class ChoicesWriter : public Writer {
 public:
  ChoicesWriter(const Field& body, const Query& query, const Context& context, Json head,
                std::string_view chunk_object)
      : tokenizer_(context.model.tokenizer),
        copies_(query.copies),
        is_scored_(query.settings.likeliest >= 0),
        unsent_scores_(query.copies * std::max<size_t>(query.prompts.size(), 1)),
        head_(std::move(head)),
        chunk_object_(chunk_object),
        sends_usage_(body["stream_options"]["include_usage"].flag_or(false)) {}

  std::string whole(std::span<const Reply> replies) override {
    Json json = head_;
    for (int i = 0; i < std::ssize(replies); ++i) {
      json["choices"].push_back(choice(i, content_of(i, replies[i]), finish_reason(replies[i])));
    }
    json["usage"] = usage_of(replies, copies_);
    return dump(json);
  }

  std::string add(const Event& event) override {
    std::vector<TokenScore>& scores = unsent_scores_[event.choice];
    if (event.kind == Event::Kind::Score) {
      scores.push_back(event.score);
      return "";
    }
    const Json reason = event.reply != nullptr ? Json(finish_reason(*event.reply)) : Json();
    return chunk(choice(event.choice, delta_of(event, std::exchange(scores, {})), reason));
  }

  std::string close(std::span<const Reply> replies) override {
    Json json = chunk_head();
    json["usage"] = usage_of(replies, copies_);
    return (sends_usage_ ? data_event(json) : "") + "data: [DONE]\n\n";
  }

 protected:
  // The members of a choice that are the protocol's own.
  virtual Json content_of(int index, const Reply& reply) = 0;
  virtual Json delta_of(const Event& event, std::span<const TokenScore> scores) = 0;

  static Json choice(int index, const Json& content, const Json& finish_reason) {
    Json json = {{"index", index}, {"logprobs", nullptr}, {"finish_reason", finish_reason}};
    json.update(content);
    return json;
  }
  std::string chunk(Json choice) const {
    Json json = chunk_head();
    json["choices"].push_back(std::move(choice));
    return data_event(json);
  }
  int choices() const { return int(unsent_scores_.size()); }

  const Tokenizer& tokenizer_;
  const int copies_;
  const bool is_scored_;

 private:
  Json chunk_head() const {
    Json json = head_;
    json["object"] = chunk_object_;
    json["choices"] = Json::array();
    return json;
  }

  std::vector<std::vector<TokenScore>> unsent_scores_;  // By choice.
  const Json head_;
  const std::string_view chunk_object_;
  const bool sends_usage_;
};

class ChatWriter : public ChoicesWriter {
 public:
  ChatWriter(const Field& body, const Query& query, const Context& context)
      : ChoicesWriter(body, query, context, openai_head("chatcmpl-", "chat.completion", context),
                      "chat.completion.chunk"),
        calls_sent_(query.copies) {}

  std::string open(int /*prompt_tokens*/) override {
    std::string events;
    for (int i = 0; i < choices(); ++i) {
      events += chunk(choice(i, {{"delta", {{"role", "assistant"}, {"content", ""}}}}, nullptr));
    }
    return events;
  }

 private:
  Json content_of(int /*index*/, const Reply& reply) override {
    Json message = write_message({"assistant", reply.text, reply.reasoning, reply.calls});
    if (reply.text.empty() && !reply.calls.empty()) message["content"] = nullptr;
    return {{"message", message}, {"logprobs", scores_of(reply.scores)}};
  }

  Json delta_of(const Event& event, std::span<const TokenScore> scores) override {
    Json delta = Json::object();
    if (event.kind == Event::Kind::Answer) delta["content"] = event.text;
    if (event.kind == Event::Kind::Reasoning) delta["reasoning_content"] = event.text;
    if (event.kind == Event::Kind::Call) {
      Json call = write_call(event.call);
      call["index"] = calls_sent_[event.choice]++;
      delta["tool_calls"].push_back(std::move(call));
    }
    return {{"delta", delta}, {"logprobs", scores_of(scores)}};
  }

  Json entry_of(const TokenScore::Entry& entry) const {
    const std::string piece = tokenizer_.piece(entry.token, true);
    return {{"token", piece},
            {"logprob", entry.log_probability},
            {"bytes", std::vector<uint8_t>(piece.begin(), piece.end())}};
  }

  Json scores_of(std::span<const TokenScore> scores) const {
    if (!is_scored_) return nullptr;
    Json content = Json::array();
    for (const TokenScore& score : scores) {
      if (tokenizer_.is_end(score.chosen.token)) continue;
      Json entry = entry_of(score.chosen);
      Json& likeliest = entry["top_logprobs"] = Json::array();
      for (const TokenScore::Entry& other : score.likeliest) likeliest.push_back(entry_of(other));
      content.push_back(std::move(entry));
    }
    return {{"content", std::move(content)}};
  }

  std::vector<int> calls_sent_;  // By choice.
};

class TextWriter : public ChoicesWriter {
 public:
  TextWriter(const Field& body, const Query& query, const Context& context)
      : ChoicesWriter(body, query, context, openai_head("cmpl-", "text_completion", context),
                      "text_completion"),
        echoes_(query.prompts.size()),
        offsets_(choices()) {
    if (!body["echo"].flag_or(false)) return;
    const Field prompt = body["prompt"];
    for (size_t i = 0; i < echoes_.size(); ++i) {
      const Json& given = prompt.is_array() ? prompt.json()[i] : prompt.json();
      Echo& echo = echoes_[i] = {query.prompts[i].tokens.front()};
      for (const Token token : query.prompts[i].tokens) echo.text += tokenizer_.piece(token, true);
      if (given.is_string()) echo.text = given;
    }
  }

  std::string open(int /*prompt_tokens*/) override {
    std::string events;
    for (int i = 0; i < choices(); ++i) {
      const Echo& echo = echoes_[i / copies_];
      if (echo.first) events += chunk(choice(i, {{"text", echo.text}}, nullptr));
    }
    return events;
  }

 private:
  struct Echo {
    std::optional<Token> first;  // It has no score, since nothing comes before it.
    std::string text;
  };

  Json content_of(int index, const Reply& reply) override {
    const Echo& echo = echoes_[index / copies_];
    std::vector<TokenScore> scores = reply.prompt_scores;
    if (echo.first) scores.insert(scores.begin(), TokenScore{.chosen = {*echo.first}});
    scores.insert(scores.end(), reply.scores.begin(), reply.scores.end());
    Json logprobs = scores_of(index, scores);
    if (is_scored_ && echo.first)
      logprobs["token_logprobs"][0] = logprobs["top_logprobs"][0] = nullptr;
    return {{"text", echo.text + reply.text}, {"logprobs", std::move(logprobs)}};
  }

  Json delta_of(const Event& event, std::span<const TokenScore> scores) override {
    return {{"text", event.text}, {"logprobs", scores_of(event.choice, scores)}};
  }

  Json scores_of(int index, std::span<const TokenScore> scores) {
    if (!is_scored_) return nullptr;
    Json tokens = Json::array(), chosen = tokens, likeliest = tokens, offsets = tokens;
    for (const TokenScore& score : scores) {
      const std::string piece = tokenizer_.piece(score.chosen.token, true);
      tokens.push_back(piece);
      chosen.push_back(score.chosen.log_probability);
      offsets.push_back(offsets_[index]);
      // Offsets count characters, and 10xxxxxx only continues one.
      offsets_[index] +=
          std::ranges::count_if(piece, [](char byte) { return (byte & 0xC0) != 0x80; });
      Json& others = likeliest.emplace_back(Json::object());
      for (const auto& [token, value] : score.likeliest)
        others.emplace(tokenizer_.piece(token, true), value);
    }
    return {{"tokens", std::move(tokens)},
            {"token_logprobs", std::move(chosen)},
            {"top_logprobs", std::move(likeliest)},
            {"text_offset", std::move(offsets)}};
  }

  std::vector<Echo> echoes_;      // By prompt.
  std::vector<int64_t> offsets_;  // By choice.
};

Query read_choice_options(const Field& body, const Context& context) {
  Query query = read_common(body, context);
  if (body["n"]) query.copies = int(body["n"].integer(1, most_copies));
  read_format(body["response_format"], query.settings);
  return query;
}

}  // namespace

Query read_chat_options(const Field& body, const Context& context) {
  Query query = read_choice_options(body, context);
  read_effort(body["reasoning_effort"], query);
  if (body["tools"]) query.tools.tools = read_tools(body["tools"]);
  query.tools.parallel = body["parallel_tool_calls"].flag_or(true);
  read_tool_choice(body["tool_choice"], query.tools);
  if (body["logprobs"].flag_or(false)) {
    query.settings.likeliest =
        body["top_logprobs"] ? int(body["top_logprobs"].integer(0, most_likeliest)) : 0;
  }
  return query;
}

Exchange read_chat_completion(const Field& body, const Context& context) {
  Query query = read_chat_options(body, context);
  query.messages = read_messages(body["messages"]);
  auto writer = std::make_unique<ChatWriter>(body, query, context);
  return {std::move(query), std::move(writer)};
}

Exchange read_completion(const Field& body, const Context& context) {
  Query query = read_choice_options(body, context);
  query.prompts = read_prompts(body["prompt"], context, true);
  // Each reply compiles its own grammar.
  const size_t most = query.settings.grammar.empty() ? most_replies : most_copies;
  if (query.prompts.size() * query.copies > most)
    body.refuse("asks for more than {} choices", most);
  if (!body["suffix"].string_or("").empty()) body["suffix"].refuse("is not supported");
  if (body["logprobs"]) {
    query.settings.likeliest = int(body["logprobs"].integer(0, most_likeliest));
    query.settings.scores_prompt = body["echo"].flag_or(false);
    if (query.settings.scores_prompt && query.streams)
      body["echo"].refuse("cannot be streamed with logprobs");
  }
  auto writer = std::make_unique<TextWriter>(body, query, context);
  return {std::move(query), std::move(writer)};
}

}  // namespace gannet::protocols
