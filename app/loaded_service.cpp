#include "app/loaded_service.h"

#include "app/cli/values.h"
#include "app/terminal/output.h"
#include "kernels/base/log.h"

namespace gannet::app {
namespace {

constexpr int usual_sequences = 64;  // More would gain little, and each would be slower.

ReplyOptions with_sequences(const ServiceOptions& options) {
  ReplyOptions reply = options.reply;
  reply.compute.fit.sequences = options.sequences > 0 ? options.sequences : usual_sequences;
  return reply;
}

// A file that names none is a chat model, whose last token alone has seen the whole text.
Pooling pooling_of(const gguf::Metadata& metadata, const std::string& architecture) {
  const int64_t type = metadata.integer(architecture + ".pooling_type").value_or(0);
  return type == 1 ? Pooling::Mean : type == 2 ? Pooling::First : Pooling::Last;
}

}  // namespace

void declare_service_flags(Flags& flags, ServiceOptions& options) {
  flags.group("Many requests");
  flags
      .add("-np --parallel N", "The most sequences at once (default: as many as fit, up to 64)",
           [&](const std::string& count) {
             options.sequences = int(parse_integer(count, -1, 1024));
           })
      .environment = "LLAMA_ARG_N_PARALLEL";
  flags.add("-cram --cache-ram MIB",
            "Memory for prefixes that may come again (default: 8192; -1 for any)",
            [&](const std::string& size) {
              const int64_t mebibytes = parse_integer(size, -1);
              options.scheduler.kept_bytes = size_t(mebibytes < 0 ? INT_MAX : mebibytes) << 20;
            });
  flags.add("-a --alias NAME", "The model's name in replies (default: its file's)",
            store(options.alias));
  flags.add("--pooling mean|cls|last",
            "How embeddings are made (default: as the file says, or last)",
            [&](const std::string& name) {
              parse_choice(name, "mean|cls|last");
              options.pooling = name == "mean"  ? Pooling::Mean
                                : name == "cls" ? Pooling::First
                                                : Pooling::Last;
            });
  declare_model_flags(flags, options.reply.model, options.reply.hub);
  declare_answer_flags(flags, options.reply);
}

LoadedService::LoadedService(const ServiceOptions& options, ReplyRules rules,
                             std::optional<std::string> system)
    : speaker_(with_sequences(options), std::move(rules), options.reply.variables.has_tools()),
      tool_template_(speaker_.chat_template() != nullptr
                         ? speaker_.load_template(speaker_.rules(), true)
                         : nullptr),
      service_(context(options),
               {speaker_.chat_template(), tool_template_.get(), std::move(system)},
               scheduling(options)) {}

protocols::Context LoadedService::context(const ServiceOptions& options) const {
  const LanguageModel model = speaker_.model();
  return {model,
          options.alias.empty() ? std::filesystem::path(model.info.file).stem().string()
                                : options.alias,
          {.variables = options.reply.variables, .settings = speaker_.settings()},
          options.pooling ? *options.pooling
                          : pooling_of(speaker_.file().metadata(), model.info.architecture)};
}

SchedulerOptions LoadedService::scheduling(const ServiceOptions& options) const {
  const Fit& fit = speaker_.fit();
  if (fit.sequences < options.sequences)
    note(fmt::format("There is room for {} sequences at once.", fit.sequences));
  log_info("Up to {} sequences share {} pages", fit.sequences, fit.room.pages);
  SchedulerOptions scheduler = options.scheduler;
  scheduler.sequences = fit.sequences;
  return scheduler;
}

}  // namespace gannet::app
