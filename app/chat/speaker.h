#pragma once

#include <functional>
#include <memory>

#include "app/cli/options/reply_options.h"
#include "app/loaded_model.h"

namespace gannet::app {

using ReplyMaker = std::function<Reply(const ReplySettings&, const ReplyEvents&)>;

// A model that is set up to reply as the options say.
class Speaker {
 public:
  Speaker(const ReplyOptions& options, ReplyRules rules, bool has_tools);

  const gguf::File& file() const { return file_; }
  const DeviceInfo& device() const { return model_.device(); }
  const Fit& fit() const { return model_.fit(); }
  LanguageModel model() const { return model_.parts(); }
  const ChatTemplate* chat_template() const { return template_.get(); }  // Null for raw text.
  const ReplyOptions& options() const { return options_; }
  const ReplyRules& rules() const { return rules_; }
  const ReplySettings& settings() const { return settings_; }

  // Takes other options for the same loaded model, and replaces chat_template() with the one for a
  // chat with or without tools. If it throws, nothing has changed.
  void choose(ReplyOptions options, ReplyRules rules, bool has_tools);
  // Shows the reply that `produce` makes. `keep` is called before anything says that it is over.
  Reply speak(const std::atomic<bool>& cancel, const ReplyMaker& produce,
              const std::function<void()>& keep = {});
  std::unique_ptr<ChatTemplate> load_template(const ReplyRules& rules, bool has_tools) const;
  void reload();  // It replaces model().
  void save_prompt_cache() const;

 private:
  void adopt(ReplyRules rules, ReplySettings settings, const SamplingOptions& sampling,
             bool has_tools);
  void load_prompt_cache() const;

  ReplyOptions options_;
  ReplyRules rules_;
  ReplySettings settings_;
  gguf::File file_;
  LoadedModel model_;
  std::unique_ptr<ChatTemplate> template_;
  uint64_t replies_ = 0;
};

// Answers the options' one prompt: all of `gannet run`.
ExitCode answer_once(const ReplyOptions& options,
                     PromptSource::Input input = PromptSource::Input::IfNoFile);

}  // namespace gannet::app
