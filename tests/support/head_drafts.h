#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include "engine/execution/draft_head.h"
#include "tests/support/conversation.h"

namespace gannet::test {

// The logits of the head's first two drafts, if `chosen` came next and then token 7.
inline std::vector<float> draft_logits(Session& session, Token chosen) {
  DraftHead& head = *session.head();
  EXPECT_TRUE(head.start_drafts(chosen));
  std::vector<float> both(head.logits().row(0).begin(), head.logits().row(0).end());
  EXPECT_TRUE(head.extend_drafts(7));
  std::ranges::copy(head.logits().row(0), std::back_inserter(both));
  return both;
}

// Those after some_tokens(60), which come as two batches, as drafts and alone.
inline std::vector<float> converse_with_head(const Model& model) {
  const std::vector<Token> all = some_tokens(61);
  Session session(model, {.batch = 32});
  finish(session, std::span(all).first(52));
  draft_logits(session, all[52]);
  speculate(session, std::span(all).first(55), 2);
  finish(session, std::span(all).first(56));
  speculate(session, std::span(all).first(60), 1);
  return draft_logits(session, all[60]);
}

}  // namespace gannet::test
