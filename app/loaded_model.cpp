#include "app/loaded_model.h"

#include <future>

#include "app/terminal/output.h"

namespace gannet::app {

LoadedModel::LoadedModel(const gguf::File& file, const ComputeOptions& options) {
  // A large vocabulary takes as long to index as a GPU takes to start.
  auto tokenizer =
      std::async(std::launch::async, [&] { return std::make_unique<Tokenizer>(file.metadata()); });
  layout_ = std::make_unique<Layout>(file, options);
  model_ = layout_->load();
  SessionOptions session = options.session_options();
  session.context = layout_->fit().context;
  session_ = std::make_unique<Session>(*model_, session);
  tokenizer_ = tokenizer.get();
  if (tokenizer_->size() > model_->info().vocabulary_size) {
    fail("{}: the tokenizer has {} tokens, and the weights only {}", file.name(),
         tokenizer_->size(), model_->info().vocabulary_size);
  }
  if (const int trained = model_->info().trained_context; session_->context() > trained) {
    note(fmt::format("The model was trained on {} tokens, and may lose its way past them.",
                     trained));
  }
}

}  // namespace gannet::app
