#include "engine/generation/sampling/sampler.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <random>

#include "kernels/base/error.h"

namespace gannet {
namespace {

std::span<const Token> last_tokens(std::span<const Token> history, int window) {
  return window < 0 ? history : history.last(std::min<size_t>(window, history.size()));
}

bool is_cut_off(SamplerFilter filter) {
  return filter != SamplerFilter::Penalties && filter != SamplerFilter::Dry;
}

// A penalty never makes a finite logit infinite, nor lets a token back in.
void lower(float& logit, double value) {
  if (std::isfinite(logit)) logit = float(std::clamp<double>(value, -FLT_MAX / 4, FLT_MAX / 4));
}

}  // namespace

Sampler::Sampler(SamplerSettings settings, int vocabulary_size, const PieceOf& piece_of)
    : settings_(std::move(settings)), short_row_(vocabulary_size), candidates_(vocabulary_size) {
  if (!settings_.seed) settings_.seed = std::random_device()();
  for (const LogitBias& entry : settings_.biases) {
    if (entry.token < 0 || entry.token >= vocabulary_size) {
      fail("a bias names token {}, and the vocabulary has {}", entry.token, vocabulary_size);
    }
  }
  filters_ = settings_.filters;
  std::erase_if(filters_, [&](SamplerFilter filter) { return !is_active(filter); });
  plan_whole_draw();
  first_count_ = find_first_count();
  if (is_active(SamplerFilter::Penalties) || is_active(SamplerFilter::Dry)) {
    tally_.resize(vocabulary_size);
  }
  if (!is_active(SamplerFilter::Dry)) return;
  is_breaker_.resize(vocabulary_size);
  for (Token token = 0; piece_of && token < vocabulary_size; ++token) {
    const std::string piece = piece_of(token);
    is_breaker_[token] = std::ranges::any_of(settings_.dry_breakers, [&](const std::string& text) {
      return piece.find(text) != std::string::npos;
    });
  }
}

Token Sampler::sample(std::span<float> logits, std::span<const Token> history, int place) {
  const Noise noise(*settings_.seed, place);
  logits_ = logits;
  gathered_ = false;
  originals_.clear();
  for (const LogitBias& entry : settings_.biases) *editable_logit(entry.token) += entry.bias;
  for (const SamplerFilter filter : filters_) apply(filter, history, noise);
  const Token token = whole_settings_ ? whole_draw_.draw(logits, *whole_settings_, noise)
                                      : candidates().draw(noise);
  for (auto edit = originals_.rbegin(); edit != originals_.rend(); ++edit) {
    logits[edit->first] = edit->second;
  }
  return token;
}

Token Sampler::sample(const LogitRow& row, std::span<const Token> history, int place) {
  if (const auto shortlist = row.shortlist(); !shortlist.empty() && reads_shortlists()) {
    if (const auto token = sample_shortlist(shortlist, history, place)) return *token;
  }
  return sample(row.whole(), history, place);
}

std::optional<Token> Sampler::sample_shortlist(std::span<const float> shortlist,
                                               std::span<const Token> history, int place) {
  const Noise noise(*settings_.seed, place);
  logits_ = {};
  gathered_ = false;
  short_row_.start(shortlist);
  for (const LogitBias& entry : settings_.biases) *editable_logit(entry.token) += entry.bias;
  for (const SamplerFilter filter : filters_) {
    if (!gathered_ && is_cut_off(filter)) {
      if (!candidates_.gather(short_row_, first_count_)) return std::nullopt;
      gathered_ = true;
    }
    apply(filter, history, noise);
  }
  return candidates_.draw(noise);
}

int Sampler::find_first_count() const {
  const auto first = std::ranges::find_if(filters_, is_cut_off);
  if (first == filters_.end()) return 0;
  if (*first == SamplerFilter::TopK) {
    return settings_.top_k <= Candidates::most_from_shortlist ? settings_.top_k : 0;
  }
  const bool is_greedy = settings_.temperature <= 0 && settings_.dynamic_range <= 0;
  return *first == SamplerFilter::Temperature && is_greedy ? 1 : 0;
}

// Without top-k, listing the candidates of a large vocabulary would take longer than a GPU's step.
void Sampler::plan_whole_draw() {
  using enum SamplerFilter;
  const auto cuts = std::ranges::find_if(filters_, is_cut_off);
  auto next = cuts;
  const auto takes = [&](SamplerFilter filter) {
    const bool is_next = next != filters_.end() && *next == filter;
    if (is_next) ++next;
    return is_next;
  };
  const WholeDraw::Settings whole{takes(TopP) ? settings_.top_p : 1,
                                  takes(MinP) ? settings_.min_p : 0,
                                  takes(Temperature) ? settings_.temperature : 1};
  if (next != filters_.end() || settings_.dynamic_range > 0) return;
  filters_.erase(cuts, filters_.end());
  if (whole.temperature > 0) {
    whole_settings_ = whole;
  } else {
    filters_.push_back(Temperature);  // Those cut-offs always keep the likeliest token.
  }
}

bool Sampler::is_active(SamplerFilter filter) const {
  const SamplerSettings& s = settings_;
  switch (filter) {
    case SamplerFilter::Penalties:
      return s.repeat_penalty != 1 || s.presence_penalty != 0 || s.frequency_penalty != 0;
    case SamplerFilter::Dry:
      return s.dry_multiplier > 0;
    case SamplerFilter::TopNSigma:
      return s.top_n_sigma > 0;
    case SamplerFilter::TopK:
      return s.top_k > 0;
    case SamplerFilter::Typical:
      return s.typical_p < 1;
    case SamplerFilter::TopP:
      return s.top_p < 1;
    case SamplerFilter::MinP:
      return s.min_p > 0;
    case SamplerFilter::Xtc:
      return s.xtc_probability > 0 && s.xtc_threshold <= 0.5f;
    case SamplerFilter::Temperature:
      return true;
  }
  return false;
}

void Sampler::apply(SamplerFilter filter, std::span<const Token> history, const Noise& noise) {
  const SamplerSettings& s = settings_;
  switch (filter) {
    case SamplerFilter::Penalties:
      return penalize_repeats(last_tokens(history, s.penalty_window));
    case SamplerFilter::Dry:
      return penalize_sequences(last_tokens(history, s.dry_window));
    case SamplerFilter::TopNSigma:
      return candidates().keep_within_sigmas(s.top_n_sigma);
    case SamplerFilter::TopK:
      return candidates(s.top_k).keep_top_k(s.top_k);
    case SamplerFilter::Typical:
      return candidates().keep_typical(s.typical_p);
    case SamplerFilter::TopP:
      return candidates().keep_top_p(s.top_p);
    case SamplerFilter::MinP:
      return candidates().keep_min_p(s.min_p);
    case SamplerFilter::Xtc:
      if (noise.chance() < s.xtc_probability) {
        candidates().exclude_top_choices(s.xtc_threshold);
      }
      return;
    case SamplerFilter::Temperature:
      const float divisor = temperature();
      return candidates(divisor <= 0 ? 1 : SIZE_MAX).divide_logits(divisor);
  }
}

void Sampler::penalize_repeats(std::span<const Token> history) {
  for (const Token token : history) ++tally_[token];
  for (const Token token : history) {
    const int count = std::exchange(tally_[token], 0);
    float* logit = count > 0 ? editable_logit(token) : nullptr;
    if (logit == nullptr) continue;
    const double penalty = settings_.repeat_penalty;
    lower(*logit, (*logit > 0 ? *logit / penalty : *logit * penalty) -
                      double(count) * settings_.frequency_penalty - settings_.presence_penalty);
  }
}

// DRY: a token that would extend a repeat of n tokens loses multiplier * base^(n - allowed length).
void Sampler::penalize_sequences(std::span<const Token> history) {
  const int longest = settings_.dry_allowed_length + 64;  // By then the penalty is a ban.
  const int size = int(history.size());
  for (int next = 1; next < size; ++next) {
    int length = 0;  // Of the run before `next` that is also the end of the history.
    for (; length < std::min(next, longest); ++length) {
      const Token token = history[size - 1 - length];
      if (is_breaker_[token] || history[next - 1 - length] != token) break;
    }
    tally_[history[next]] = std::max(tally_[history[next]], length);
  }
  for (const Token token : history) {
    const int length = std::exchange(tally_[token], 0);
    if (length == 0 || length < settings_.dry_allowed_length || is_breaker_[token]) continue;
    if (float* logit = editable_logit(token)) {
      lower(*logit,
            *logit - settings_.dry_multiplier *
                         std::pow(settings_.dry_base, length - settings_.dry_allowed_length));
    }
  }
}

float Sampler::temperature() {
  if (settings_.dynamic_range <= 0) return settings_.temperature;
  return std::lerp(std::max(0.0f, settings_.temperature - settings_.dynamic_range),
                   settings_.temperature + settings_.dynamic_range,
                   std::pow(candidates().relative_entropy(), settings_.dynamic_exponent));
}

float* Sampler::editable_logit(Token token) {
  if (!gathered_ && logits_.empty()) return &short_row_.logit_of(token);
  if (!gathered_) {
    originals_.emplace_back(token, logits_[token]);
    return &logits_[token];
  }
  const auto items = candidates_.items();
  const auto found = std::ranges::find(items, token, &Candidate::token);
  return found == items.end() ? nullptr : &found->logit;
}

Candidates& Sampler::candidates(size_t most_needed) {
  if (!std::exchange(gathered_, true)) {
    candidates_.gather(logits_, std::min(most_needed, logits_.size()));
  }
  return candidates_;
}

}  // namespace gannet
