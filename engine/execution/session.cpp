#include "engine/execution/session.h"

#include <algorithm>
#include <cassert>

#include "engine/execution/runner.h"

namespace gannet {

int shared_length(std::span<const Token> a, std::span<const Token> b) {
  return int(std::ranges::mismatch(a, b).in1 - a.begin());
}

Session::Session(const Model& model, const SessionOptions& options)
    : runner_(
          naming_file(model.info().file, [&] { return std::make_unique<Runner>(model, options); })),
      sequence_(std::make_unique<Sequence>(runner_->pool())) {
  if (DraftHead* const own = head()) own->follow(*sequence_);
}

Session::~Session() = default;

bool Session::evaluate(std::span<const Token> tokens, int outputs,
                       const std::atomic<bool>* cancel) {
  assert(outputs >= 0);
  return runner_->evaluate(*sequence_, tokens, outputs, cancel);
}

void Session::evaluate_drafts(std::span<const Token> tokens) {
  runner_->evaluate_drafts(*sequence_, tokens);
}
void Session::snapshot() { runner_->snapshot(*sequence_); }
void Session::rewind(int length) { sequence_->rewind(length); }
void Session::want_shortlists(bool wanted) { runner_->want_shortlists(wanted); }
void Session::profile_into(std::vector<KernelProfile>* profile) { runner_->profile_into(profile); }
SessionMemory Session::memory() const { return runner_->memory(); }
void Session::save(std::ostream& to) const { runner_->save(*sequence_, to); }
bool Session::load(std::istream& from) { return runner_->load(*sequence_, from); }
int Session::exact_rows() const { return runner_->exact_rows(); }
int Session::context() const { return runner_->pool().context(); }
std::span<const Token> Session::tokens() const { return sequence_->tokens(); }
std::span<float> Session::logits() { return runner_->logits().all(); }
LogitRow Session::logit_row(int output) { return {runner_->logits(), output}; }
DraftHead* Session::head() { return runner_->head(); }

}  // namespace gannet
