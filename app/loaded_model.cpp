#include "app/loaded_model.h"

#include <future>

#include "app/terminal/output.h"
#include "engine/execution/runner.h"
#include "engine/generation/drafting/lookup_drafter.h"
#include "kernels/base/log.h"
#include "kernels/base/stopwatch.h"

namespace gannet::app {

LoadedModel::LoadedModel(const gguf::File& file, const ComputeOptions& options,
                         const DraftOptions& drafts, const HubOptions& hub)
    : drafts_(drafts), draft_files_(file, drafts, hub) {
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
  if (model_->info().architecture.find("vl") != std::string::npos) {
    note("This model can see images, but gannet gives it text alone.");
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
  const gguf::File* head = options.session_options().batch > 1 ? draft_files_.head() : nullptr;
  layout_ = std::make_unique<Layout>(file, options, head);
  if (head != nullptr && !layout_->fit().has_head) {
    note("The draft head is not used: there is no room for it beside the output.");
  }
}

void LoadedModel::load(const ComputeOptions& options) {
  model_ = layout_->load();
  SessionOptions session = options.session_options();
  session.context = layout_->fit().context;
  session_ = std::make_unique<Session>(*model_, session);
  session_->runner().pool().set_limits(layout_->fit().room);
  add_drafters(session);
}

void LoadedModel::add_drafters(const SessionOptions& session) {
  DraftHead* const head = session_->head();
  const bool has_model = draft_files_.has_model();
  if (drafts_.most_drafts == 0 || !(drafts_.lookup || head != nullptr || has_model)) return;
  if (session_->exact_rows() == 1) {
    log_info("No speculation: the batch size is 1");
    if (has_model) note("The draft model is not used: a step here can have only one row.");
    return;
  }
  log_info("Speculation: lookup {}, draft head {}, draft model {}", drafts_.lookup ? "on" : "off",
           head != nullptr ? draft_files_.head()->name() : "off", has_model ? "on" : "off");
  speculation_ = std::make_unique<Speculation>(Speculation{.most_drafts = drafts_.most_drafts});
  const auto add = [&](std::unique_ptr<DraftSource> source) {
    speculation_->drafters.push_back(
        std::make_unique<ModelDrafter>(std::move(source), model_->info()));
  };
  if (drafts_.lookup) speculation_->drafters.push_back(make_lookup_drafter());
  if (head != nullptr) add(make_head_source(*head));
  if (has_model) add(draft_files_.load_model(*layout_, *tokenizer_, session));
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
    options.tensor_rules.clear();
    options.device_names = {"CPU"};
    lay_out(file, options);
    load(options);
  }
}

}  // namespace gannet::app
