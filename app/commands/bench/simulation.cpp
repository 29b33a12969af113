#include "app/commands/bench/simulation.h"

#include "engine/generation/scheduling/scheduler.h"

namespace gannet::app {

SimulatedReplies::SimulatedReplies(const LanguageModel& model, std::unique_ptr<DraftSource> source,
                                   int most_drafts, double acceptance)
    : speculation_{.most_drafts = most_drafts},
      model_{model.info, model.tokenizer, model.session, &speculation_},
      accepts_(acceptance) {
  auto drafter = std::make_unique<ModelDrafter>(std::move(source), model.info);
  drafter_ = drafter.get();
  speculation_.drafters.push_back(std::move(drafter));
}

Reply SimulatedReplies::generate(Token first, int count) {
  Prompt prompt{{model_.session.tokens().begin(), model_.session.tokens().end()}};
  prompt.tokens.push_back(first);
  const ReplySettings settings{.sampling = {.seed = random_()},
                               .max_tokens = count,
                               .ignore_end = true,
                               .overrule = [this](Token token) { return overrule(token); }};
  Generation generation(model_, settings, {}, {});
  gannet::generate(model_, generation, prompt);
  return generation.finish();
}

Token SimulatedReplies::overrule(Token sampled) {
  const std::optional<Token> draft = drafter_->next_draft();
  if (!draft) return sampled;
  if (accepts_(random_)) return *draft;
  Token other = sampled;
  for (int tries = model_.tokenizer.size(); tries > 0; --tries) {
    if (other != *draft && !model_.tokenizer.is_end(other)) break;
    other = (other + 1) % model_.tokenizer.size();
  }
  return other;
}

}  // namespace gannet::app
