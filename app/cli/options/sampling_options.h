// The sampler's settings by name, as flags, `/set`, saved chats and GGUF files give them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "app/cli/flags.h"
#include "engine/chat/reply_rules.h"
#include "engine/files/gguf/metadata.h"
#include "engine/generation/sampling/settings.h"

namespace gannet::app {

using SamplingValues = std::map<std::string, std::string>;  // Such as {"temp", "0.3"}.

struct SamplingOptions {
  SamplingValues values;

  // Takes any of a flag's long names, without the dashes. Throws for a wrong name or value.
  void set(std::string name, const std::string& value);
  void unset(std::string name);
  // These options beat the file's `general.sampling` keys, which beat the defaults.
  SamplerSettings resolve(const gguf::Metadata& metadata, const ReplyRules& rules) const;
};

void declare_sampling_flags(Flags& flags, SamplingOptions& options, ReplyRules& rules);

SamplingValues describe(const SamplerSettings& settings);  // Every setting that has a name.

}  // namespace gannet::app
