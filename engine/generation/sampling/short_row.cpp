#include "engine/generation/sampling/short_row.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace gannet {
namespace {

constexpr int hands = Shortlist::hands, picks = Shortlist::picks;

}  // namespace

void ShortRow::start(std::span<const float> shortlist) {
  picks_.resize(size_t{hands} * picks);
  top_.resize(picks_.size());
  last_picks_.resize(hands);
  std::memcpy(picks_.data(), shortlist.data(), sizeof(float) * Shortlist::width);
  for (int hand = 0; hand < hands; ++hand) last_picks_[hand] = picks_[(hand + 1) * picks - 1].logit;
  unlisted_.clear();
  is_edited_ = false;
}

float& ShortRow::logit_of(Token token) {
  is_edited_ = true;
  const int hand = token % hands;
  for (Pick& pick : std::span(picks_).subspan(size_t(hand) * picks, picks)) {
    if (pick.token == float(token)) return pick.logit;
  }
  place_in_unlisted_.resize(vocabulary_size_);
  int& place = place_in_unlisted_[token];
  if (place >= int(unlisted_.size()) || unlisted_[place].token != float(token)) {
    place = int(unlisted_.size());
    unlisted_.push_back({last_picks_[hand], float(token)});
  }
  return unlisted_[place].logit;
}

std::span<const ShortRow::Pick> ShortRow::top() {
  const auto is_refused = [](const Pick& pick) { return !(pick.logit < INFINITY); };
  if (is_edited_ &&
      (std::ranges::any_of(picks_, is_refused) || std::ranges::any_of(unlisted_, is_refused))) {
    return {};
  }
  float ceiling = std::ranges::max(last_picks_);
  for (const Pick& pick : unlisted_) ceiling = std::max(ceiling, pick.logit);

  // A branch here could not be predicted.
  const auto end = float(vocabulary_size_);
  size_t count = 0;
  for (const Pick& pick : picks_) {
    top_[count] = pick;
    count += size_t(pick.logit > ceiling) & size_t(pick.token < end);
  }
  return std::span(top_).first(count);
}

}  // namespace gannet
