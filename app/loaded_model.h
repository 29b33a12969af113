#pragma once

#include <memory>

#include "app/cli/options/draft_options.h"
#include "app/layout.h"
#include "engine/generation/generation.h"

namespace gannet::app {

// A model on its devices, with its tokenizer and a session. `file` must outlive it.
class LoadedModel {
 public:
  LoadedModel(const gguf::File& file, const ComputeOptions& options);

  const DeviceInfo& device() const { return layout_->first_device(); }
  LanguageModel parts() const {
    return {model_->info(), *tokenizer_, *session_, speculation_.get()};
  }

  // Lets replies speculate, where the devices can without changing a bit.
  void add_drafters(const DraftOptions& options, const HubOptions& hub, SessionOptions session);

  // Starts again with an empty session, which replaces parts(): on the same devices if they open
  // and run a step, and else on the CPU. The drafters are gone.
  void reload(const gguf::File& file, ComputeOptions options);

 private:
  void lay_out(const gguf::File& file, const ComputeOptions& options);
  void load(const ComputeOptions& options);

  std::unique_ptr<Tokenizer> tokenizer_;
  std::unique_ptr<Layout> layout_;
  std::unique_ptr<Model> model_;
  std::unique_ptr<Session> session_;
  std::unique_ptr<Speculation> speculation_;
};

}  // namespace gannet::app
