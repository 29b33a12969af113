#include "app/server/routes.h"

#include "engine/protocols/fields.h"
#include "kernels/base/log.h"

namespace gannet::app {
namespace {

using protocols::Refusal;

constexpr int longest_queue = 1024;
constexpr std::chrono::milliseconds glance{100};  // How often a quiet request looks for its client.
constexpr double keep_alive_seconds = 10;

// llama-server answers with or without the version, and its clients use both.
std::string versioned(const std::string& path) {
  return path.starts_with("/v1/") ? path : "/v1" + path;
}

bool is_description(const std::string& path) {
  return path == "/v1/health" || path == "/v1/metrics" || path == "/v1/models" ||
         path.starts_with("/v1/models/");
}

// In Prometheus's text format.
std::string metrics_of(const SchedulerStats& stats) {
  std::string text;
  const auto add = [&](std::string_view name, auto value, std::string_view help) {
    text += fmt::format("# HELP gannet_{0} {1}\n# TYPE gannet_{0} {2}\ngannet_{0} {3}\n", name,
                        help, name.ends_with("_total") ? "counter" : "gauge", value);
  };
  add("requests_running", stats.running, "Replies that are being read for or written.");
  add("requests_waiting", stats.waiting, "Replies that wait for their turn.");
  add("prompt_tokens_evaluated_total", stats.evaluated_tokens, "Prompt tokens that were run.");
  add("prompt_tokens_cached_total", stats.cached_tokens, "Prompt tokens that were held already.");
  add("generated_tokens_total", stats.generated_tokens, "Tokens of replies that have ended.");
  add("steps_total", stats.steps, "Steps that generated.");
  add("requeued_total", stats.requeued, "Replies that had to give up their memory for a while.");
  add("state_bytes", stats.state_bytes, "Caches and recurrent state in use.");
  return text;
}

}  // namespace

std::optional<HttpResponse> Routes::screen(const HttpRequest& head) {
  if (const std::optional<Refusal> refusal = guard_.check(head)) return respond_to(head, *refusal);
  if (head.method == "OPTIONS") return with_cors(head, {.status = 204, .headers = {}});
  const std::string path = versioned(head.path);
  const bool takes_post = protocols::find_endpoint(path) != nullptr;
  if (!takes_post && !is_description(path))
    return refuse(head, 404, "there is nothing at this path");
  if (takes_post ? head.method != "POST" : head.method != "GET" && head.method != "HEAD") {
    HttpResponse response = refuse(head, 405, "this path takes another method");
    response.headers["Allow"] = takes_post ? "POST" : "GET, HEAD";
    return response;
  }
  protocols::Service* const service = service_;
  if (service == nullptr) return refuse(head, 503, "the model is loading");
  if (takes_post && service->scheduler().stats().waiting >= longest_queue) {
    return refuse(head, 429, fmt::format("{} replies are waiting already", longest_queue));
  }
  return std::nullopt;
}

void Routes::serve(HttpRequest& request, HttpConnection& connection) {
  const protocols::Endpoint* endpoint = protocols::find_endpoint(versioned(request.path));
  if (endpoint == nullptr) return connection.respond(with_cors(request, describe(request)));
  const Stopwatch answering;
  const int status = answer(request, *endpoint, connection);
  log_info("{}: {} in {:.3f} s", endpoint->path, status, answering.seconds());
}

HttpResponse Routes::describe(const HttpRequest& request) const {
  protocols::Service& service = *service_;
  const std::string path = versioned(request.path);
  if (path == "/v1/health") return {.body = R"({"status":"ok"})"};
  if (path == "/v1/metrics") {
    return {.body = metrics_of(service.scheduler().stats()),
            .headers = {{"Content-Type", "text/plain; version=0.0.4"}}};
  }
  const protocols::Context& context = service.context();
  // It has the members of both OpenAI's form and Anthropic's.
  const protocols::Json model = {{"id", context.model_name},
                                 {"object", "model"},
                                 {"type", "model"},
                                 {"display_name", context.model_name},
                                 {"created", started_},
                                 {"owned_by", "gannet"},
                                 {"max_model_len", context.model.session.context()}};
  if (path != "/v1/models") return {.body = protocols::dump(model)};
  return {
      .body = protocols::dump(
          {{"object", "list"}, {"data", protocols::Json::array({model})}, {"has_more", false}})};
}

// Returns the status, for the log.
int Routes::answer(HttpRequest& request, const protocols::Endpoint& endpoint,
                   HttpConnection& connection) {
  protocols::Service& service = *service_;
  std::unique_ptr<protocols::Writer> writer;
  bool is_streaming = false;
  try {
    service.context().model.info.check_file();  // Before the tokenizer reads it.
    protocols::Exchange exchange = endpoint.read(
        Field::parse(std::exchange(request.body, {}), "the request"), service.context());
    writer = std::move(exchange.writer);
    const bool streams = exchange.query.streams;
    const std::unique_ptr<protocols::Pending> pending = service.submit(std::move(exchange.query));
    if (streams) {
      const HttpHeaders headers = {{"Content-Type", "text/event-stream"},
                                   {"Cache-Control", "no-cache"}};
      connection.begin_stream(with_cors(request, {.headers = headers}).headers);
      is_streaming = true;
      stream(*pending, *writer, connection);
      return 200;
    }
    for (; !pending->is_done(); pending->take(glance)) connection.check_present();
    connection.respond(with_cors(request, {.body = writer->whole(pending->replies())}));
    return 200;
  } catch (const std::exception&) {
    const Refusal refusal = service.refusal_of(std::current_exception());
    is_streaming ? connection.send(writer->abort(refusal))
                 : connection.respond(respond_to(request, refusal));
    return refusal.status;
  }
}

void Routes::stream(protocols::Pending& pending, protocols::Writer& writer,
                    HttpConnection& connection) {
  connection.send(writer.open(pending.prompt_tokens()));
  for (Stopwatch silence; !pending.is_done();) {
    std::string events;
    for (const protocols::Event& event : pending.take(glance)) events += writer.add(event);
    if (events.empty() && silence.seconds() > keep_alive_seconds) events = writer.keep_alive();
    if (!events.empty()) silence = {};
    connection.check_present();
    connection.send(events);
  }
  connection.send(writer.close(pending.replies()));
}

HttpResponse Routes::respond_to(const HttpRequest& head, const Refusal& refusal) const {
  const bool is_anthropic = versioned(head.path).starts_with("/v1/messages");
  return with_cors(
      head, {refusal.status, is_anthropic ? anthropic_error(refusal) : openai_error(refusal)});
}

HttpResponse Routes::with_cors(const HttpRequest& head, HttpResponse response) const {
  response.headers.merge(guard_.cors_headers(head));
  return response;
}

}  // namespace gannet::app
