// Each protocol reads its request into a Query, and has a Writer that words the replies its way.
#pragma once

#include <memory>
#include <span>

#include "engine/chat/prompter.h"
#include "engine/files/json_node.h"

namespace gannet::protocols {

// Every request comes to this. It gets `copies` replies to its messages, or to each of its prompts.
struct Query {
  std::vector<Message> messages;
  std::vector<Prompt> prompts;  // With no template.
  TemplateVariables variables;
  ToolUse tools;
  ReplySettings settings;
  int copies = 1;
  bool streams = false;
  bool only_counts = false;  // Nothing runs: the reply has only its `prompt_tokens`.
};

// What a request is read against.
struct Context {
  LanguageModel model;
  std::string model_name;
  Query defaults;
  Pooling pooling = Pooling::Last;
};

// A part of a streamed reply.
struct Event {
  enum class Kind { Reasoning, Answer, Call, Score, End };

  Kind kind;
  int choice = 0;  // The reply's index.
  std::string text;
  ToolCall call;
  TokenScore score;
  const Reply* reply = nullptr;  // At its end.
};

struct Refusal {
  int status;  // HTTP's.
  std::string message;
  size_t prompt_tokens = 0;  // These two are set if the prompt is too long.
  int context = 0;
};

std::string openai_error(const Refusal& refusal);
std::string anthropic_error(const Refusal& refusal);

// whole() gives a JSON body. The others give server-sent events, in the order in which they stand.
class Writer {
 public:
  virtual ~Writer() = default;

  virtual std::string whole(std::span<const Reply> replies) = 0;
  virtual std::string open(int /*prompt_tokens*/) { return ""; }
  virtual std::string add(const Event& /*event*/) { return ""; }
  virtual std::string keep_alive() { return ": waiting\n\n"; }
  virtual std::string close(std::span<const Reply> /*replies*/) { return ""; }
  virtual std::string abort(const Refusal& refusal) {
    return "data: " + openai_error(refusal) + "\n\n";
  }
};

struct Exchange {
  Query query;
  std::unique_ptr<Writer> writer;
};

// These throw, naming the field, at a request that they cannot serve. The context must outlive the
// exchange.
Exchange read_chat_completion(const Field& body, const Context& context);
Exchange read_completion(const Field& body, const Context& context);
Exchange read_embeddings(const Field& body, const Context& context);
Exchange read_response(const Field& body, const Context& context);
Exchange read_anthropic_message(const Field& body, const Context& context);
Exchange read_anthropic_count(const Field& body, const Context& context);
Query read_chat_options(const Field& body, const Context& context);  // All but its messages.

struct Endpoint {
  std::string_view path;
  Exchange (*read)(const Field& body, const Context& context);
};

inline constexpr Endpoint endpoints[] = {
    {"/v1/chat/completions", read_chat_completion},
    {"/v1/completions", read_completion},
    {"/v1/embeddings", read_embeddings},
    {"/v1/responses", read_response},
    {"/v1/messages", read_anthropic_message},
    {"/v1/messages/count_tokens", read_anthropic_count},
};

const Endpoint* find_endpoint(std::string_view path);  // Null if there is none.

}  // namespace gannet::protocols
