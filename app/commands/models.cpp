#include "app/commands/commands.h"
#include "app/terminal/output.h"
#include "app/terminal/table.h"
#include "engine/files/hub/hub.h"

namespace gannet::app {
namespace {

ExitCode list_models() {
  const hub::Settings settings = hub::Settings::from_environment();
  const std::vector<hub::CachedModel> models = hub::cached_models(settings);
  if (models.empty()) {
    note(fmt::format("There is no model in {}. -hf OWNER/REPO fetches one.",
                     settings.cache.string()));
    return ExitCode::Success;
  }
  Table table({{"-hf"}, {"size", Table::Align::Right}, {"file"}});
  for (const hub::CachedModel& model : models) {
    table.add({model.name, format_bytes(double(model.bytes)), model.path});
  }
  print(table.text());
  return ExitCode::Success;
}

}  // namespace

Subcommand models_command() {
  return {.name = "models",
          .summary = "List the models in the Hugging Face cache",
          .examples = {"gannet models"},
          .run = list_models};
}

}  // namespace gannet::app
