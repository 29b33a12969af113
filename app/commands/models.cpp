// The commands that look after stored models.
#include "app/cli/options/llama_flags.h"
#include "app/cli/options/model_source.h"
#include "app/cli/values.h"
#include "app/commands/commands.h"
#include "app/model_names.h"
#include "app/terminal/output.h"
#include "app/terminal/table.h"

namespace gannet::app {
namespace {

struct Options {
  std::string name;
  HubOptions hub;
  bool whole_repository = false;
};

std::string store_name(const StoredModel& model) {
  return std::array{"Hugging Face", "ollama", "LM Studio"}[size_t(model.store)];
}

ExitCode list_models() {
  const ModelNames names;
  if (names.all().empty()) {
    note("There is no model here yet. `gannet pull OWNER/REPO` fetches one.");
    return ExitCode::Success;
  }
  std::vector<Table::Column> columns = {{"-m"}, {"size", Table::Align::Right}, {"stored by"}};
  if (!is_terminal(Stream::Out)) columns.push_back({"file"});  // Too wide for a window.
  Table table(columns);
  for (const StoredModel& model : names.all()) {
    table.add(
        {model.name, format_bytes(double(model.bytes)), store_name(model), model.path.string()});
  }
  print(table.text());
  return ExitCode::Success;
}

ExitCode pull(const Options& options) {
  const hub::Pulled pulled = pull_model(options.name, options.hub);
  constexpr std::array outcomes = {"is here", "is updated", "was damaged, and is repaired",
                                   "is up to date, and whole"};
  note(fmt::format("{} {}.", ModelNames().name_of(pulled.path), outcomes[size_t(pulled.outcome)]));
  print(pulled.path.string() + "\n");
  return ExitCode::Success;
}

ExitCode remove(const Options& options) {
  const hub::Settings settings = hub::Settings::from_environment();
  if (options.whole_repository) {
    hub::remove_repository(settings, options.name);
    note(fmt::format("Removed all of {}.", options.name));
    return ExitCode::Success;
  }
  const std::optional<StoredModel> model = ModelNames().find(options.name);
  if (!model) fail("{}: `gannet models` lists no such model", options.name);
  if (model->store != StoredModel::Store::HuggingFace) {
    fail("{} belongs to {}: remove it there", model->name, store_name(*model));
  }
  const uint64_t left = hub::remove_model(settings, *model);
  note(fmt::format("Removed {}.", model->name));
  if (left > 0) {
    note(fmt::format("Its repository has {} more here: `gannet rm --all {}` removes that.",
                     format_bytes(double(left)), model->name.substr(0, model->name.find(':'))));
  }
  return ExitCode::Success;
}

}  // namespace

Subcommand models_command() {
  return {.name = "models",
          .summary = "List the models from Hugging Face, ollama and LM Studio",
          .examples = {"gannet models"},
          .run = list_models};
}

Subcommand pull_command() {
  const auto options = std::make_shared<Options>();
  Flags flags;
  flags.add("MODEL", "OWNER/REPO[:QUANT] on Hugging Face", store(options->name));
  declare_hub_flags(flags, options->hub);
  declare_output_flags(flags);
  return {.name = "pull",
          .summary = "Fetch a model, or update or repair it, and print its path",
          .examples = {fmt::format("gannet pull {}", default_model)},
          .flags = std::move(flags),
          .run = [options] { return pull(*options); }};
}

Subcommand rm_command() {
  const auto options = std::make_shared<Options>();
  Flags flags;
  flags.add("MODEL", "A name from `gannet models`", store(options->name));
  flags.add("--all", "Remove the whole repository OWNER/REPO, which other programs may use too",
            assign(options->whole_repository, true));
  return {.name = "rm",
          .summary = "Remove a model from the Hugging Face cache",
          .examples = {fmt::format("gannet rm {}", default_model)},
          .flags = std::move(flags),
          .run = [options] { return remove(*options); }};
}

}  // namespace gannet::app
