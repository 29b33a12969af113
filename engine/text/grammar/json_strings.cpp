#include "engine/text/grammar/json_strings.h"

#include <fmt/format.h>

#include "kernels/base/error.h"

namespace gannet::grammar {
namespace {

using Kind = Regex::Kind;

// For all the strings of a schema. An automaton that proves too large costs kFailedStates.
constexpr size_t kMaxStatesMade = 600'000, kMaxStatesWritten = 100'000, kFailedStates = 30'000;

bool has_assertion(const Regex& regex) {
  return regex.kind >= Kind::Start || std::ranges::any_of(regex.parts, has_assertion);
}

// Whether GbnfWriter writes it exactly: its only assertions are anchors at the edges.
bool is_plain(const Regex& regex) {
  for (const Regex& sequence : regex.parts) {
    std::span<const Regex> parts = sequence.parts;
    if (!parts.empty() && parts.front().kind == Kind::Start) parts = parts.subspan(1);
    if (!parts.empty() && parts.back().kind == Kind::End) parts = parts.first(parts.size() - 1);
    if (std::ranges::any_of(parts, has_assertion)) return false;
  }
  return true;
}

bool has_only_length(const StringShape& shape) {
  return shape == StringShape{.length = shape.length};
}

}  // namespace

bool JsonStrings::is_possible(const StringShape& shape) {
  if (shape.length.empty()) return false;
  if (has_only_length(shape) || lone_regex(shape) != nullptr) return true;
  const std::optional<Automaton>& automaton = automaton_of(shape);
  return !automaton || !automaton->empty();
}

std::string JsonStrings::rule_for(const StringShape& shape) {
  std::string& name = rules_[shape];
  if (!name.empty()) return name;
  const Automaton* automaton = nullptr;
  if (!has_only_length(shape) && lone_regex(shape) == nullptr &&
      states_written_ < kMaxStatesWritten) {
    if (const std::optional<Automaton>& made = automaton_of(shape)) automaton = &*made;
  }
  std::string body;
  if (automaton != nullptr) {
    states_written_ += automaton->states().size();
    body = writer_.write(*automaton);
  } else if (!shape.patterns.empty()) {
    body = writer_.write(regex_of(shape.patterns.front()));
  } else if (shape.format != nullptr) {
    body = writer_.write(regex_of(shape.format->written));
  } else {
    body = writer_.repeat("char", shape.length);
  }
  return name = writer_.rule({fmt::format(R"("\"" {} "\"")", body)});
}

const Regex& JsonStrings::regex_of(const std::string& pattern) {
  if (const auto known = regexes_.find(pattern); known != regexes_.end()) return known->second;
  try {
    return regexes_[pattern] = parse_regex(pattern);
  } catch (const Error&) {  // PCRE2 reads more, and will check the finished answer.
    return regexes_[pattern] = parse_regex("^[^]*$");
  }
}

// The shape's one demand, if that is a regex which needs no automaton.
const Regex* JsonStrings::lone_regex(const StringShape& shape) {
  if (shape.format != nullptr && shape == StringShape{.format = shape.format})
    return &regex_of(shape.format->written);
  if (shape.patterns.size() != 1 || shape != StringShape{.patterns = shape.patterns})
    return nullptr;
  const Regex& regex = regex_of(shape.patterns.front());
  return is_plain(regex) ? &regex : nullptr;
}

// Nothing if the patterns are too large. A format gives way where its usual forms do not fit.
const std::optional<Automaton>& JsonStrings::automaton_of(const StringShape& shape) {
  const auto [entry, is_new] = automata_.try_emplace(shape);
  if (!is_new || states_made_ > kMaxStatesMade) return entry->second;
  try {
    const Format format = shape.format != nullptr ? *shape.format : Format();
    const bool is_brief = !format.brief.empty() && shape.length.most != Counts::kAny;
    Automaton automaton = intersect_all(shape, is_brief ? format.brief : format.written);
    if (automaton.empty() && shape.format != nullptr)
      automaton = intersect_all(shape, format.valid);
    entry->second = std::move(automaton);
  } catch (const Automaton::TooLarge&) {
    states_made_ += kFailedStates;
  }
  return entry->second;
}

Automaton JsonStrings::intersect_all(const StringShape& shape, const std::string& format) {
  const auto matching = [&](const std::string& pattern) {
    return charged(Automaton::matching(regex_of(pattern), shape.length.most));
  };
  Automaton result = Automaton::of_length({});
  for (const std::string& pattern : shape.patterns) result = charged(result & matching(pattern));
  const auto narrow_if_affordable = [&](auto make) {
    try {
      result = charged(result & make());
    } catch (const Automaton::TooLarge&) {
      states_made_ += kFailedStates;
    }
  };
  narrow_if_affordable([&] { return matching(format); });
  for (const std::string& pattern : shape.unwanted_patterns)
    narrow_if_affordable([&] { return ~matching(pattern); });
  narrow_if_affordable([&] { return ~Automaton::of_words(shape.unwanted_values); });
  narrow_if_affordable([&] { return Automaton::of_length({.least = shape.length.least}); });
  if (result.longest() > shape.length.most) {
    narrow_if_affordable([&] { return Automaton::of_length({.most = shape.length.most}); });
  }
  return result;
}

Automaton JsonStrings::charged(Automaton automaton) {
  states_made_ += automaton.states().size();
  return automaton;
}

}  // namespace gannet::grammar
