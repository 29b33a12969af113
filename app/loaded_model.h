#pragma once

#include <memory>

#include "app/draft_files.h"
#include "app/layout.h"
#include "engine/generation/generation.h"

namespace gannet::app {

// A model on its devices, with its tokenizer, a session and its drafters. `file` must outlive it.
class LoadedModel {
 public:
  LoadedModel(const gguf::File& file, const ComputeOptions& options,
              const DraftOptions& drafts = {.most_drafts = 0}, const HubOptions& hub = {});

  const DeviceInfo& device() const { return layout_->first_device(); }
  const Fit& fit() const { return layout_->fit(); }
  const Layout& layout() const { return *layout_; }
  LanguageModel parts() const {
    return {model_->info(), *tokenizer_, *session_, speculation_.get()};
  }

  // Starts again with an empty session, which replaces parts(): on the same devices if they open
  // and run a step, and else on the CPU.
  void reload(const gguf::File& file, ComputeOptions options);

 private:
  void lay_out(const gguf::File& file, const ComputeOptions& options);
  void load(const ComputeOptions& options);
  void add_drafters(const SessionOptions& session);

  const DraftOptions drafts_;
  const DraftFiles draft_files_;
  std::unique_ptr<Tokenizer> tokenizer_;
  std::unique_ptr<Layout> layout_;
  std::unique_ptr<Model> model_;
  std::unique_ptr<Session> session_;
  std::unique_ptr<Speculation> speculation_;
};

}  // namespace gannet::app
