#include "engine/execution/draft_head.h"

#include <algorithm>

#include "engine/state/hashing_streams.h"
#include "kernels/base/log.h"

namespace gannet {
namespace {

constexpr size_t most_marks = 32;

// A saved head is its sequence, this, each mark's position and hidden state, and a hash of those.
struct SavedHead {
  int start = 0;
  uint32_t marks = 0;
};

}  // namespace

DraftHead::DraftHead(const Model& head, const SessionOptions& options, Buffer& hidden)
    : model_(head),
      hidden_(hidden),
      executor_(head, options),
      width_(head.graph().hidden_input().width),
      shortlists_(logits().can_be_shortlisted()) {
  executor_.keep_hidden_in(hidden);
}

void DraftHead::follow(const Sequence& sequence) {
  if (followed_ == &sequence) return;
  release();
  followed_ = &sequence;
  const int length = sequence.length();
  const bool has_them_all =
      start_ <= length && length <= end_ &&
      std::ranges::equal(sequence.tokens().subspan(start_), tokens().first(length - start_));
  if (!has_them_all) restart();
}

void DraftHead::release() {
  followed_ = nullptr;
  hidden_end_ = 0;
}

bool DraftHead::start_drafts(Token chosen) {
  return !is_damaged_ && followed_ != nullptr && run_up_to(chosen, 1);
}

// The step before has left its own hidden state where this one reads.
bool DraftHead::extend_drafts(Token draft) { return run({&draft, 1}, 1); }

void DraftHead::catch_up(const Sequence& sequence, Token next) {
  follow(sequence);
  if (is_damaged_) return;
  forget_what_was_taken_back();
  const int length = followed_->length();
  const bool has_it = end_ > length && sequence_.tokens()[length - start_] == next;
  if (!has_it) run_up_to(next, 0);
  hidden_end_ = 0;  // The step may stop halfway.
}

void DraftHead::follow_step(int rows, bool wrote_hidden) {
  if (!wrote_hidden) return restart();
  hidden_end_ = end_ - 1 + rows;
}

void DraftHead::mark() {
  if (is_damaged_) return;
  forget_what_was_taken_back();
  const int length = followed_->length();
  if (!has_unread_states()) return;
  std::vector<float> last(width_);
  model_.output_device().read(hidden_, sizeof(float) * width_ * (length - end_),
                              std::as_writable_bytes(std::span(last)));
  marks_[length] = std::move(last);
  if (marks_.size() > most_marks) marks_.erase(std::next(marks_.begin()));
  gather_unread();
  if (!unread_.empty()) run(unread_, 0);
  end_ = length;
  hidden_end_ = 0;
}

void DraftHead::clear() {
  executor_.pool().distrust();
  restart();
}

void DraftHead::restart() {
  start_ = end_ = followed_->length();
  hidden_end_ = 0;
  marks_.clear();
  sequence_.rewind(0);
}

// The entry after the model's last token stays, since the same token may come again.
void DraftHead::forget_what_was_taken_back() {
  const int length = followed_->length();
  if (length < start_) return restart();
  if (length + 1 < end_) {
    end_ = length + 1;
    hidden_end_ = 0;
  }
  marks_.erase(marks_.upper_bound(length), marks_.end());
  sequence_.rewind(end_ - start_);
}

// Whether `hidden_` has all that the missing entries need, and the one after them.
bool DraftHead::has_unread_states() const {
  const int length = followed_->length();
  return length > 0 && end_ <= length && length <= hidden_end_;
}

bool DraftHead::run_up_to(Token next, int outputs) {
  forget_what_was_taken_back();
  const int length = followed_->length();
  if (!has_unread_states()) {
    if (end_ < length) restart();  // A fault has lost the states between.
    end_ = length;
    sequence_.rewind(end_ - start_);
    const auto mark = marks_.find(length);
    const std::vector<float> state =
        mark != marks_.end() ? mark->second : std::vector(width_, 0.0f);
    model_.output_device().write(hidden_, 0, std::as_bytes(std::span(state)));
  }
  gather_unread();
  unread_.push_back(next);
  hidden_end_ = 0;
  const bool is_sound = run(unread_, outputs);
  end_ = length + 1;
  return is_sound;
}

void DraftHead::gather_unread() {
  unread_.assign(followed_->tokens().begin() + end_, followed_->tokens().end());
}

bool DraftHead::run(std::span<const Token> tokens, int outputs) {
  return naming_file(info().file, [&] {
    info().check_file();
    const StepShape shape{.rows = int(tokens.size()),
                          .outputs = outputs,
                          .shortlisted = shortlists_ && outputs > 0,
                          .hidden = HiddenRows::OfOutputs,
                          .only_appends = outputs == 0};
    logits().clear();
    const Extension extension{&sequence_, tokens};
    executor_.step({&extension, 1}, shape);
    is_damaged_ = !logits().are_finite();
    if (is_damaged_) log_info("The draft head's logits are not finite, so it drafts no more");
    return !is_damaged_;
  });
}

void DraftHead::save(std::ostream& to) {
  mark();
  if (is_damaged_) return;
  sequence_.save(to);
  HashingWriter writer{to};
  const SavedHead saved{start_, uint32_t(marks_.size())};
  writer.write(std::span(&saved, 1));
  for (const auto& [position, state] : marks_) {
    writer.write(std::span(&position, 1));
    writer.write(std::span(state));
  }
  writer.write_hash();
}

void DraftHead::load(std::istream& from) {
  restart();
  if (from.peek() == std::istream::traits_type::eof() || !sequence_.load(from)) return;
  HashingReader reader{from};
  SavedHead saved;
  reader.read(std::span(&saved, 1));
  if (saved.start < 0 || saved.start > followed_->length() || saved.marks > most_marks) {
    fail("the saved session is damaged");
  }
  for (uint32_t i = 0; i < saved.marks; ++i) {
    int position = 0;
    reader.read(std::span(&position, 1));
    marks_[position].resize(width_);
    reader.read(std::span(marks_[position]));
  }
  reader.check_hash();
  start_ = saved.start;
  end_ = start_ + sequence_.length();
}

}  // namespace gannet
