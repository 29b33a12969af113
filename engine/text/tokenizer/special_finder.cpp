#include "engine/text/tokenizer/special_finder.h"

#include <algorithm>

#include "engine/text/tokenizer/keys.h"
#include "engine/text/utf8.h"

namespace gannet {
namespace {

std::set<int64_t> read_set(const Vocabulary& vocabulary, std::string_view key) {
  const auto ids = vocabulary.metadata().integers(key);
  return {ids.begin(), ids.end()};
}

}  // namespace

class SpecialFinder::Search {
 public:
  Search(const SpecialFinder& finder, const MarkedText& text, Reach quoted_reach)
      : finder_(finder),
        text_(text),
        bytes_(text.bytes()),
        quoted_reach_(quoted_reach),
        taken_(bytes_.size()) {}

  // Takes the token that these bytes spell, if there is one and it belongs to this round.
  void try_at(size_t start, size_t size, bool last_round) {
    size_t end = start + size;
    if (end > bytes_.size() || taken_[start] || taken_[end - 1]) return;
    const Vocabulary& vocabulary = finder_.vocabulary_;
    const auto token = vocabulary.find_special(bytes_.substr(start, size));
    if (!token || finder_.found_last_.contains(*token) != last_round) return;
    if (!vocabulary.is_within(quoted_reach_, *token) && text_.any_quoted(start, size)) return;
    if (std::count(mark(start), mark(end), true) > 0) return;

    if (finder_.take_space_before_.contains(*token)) start = start_of_spaces(start);
    if (finder_.take_space_after_.contains(*token)) end = end_of_spaces(end);
    matches_.push_back({start, end - start, *token});
    std::fill(mark(start), mark(end), true);
  }

  std::vector<Match> finish() {
    std::ranges::sort(matches_, {}, &Match::start);
    return std::move(matches_);
  }

 private:
  std::vector<bool>::iterator mark(size_t at) { return taken_.begin() + ptrdiff_t(at); }

  // The size of the white space character that starts here and is not taken, or 0.
  size_t space_at(size_t at) const {
    if (at == bytes_.size() || taken_[at]) return 0;
    const auto [code, size] = utf8::decode(bytes_, at);
    return utf8::is_space(code) ? size : 0;
  }

  size_t start_of_spaces(size_t at) const {
    for (size_t size = 1; size <= std::min<size_t>(at, 3); ++size) {
      if (space_at(at - size) != size) continue;
      at -= size;
      size = 0;
    }
    return at;
  }

  size_t end_of_spaces(size_t at) const {
    while (const size_t size = space_at(at)) at += size;
    return at;
  }

  const SpecialFinder& finder_;
  const MarkedText& text_;
  std::string_view bytes_;
  Reach quoted_reach_;
  std::vector<bool> taken_;
  std::vector<Match> matches_;
};

SpecialFinder::SpecialFinder(const Vocabulary& vocabulary)
    : vocabulary_(vocabulary),
      take_space_before_(read_set(vocabulary, tokenizer_keys::kTakeSpaceBefore)),
      take_space_after_(read_set(vocabulary, tokenizer_keys::kTakeSpaceAfter)),
      found_last_(read_set(vocabulary, tokenizer_keys::kFoundLast)) {
  for (Token token = 0; token < vocabulary.size(); ++token) {
    const std::string_view spelling = vocabulary.spelling(token);
    if (!vocabulary.is_special(token) || spelling.empty()) continue;
    sizes_.insert(spelling.size());
    first_bytes_.set(uint8_t(spelling.front()));
  }
}

std::vector<SpecialFinder::Match> SpecialFinder::find(const MarkedText& text,
                                                      Reach quoted_reach) const {
  std::vector<uint32_t> starts;
  for (uint32_t i = 0; i < text.size(); ++i) {
    if (first_bytes_[uint8_t(text.bytes()[i])]) starts.push_back(i);
  }
  Search search(*this, text, quoted_reach);
  for (const bool last_round : {false, true}) {
    if (last_round && found_last_.empty()) break;
    if (vocabulary_.is_exact()) {
      for (const size_t start : starts) {
        for (const size_t size : sizes_) search.try_at(start, size, last_round);
      }
    } else {
      for (const size_t size : sizes_) {
        for (const size_t start : starts) search.try_at(start, size, last_round);
      }
    }
  }
  return search.finish();
}

}  // namespace gannet
