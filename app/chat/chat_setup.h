#pragma once

#include "app/cli/configuration.h"
#include "app/cli/options/reply_options.h"
#include "engine/chat/saved_chat.h"

namespace gannet::app {

// What the user has chosen for a chat: by flags, in a saved chat, or with /set. The configuration
// fills in the rest, and is never saved with the chat.
class ChatSetup {
 public:
  explicit ChatSetup(const Invocation& invocation);  // It must outlive this.

  struct Resolved {
    ReplyOptions options;
    ReplyRules rules;
  };
  Resolved resolve() const;

  const SamplingValues& sampling() const { return sampling_.values; }
  const ReplyRules& rules() const { return rules_; }

  // A new chat, with the flags' and the configuration's system prompt, tools and variables.
  Transcript new_transcript() const;
  // Takes from a saved chat what the flags leave open, its model too, and gives it what they
  // choose.
  void resume(SavedChat& chat);
  // Takes all of a saved chat's choices, but stays with `model`.
  void load(const SavedChat& chat, const std::string& model);

  // As the flag of that name would; the value - takes the choice back. Returns whether the model
  // must be loaded again.
  bool set(const std::string& name, const std::string& value, Transcript& transcript);
  static std::vector<std::string> settable_names();

 private:
  void forget(const Flag& flag, Transcript& transcript);
  void forget_model(const Flags& all);

  const Invocation* invocation_;
  FlagValues flags_;
  ReplyRules
      given_rules_;  // The command line's, whose files may be pipes that cannot be read again.
  SamplingOptions sampling_;
  ReplyRules rules_;
};

}  // namespace gannet::app
