#include "app/loaded_model.h"

#include <future>

#include "app/terminal/output.h"
#include "engine/generation/drafting/lookup_drafter.h"
#include "engine/generation/drafting/model_drafter.h"
#include "kernels/base/log.h"
#include "kernels/base/stopwatch.h"
#include "models/registry.h"

namespace gannet::app {

LoadedModel::LoadedModel(const gguf::File& file, const ComputeOptions& options) {
  // A large vocabulary takes as long to index as a GPU takes to start.
  auto tokenizer =
      std::async(std::launch::async, [&] { return std::make_unique<Tokenizer>(file.metadata()); });
  lay_out(file, options);
  const Stopwatch waiting;
  tokenizer_ = tokenizer.get();  // It may refuse the file, and so comes before the weights.
  log_info("Waited {:.3f} s more for a tokenizer of {} tokens", waiting.seconds(),
           tokenizer_->size());
  load(options);
  if (tokenizer_->size() > model_->info().vocabulary_size) {
    fail("{}: the tokenizer has {} tokens, and the weights only {}", file.name(),
         tokenizer_->size(), model_->info().vocabulary_size);
  }
  if (const int trained = model_->info().trained_context; session_->context() > trained) {
    note(fmt::format("The model was trained on {} tokens, and may lose its way past them.",
                     trained));
  }
}

void LoadedModel::lay_out(const gguf::File& file, const ComputeOptions& options) {
  speculation_.reset();
  session_.reset();
  model_.reset();
  layout_.reset();
  layout_ = std::make_unique<Layout>(file, options);
}

void LoadedModel::load(const ComputeOptions& options) {
  model_ = layout_->load();
  SessionOptions session = options.session_options();
  session.context = layout_->fit().context;
  session_ = std::make_unique<Session>(*model_, session);
}

void LoadedModel::add_drafters(const DraftOptions& options, const HubOptions& hub,
                               SessionOptions session) {
  if (options.most_drafts == 0 || !(options.lookup || options.has_model())) return;
  if (session_->exact_rows() == 1) {
    log_info("No speculation: a row's bits would depend on the size of its step here");
    if (options.has_model()) note("The draft model is not used: only the CPU speculates.");
    return;
  }
  speculation_ = std::make_unique<Speculation>(Speculation{.most_drafts = options.most_drafts});
  log_info("Speculation: lookup {}, draft model {}", options.lookup ? "on" : "off",
           options.has_model() ? "on" : "off");
  if (options.lookup) speculation_->drafters.push_back(make_lookup_drafter());
  if (!options.has_model()) return;

  const gguf::File file(model_file(options.model, {.token = hub.token, .offline = hub.offline}));
  const Tokenizer tokenizer(file.metadata());
  naming_errors(file.name(), [&] { check_same_vocabulary(tokenizer, *tokenizer_); });
  session.context = session_->context();
  // It shares the model's threads. Threads of its own would spin while the others work.
  speculation_->drafters.push_back(
      make_model_drafter(load_model(file, layout_->cpu()), session, model_->info()));
}

void LoadedModel::reload(const gguf::File& file, ComputeOptions options) {
  try {
    lay_out(file, options);
    load(options);
    const Token any = 0;
    session_->evaluate({&any, 1});
    session_->rewind(0);
  } catch (const Error&) {
    options.fit = {.gpu_layers = 0};
    options.device_names = {"CPU"};
    lay_out(file, options);
    load(options);
  }
}

}  // namespace gannet::app
