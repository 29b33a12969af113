#pragma once

#include <gtest/gtest.h>

#include <sstream>

#include "tests/support/loaded_model.h"

namespace gannet::test {

// Reaches the last 5 logits of some_tokens(280) by all that `check` leaves out: reused memory, a
// growing cache, snapshots, cancelling and saving.
inline std::vector<float> converse(const Model& model) {
  const std::vector<Token> all = some_tokens(280);
  const auto first = [&](int count) { return std::span(all).first(count); };
  Session session(model, {.batch = 128});
  finish(session, first(150));
  session.snapshot();
  for (const Token token : some_tokens(3, 2)) session.evaluate({&token, 1});
  session.rewind(150);
  finish(session, first(151));
  const std::atomic<bool> cancel = true;
  EXPECT_FALSE(session.evaluate(first(40), 1, &cancel));
  finish(session, first(274));
  finish(session, first(275));

  std::stringstream saved;
  session.save(saved);
  std::vector<float> logits = finish(session, all, 5);
  Session resumed(model, {.batch = 128});
  EXPECT_TRUE(resumed.load(saved));
  EXPECT_EQ(finish(resumed, all, 5), logits);
  return logits;
}

}  // namespace gannet::test
