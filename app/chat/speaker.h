#pragma once

#include <functional>
#include <memory>

#include "app/loaded_model.h"
#include "app/options/reply_options.h"

namespace gannet::app {

using ReplyMaker = std::function<Reply(const ReplySettings&, const ReplyEvents&)>;

// A model that is set up to reply as the options say. `options` must outlive it.
class Speaker {
 public:
  explicit Speaker(const ReplyOptions& options);

  const gguf::File& file() const { return file_; }
  const DeviceInfo& device() const { return model_.device(); }
  LanguageModel model() const { return model_.parts(); }
  const ChatTemplate* chat_template() const { return template_.get(); }  // Null for raw text.
  ReplySettings& settings() { return settings_; }

  // Shows the reply that `produce` makes.
  Reply speak(const std::atomic<bool>& cancel, const ReplyMaker& produce);
  void reload() { model_.reload(file_, options_.compute); }  // It replaces model().
  void save_prompt_cache() const;

 private:
  void load_template();
  void load_prompt_cache() const;

  const ReplyOptions& options_;
  ReplySettings settings_;
  gguf::File file_;
  LoadedModel model_;
  std::unique_ptr<ChatTemplate> template_;
  uint64_t replies_ = 0;
};

// Answers the options' one prompt: all of `gannet run`.
ExitCode answer_once(const ReplyOptions& options);

}  // namespace gannet::app
