#include "engine/text/grammar/gbnf_writer.h"

#include <fmt/format.h>

#include "engine/text/utf8.h"
#include "kernels/base/error.h"

namespace gannet::grammar {
namespace {

using Kind = Regex::Kind;

constexpr size_t kMaxBytes = 16 << 20;
// In items, of which each takes a few of the steps that a Network allows.
constexpr size_t kMaxRepeat = 100'000, kMaxRepeated = 400'000;

// The characters of a regex once its repeats are written out, up to a little over kMaxRepeat.
size_t size_of(const Regex& regex) {
  size_t size = regex.parts.empty() ? 1 : 0;
  for (const Regex& part : regex.parts) size += size_of(part);
  if (regex.kind == Kind::Repeat) {
    size *= std::max(1, regex.counts.most == Counts::kAny ? regex.counts.least : regex.counts.most);
  }
  return std::min(size, kMaxRepeat + 1);
}

std::string joined(const Choices& choices) {
  return choices.empty() ? "[]" : fmt::format("{}", fmt::join(choices, " | "));
}

}  // namespace

std::string gbnf_literal(std::string_view text) {
  std::string quoted = "\"";
  for (const char byte : text) {
    if (byte == '"' || byte == '\\') quoted += '\\';
    quoted += byte;
  }
  return quoted + "\"";
}

void GbnfWriter::define(const std::string& name, const Choices& choices) {
  text_ += fmt::format("{} ::= {}\n", name, joined(choices));
  if (text_.size() > kMaxBytes) fail("it is too large once its parts are combined");
}

std::string GbnfWriter::rule(const Choices& choices) {
  std::string& name = names_[joined(choices)];
  if (name.empty()) define(name = new_name(), choices);
  return name;
}

std::string GbnfWriter::repeat(std::string_view item, Counts counts, size_t item_size) {
  if (counts.empty()) return "[]";
  const size_t room = std::min(kMaxRepeat, kMaxRepeated - repeated_) / item_size;
  const size_t affordable = std::max<size_t>(room, 1);
  if (size_t(counts.most) > affordable) counts.most = Counts::kAny;
  counts.least = int(std::min<size_t>(counts.least, affordable));
  const size_t copies = counts.most == Counts::kAny ? counts.least : counts.most;
  if (copies > 1) repeated_ += copies * item_size;
  return fmt::format("({}){{{},{}}}", item, counts.least,
                     counts.most == Counts::kAny ? "" : std::to_string(counts.most));
}

std::string GbnfWriter::write(const Regex& regex) {
  Choices choices;
  for (const Regex& sequence : regex.parts) {
    const std::vector<Regex>& parts = sequence.parts;
    const bool starts = !parts.empty() && parts.front().kind == Kind::Start;
    const bool ends = !parts.empty() && parts.back().kind == Kind::End;
    choices.push_back((starts ? "" : "char* ") + write_part(sequence) + (ends ? "" : " char*"));
  }
  return rule(choices);
}

std::string GbnfWriter::write_part(const Regex& regex) {
  if (regex.kind == Kind::Character) return spell(regex.characters);
  if (regex.kind == Kind::Repeat) {
    return repeat(write_part(regex.parts.front()), regex.counts, size_of(regex.parts.front()));
  }
  if (regex.kind != Kind::Sequence && regex.kind != Kind::Choice) return "";
  Choices parts;
  for (const Regex& part : regex.parts) parts.push_back(write_part(part));
  if (regex.kind == Kind::Sequence) return fmt::format("{}", fmt::join(parts, " "));
  return parts.size() == 1 ? parts.front() : "(" + joined(parts) + ")";
}

// A rule for each state. Each ends in a call, which the recognizer takes as a jump.
std::string GbnfWriter::write(const Automaton& automaton) {
  const std::string name = new_name();
  const std::vector<Automaton::State>& states = automaton.states();
  for (size_t i = 0; i < states.size(); ++i) {
    if (i > 0 && !states[i].alive) continue;
    const std::vector<Automaton::Edge>& edges = states[i].edges;
    std::map<int32_t, std::vector<Characters::Range>> by_target;
    for (size_t e = 0; e < edges.size(); ++e) {
      const int32_t last = e + 1 < edges.size() ? edges[e + 1].first - 1 : utf8::kLastCode;
      if (states[edges[e].target].alive)
        by_target[edges[e].target].push_back({edges[e].first, last});
    }
    Choices choices;
    for (auto& [target, ranges] : by_target) {
      choices.push_back(
          fmt::format("{} {}-{}", spell(Characters(std::move(ranges))), name, target));
    }
    if (states[i].accepts) choices.emplace_back(R"("")");
    define(fmt::format("{}-{}", name, i), choices);
  }
  return name + "-0";
}

// A control character with no letter of its own is offered only where nothing else is.
std::string GbnfWriter::spell(const Characters& characters) {
  std::string& spelling = spellings_[characters.ranges()];
  if (!spelling.empty()) return spelling;
  const Characters plain = characters.without(Characters({{0, 0x1F}, {'"', '"'}, {'\\', '\\'}}));
  std::string ranges;
  for (const auto& [first, last] : plain.ranges())
    ranges += fmt::format("\\U{:08X}-\\U{:08X}", first, last);
  Choices choices;
  if (!ranges.empty()) choices.push_back("[" + ranges + "]");
  constexpr std::pair<char, const char*> kEscapes[] = {
      {'"', "\\\""}, {'\\', "\\\\"}, {'\n', "\\n"}, {'\r', "\\r"}, {'\t', "\\t"}};
  for (const auto& [code, escape] : kEscapes) {
    if (characters.contains(code)) choices.push_back(gbnf_literal(escape));
  }
  if (choices.empty() && !characters.ranges().empty()) {
    choices.push_back(gbnf_literal(fmt::format("\\u{:04x}", characters.ranges().front().first)));
  }
  return spelling = rule(choices);
}

}  // namespace gannet::grammar
