#pragma once

#include <gtest/gtest.h>

#include <sstream>

#include "engine/state/sequence.h"
#include "tests/support/loaded_model.h"

namespace gannet::test {

// Goes on to `kept` in a step that has wrong drafts after that.
inline void speculate(Session& session, std::span<const Token> kept, int wrong) {
  const auto right = kept.subspan(session.tokens().size());
  std::vector<Token> tokens(right.begin(), right.end());
  tokens.insert(tokens.end(), wrong, 7);
  session.evaluate_drafts(tokens);
  session.sequence().take_back(wrong);
}

// Reaches the last 5 logits of some_tokens(280) by all that `check` leaves out: reused memory, a
// growing cache, snapshots, drafts, cancelling and saving. Drafts wait for their replay at the
// snapshot, before a prompt, and in what is saved.
inline std::vector<float> converse(const Model& model) {
  const std::vector<Token> all = some_tokens(280);
  const auto first = [&](int count) { return std::span(all).first(count); };
  Session session(model, {.batch = 128});
  finish(session, first(147));
  speculate(session, first(150), 2);
  session.snapshot();
  for (const Token token : some_tokens(3, 2)) session.evaluate({&token, 1});
  session.rewind(150);
  finish(session, first(151));
  speculate(session, first(156), 0);
  const std::atomic<bool> cancel = true;
  EXPECT_FALSE(session.evaluate(first(40), 1, &cancel));
  finish(session, first(272));
  speculate(session, first(273), 4);
  speculate(session, first(275), 3);

  std::stringstream saved;
  session.save(saved);
  std::vector<float> logits = finish(session, all, 5);
  Session resumed(model, {.batch = 128});
  EXPECT_TRUE(resumed.load(saved));
  EXPECT_EQ(finish(resumed, all, 5), logits);
  return logits;
}

}  // namespace gannet::test
