#include "engine/generation/drafting/lookup_drafter.h"

#include <algorithm>
#include <array>

namespace gannet {
namespace {

// Matches of about one length are accepted about as often. These are the least length of each
// class.
constexpr std::array class_starts = {1, 2, 3, 4, 6, 9, 16};
constexpr int longest_sought = 32;

struct Match {
  int length = 0;
  size_t next = 0;  // Where the token after it is.
};

// Of equally long matches, the latest.
Match find_match(std::span<const Token> text) {
  Match best;
  for (size_t next = text.size() - 1; next > 0 && best.length < longest_sought; --next) {
    const auto limit = int(std::min<size_t>(next, longest_sought));
    int length = 0;
    while (length < limit && text[next - 1 - length] == text[text.size() - 1 - length]) ++length;
    if (length > best.length) best = {length, next};
  }
  return best;
}

class LookupDrafter : public Drafter {
 public:
  void start(const SamplerSettings& /*sampling*/) override { match_ = {}; }

  // Every match is scored, so the chances stay true while no drafts are made.
  void observe(std::span<const Token> text) override {
    const bool was_right = match_.length > 0 && text[match_.next] == text.back();
    if (match_.length > 0) acceptance_of(match_.length).record(was_right);
    match_ = was_right ? Match{match_.length + 1, match_.next + 1} : find_match(text);
  }

  double promise(const DraftRequest& request) override {
    if (match_.length == 0) return 0;
    std::array<double, small_step_rows> chances{};
    for (int i = 0; i < request.most; ++i) chances[i] = acceptance_of(match_.length + i).chance();
    choice_ = request.costs.choose(std::span(chances).first(request.most));
    return choice_.drafts > 0 ? choice_.rate : 0;
  }

  // A match that runs into the text's end is a cycle, and goes round again.
  std::vector<Token> propose(const DraftRequest& request) override {
    const std::span<const Token> following = request.text.subspan(match_.next);
    std::vector<Token> drafts(choice_.drafts);
    for (size_t i = 0; i < drafts.size(); ++i) drafts[i] = following[i % following.size()];
    return drafts;
  }

 private:
  Acceptance& acceptance_of(int length) {
    return acceptances_[std::ranges::upper_bound(class_starts, length) - class_starts.begin() - 1];
  }

  std::array<Acceptance, class_starts.size()> acceptances_ = {0.15, 0.3, 0.45, 0.55, 0.7, 0.8, 0.9};
  Match match_;
  StepCosts::Choice choice_;
};

}  // namespace

std::unique_ptr<Drafter> make_lookup_drafter() { return std::make_unique<LookupDrafter>(); }

}  // namespace gannet
