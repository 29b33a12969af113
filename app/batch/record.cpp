#include "app/batch/record.h"

#include "app/chat/reply_view.h"
#include "engine/chat/message_json.h"
#include "engine/text/utf8.h"

namespace gannet::app {
namespace {

using protocols::Json;
using protocols::Query;

std::string after(const std::string& instruction, const std::string& text) {
  return instruction.empty() ? text : instruction + "\n\n" + text;
}

Query with_prompt(Query query, const std::string& text, const RecordRules& rules,
                  const LanguageModel& model) {
  if (rules.is_templated) {
    query.messages = {{"user", text}};
  } else {
    query.prompts = {raw_prompt(model, after(rules.instruction, text))};
  }
  return query;
}

}  // namespace

Record::Record(const Line& line, Json head, const RecordRules& rules, protocols::Service& service)
    : service_(service), end_(line.start + line.text.size()), result_(std::move(head)) {
  try {
    service.context().model.info.check_file();  // Before the tokenizer reads it.
    Query query = read(line, rules);
    query.streams = false;
    const auto question =
        std::find_if(query.messages.rbegin(), query.messages.rend(),
                     [](const Message& message) { return message.role == "user"; });
    if (question != query.messages.rend())
      question->content = after(rules.instruction, question->content);
    pending_ = service.submit(std::move(query));
  } catch (const std::exception&) {
    error_ = std::current_exception();
  }
}

Query Record::read(const Line& line, const RecordRules& rules) {
  const protocols::Context& context = service_.context();
  if (line.is_too_long) fail("the line is over {} MiB", LineFile::longest_line >> 20);
  utf8::check(line.text, "the record");
  if (rules.takes_lines) return with_prompt(context.defaults, line.text, rules, context.model);

  const Field record = Field::parse(line.text, "the record");
  if (record["id"]) result_["id"] = record["id"].json();
  if (record["body"]) {
    result_["id"] = random_id("batch_req_");
    result_["custom_id"] = record["custom_id"].json();
    result_["response"] = result_["error"] = nullptr;
    const protocols::Endpoint* endpoint = protocols::find_endpoint(record["url"].string());
    if (endpoint == nullptr) record["url"].refuse("is no endpoint of gannet's");
    protocols::Exchange exchange = endpoint->read(record["body"], context);
    writer_ = std::move(exchange.writer);
    return std::move(exchange.query);
  }
  Query query = read_chat_options(record, context);
  if (query.copies > 1 || query.settings.likeliest >= 0)
    fail("n and logprobs need a line in OpenAI's batch form");
  if (bool(record["prompt"]) == bool(record["messages"]))
    record.refuse("should have either a prompt or messages");
  if (record["prompt"])
    return with_prompt(std::move(query), record["prompt"].string(), rules, context.model);
  query.messages = read_messages(record["messages"]);
  return query;
}

std::optional<Json> Record::take_result() {
  if (error_) return result_of_error(error_);
  try {
    if (!pending_->is_done()) pending_->take(std::chrono::milliseconds(100));
  } catch (const std::exception&) {
    return result_of_error(std::current_exception());
  }
  if (!pending_->is_done()) return std::nullopt;
  if (writer_) {
    result_["response"] = {{"status_code", 200},
                           {"request_id", result_["id"]},
                           {"body", Json::parse(writer_->whole(pending_->replies()))}};
  } else {
    result_.update(outcome_json(pending_->replies().front()));
  }
  return std::move(result_);
}

Json Record::result_of_error(const std::exception_ptr& error) {
  service_.context().model.info.check_file();
  const protocols::Refusal refusal = service_.refusal_of(error);
  if (refusal.status == 503) std::rethrow_exception(error);
  const char* code = refusal.prompt_tokens > 0 ? "context_length_exceeded"
                     : refusal.status == 400   ? "invalid_request"
                                               : "server_error";
  result_["error"] = {{"code", code}, {"message", refusal.message}};
  return std::move(result_);
}

}  // namespace gannet::app
