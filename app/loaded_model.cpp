#include "app/loaded_model.h"

#include <future>

#include "app/terminal/output.h"

namespace gannet::app {

LoadedModel::LoadedModel(const gguf::File& file, const ComputeOptions& options) {
  // A large vocabulary takes as long to index as a GPU takes to start.
  auto tokenizer =
      std::async(std::launch::async, [&] { return std::make_unique<Tokenizer>(file.metadata()); });
  lay_out(file, options);
  tokenizer_ = tokenizer.get();  // It may refuse the file, and so comes before the weights.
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
