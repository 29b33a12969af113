#include <future>

#include "app/cli/options/llama_flags.h"
#include "app/cli/values.h"
#include "app/commands/commands.h"
#include "app/input.h"
#include "app/loaded_service.h"
#include "app/server/routes.h"
#include "app/terminal/output.h"
#include "app/terminal/signals.h"

namespace gannet::app {
namespace {

using Phase = HttpServer::Phase;

struct Options {
  ServiceOptions service;
  std::string host = "127.0.0.1";
  int port = 9931;
  Guard guard;
  HttpLimits limits;
};

std::atomic<Phase> phase = Phase::Serving;

void wind_down(int /*signal*/) {
  phase = phase == Phase::Serving ? Phase::Draining : Phase::Aborting;
}

// An empty key would leave the server open to one who meant to lock it.
void add_keys(Guard& guard, const std::string& text, char separator) {
  const size_t before = guard.keys.size();
  for (const std::string& line : split(text, separator)) {
    const size_t start = line.find_first_not_of(" \t");
    if (start == line.npos || (separator == '\n' && line[start] == '#')) continue;
    guard.keys.push_back(line.substr(start, line.find_last_not_of(" \t") + 1 - start));
  }
  if (guard.keys.size() == before) fail("there is no key in it");
}

// The scheduler keeps the main thread, which opened the devices.
ExitCode serve(Options& options) {
  const ReplyOptions& reply = options.service.reply;
  if (is_lender()) return lend_device(reply.model, reply.hub, reply.compute);
  options.guard.is_on_loopback = is_loopback(options.host);
  if (!options.guard.is_on_loopback && options.guard.keys.empty()) {
    throw UsageError(fmt::format(
        "other machines could reach {}, so it needs --api-key or --api-key-file", options.host));
  }
  ReplyRules rules = reply.read_rules();
  HttpServer server(options.host, options.port, options.limits);
  const std::string url = server.url();
  Routes routes(options.guard);
  std::optional<LoadedService> loaded;
  std::promise<Scheduler*> scheduler;
  std::future<void> listener = std::async(std::launch::async, [&] {
    std::packaged_task<void()> listen(
        [&] { server.run(routes, phase); });  // It keeps what it throws.
    listen();
    if (Scheduler* const running = scheduler.get_future().get()) running->close();
    listen.get_future().get();
  });
  try {
    loaded.emplace(options.service, std::move(rules), reply.system_prompt());
  } catch (...) {
    phase = Phase::Aborting;
    scheduler.set_value(nullptr);
    throw;
  }
  protocols::Service& service = loaded->service();
  scheduler.set_value(&service.scheduler());
  handle_requests_to_stop(wind_down);
  routes.open(service);
  note(fmt::format("Serving {} at {} on {}", service.context().model_name, url,
                   describe(loaded->speaker().device())));
  try {
    service.scheduler().run();
  } catch (...) {
    phase = Phase::Draining;  // Each request has had the error, and passes it on.
    throw;
  }
  listener.get();
  return phase == Phase::Aborting ? ExitCode::Interrupted : ExitCode::Success;
}

void declare_server_flags(Flags& flags, Options& options) {
  flags.group("Server");
  flags
      .add("--host ADDRESS", "Where to listen (default: 127.0.0.1; any other machine needs a key)",
           store(options.host))
      .environment = "LLAMA_ARG_HOST";
  flags
      .add("--port N", "The port (default: 9931; 0 takes a free one)",
           [&](const std::string& port) { options.port = int(parse_integer(port, 0, 65535)); })
      .environment = "LLAMA_ARG_PORT";
  flags
      .add("--api-key KEY,...", "Refuse requests that have none of these keys",
           [&](const std::string& keys) { add_keys(options.guard, keys, ','); })
      .environment = "LLAMA_API_KEY";
  flags.add("--api-key-file FILE", "The same, a key a line",
            [&](const std::string& path) { add_keys(options.guard, read_text(path), '\n'); });
  flags.add("--cors-origins ORIGIN,...", "The web pages that may call the server (default: none)",
            [&](const std::string& list) { options.guard.origins = split(list, ','); });
  flags.add("-to --timeout SECONDS", "For a request to come, and a client to read (default: 30)",
            store(options.limits.seconds, 1));
  flags.group("");
  flags.add("--reasoning-format FORMAT", "",
            [](const std::string& name) { parse_choice(name, "auto|deepseek"); });
  for (const std::string_view spelling :
       {"--embedding --embeddings", "--metrics", "-cb --cont-batching", "--no-webui", "--no-slots",
        "--cache-prompt", "--cache-reuse N", "--threads-http N"}) {
    flags.add(spelling, "", [](const std::string&) {});
  }
}

}  // namespace

Subcommand serve_command() {
  const auto options = std::make_shared<Options>();
  Flags flags;
  declare_server_flags(flags, *options);
  declare_service_flags(flags, options->service);
  declare_llama_flags(flags);
  return {.name = "serve",
          .summary = "Answer OpenAI's and Anthropic's clients over HTTP",
          .examples = {"gannet serve -m model.gguf",
                       "gannet serve -m model.gguf --host 0.0.0.0 --api-key-file keys.txt"},
          .flags = std::move(flags),
          .run = [options] { return serve(*options); },
          .is_configured = true};
}

}  // namespace gannet::app
