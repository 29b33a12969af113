#include "app/cli/options/draft_options.h"

#include "app/cli/values.h"

namespace gannet::app {
namespace {

// llama.cpp has several kinds of lookup, and any of their names means ours.
void choose_drafters(DraftOptions& options, const std::string& list) {
  if (list.empty()) fail("the list is empty");
  options.lookup = options.by_model = options.by_head = false;
  options.needs_model = options.needs_head = false;
  for (const std::string& type : split(list, ',')) {
    if (type == "draft-eagle3") fail("{} is not supported", type);
    parse_choice(type,
                 "auto|none|lookup|draft-mtp|draft-simple|ngram-simple|ngram-map-k|ngram-map-k4v|"
                 "ngram-mod|ngram-cache");
    options.lookup |= type == "auto" || type == "lookup" || type.starts_with("ngram-");
    options.by_model |= type != "none";
    options.by_head |= type == "auto" || type == "draft-mtp";
    options.needs_head |= type == "draft-mtp";
    options.needs_model |= type == "draft-simple";
  }
}

}  // namespace

void declare_draft_flags(Flags& flags, DraftOptions& options) {
  flags.group("Speculation (it changes the speed, and never the text)");
  flags.add("--spec-type auto|none|lookup|draft-mtp|draft-simple",
            "The drafters (default: auto, all at hand)",
            [&](const std::string& list) { choose_drafters(options, list); });
  declare_drafter_flags(flags, options);
}

void declare_drafter_flags(Flags& flags, DraftOptions& options) {
  flags.add("--draft --draft-n --draft-max --spec-draft-n-max N",
            "The most drafts in a step (default: 15; fewer are made where they do not pay)",
            store(options.most_drafts, 0));
  flags.add("-md --model-draft --spec-draft-model FILE",
            "A small model with the same vocabulary, or a draft (MTP) head",
            [&](const std::string& path) { options.model = {.path = path}; });
  flags.add("-hfd -hfrd --hf-repo-draft --spec-draft-hf OWNER/REPO[:QUANT]",
            "A small model from Hugging Face",
            [&](const std::string& name) { options.model = {.repository = name}; });
}

}  // namespace gannet::app
