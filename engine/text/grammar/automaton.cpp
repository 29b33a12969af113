#include "engine/text/grammar/automaton.h"

#include <map>
#include <set>
#include <utility>

#include "engine/text/utf8.h"

namespace gannet::grammar {
namespace {

using Kind = Regex::Kind;
using State = Automaton::State;
using Codes = std::vector<int32_t>;

constexpr size_t kMaxStates = 50'000;  // Enough for a URI of up to 2,083 characters.
constexpr size_t kMaxNodes = 20'000;
constexpr size_t kMaxVisits = 2'000'000;  // To nodes, while their sets are made into states.

// Finds the states that `start` leads to, each known by a key. `cuts` gives the code points at
// which the result of `after` may change.
template <typename Key>
std::vector<State> explore(Key start, auto accepts, auto cuts, auto after) {
  std::map<Key, int32_t> numbers = {{std::move(start), 0}};
  std::vector<const Key*> keys = {&numbers.begin()->first};
  std::vector<State> states;
  while (states.size() < keys.size()) {
    if (keys.size() > kMaxStates) throw Automaton::TooLarge();
    const Key& key = *keys[states.size()];
    State state{.accepts = accepts(key)};
    Codes codes = cuts(key);
    codes.push_back(0);
    std::ranges::sort(codes);
    codes.erase(std::unique(codes.begin(), codes.end()), codes.end());
    for (const int32_t code : codes) {
      if (code > utf8::kLastCode) break;
      const auto [entry, is_new] = numbers.try_emplace(after(key, code), int32_t(keys.size()));
      if (is_new) keys.push_back(&entry->first);
      if (state.edges.empty() || state.edges.back().target != entry->second) {
        state.edges.push_back({code, entry->second});
      }
    }
    states.push_back(std::move(state));
  }
  return states;
}

// A regex as a nondeterministic automaton, built from its end backwards.
class Nodes {
 public:
  using Set = std::vector<int>;  // Sorted, and only of Character nodes and kMatch.
  static constexpr int kMatch = 0;

  Nodes(const Regex& regex, int longest) : longest_(longest) {
    const Regex any_text = {Kind::Repeat,
                            {{.kind = Kind::Character, .characters = Characters().complement()}}};
    add({Kind::Character});
    tail_ = build(any_text, kMatch);
    start_ = build(any_text, build(regex, tail_));
  }

  Set first() { return close({start_}, true); }

  Codes cuts(const Set& set) const {
    Codes codes;
    for (const int node : set) {
      for (const auto& [first, last] : nodes_[node].characters.ranges())
        codes.insert(codes.end(), {first, last + 1});
    }
    return codes;
  }

  Set after(const Set& set, int32_t code) {
    Set taken;
    visit(set.size());
    for (const int node : set) {
      if (nodes_[node].characters.contains(code)) taken.push_back(nodes_[node].next.front());
    }
    return close(taken, false);
  }

 private:
  struct Node {
    Kind kind;  // Character, Choice, Start or End.
    std::vector<int> next;
    Characters characters;
  };

  void visit(size_t count) {
    visits_ += count;
    if (visits_ > kMaxVisits) throw Automaton::TooLarge();
  }

  int add(Node node) {
    if (nodes_.size() == kMaxNodes) throw Automaton::TooLarge();
    nodes_.push_back(std::move(node));
    return int(nodes_.size()) - 1;
  }

  int build(const Regex& regex, int next) {
    visit(1);
    switch (regex.kind) {
      case Kind::Sequence:
        for (auto part = regex.parts.rbegin(); part != regex.parts.rend(); ++part)
          next = build(*part, next);
        return next;
      case Kind::Choice: {
        Node fork{Kind::Choice};
        for (const Regex& part : regex.parts) fork.next.push_back(build(part, next));
        return fork.next.size() == 1 ? fork.next.front() : add(std::move(fork));
      }
      case Kind::Repeat:
        return repeat(regex.parts.front(), regex.counts, next);
      case Kind::Ahead:
      case Kind::NotAhead:
        return next;
      default:
        return add({regex.kind, {next}, regex.characters});
    }
  }

  int repeat(const Regex& item, Counts counts, int next) {
    int start = next;
    if (counts.most >= longest_) {
      start = add({Kind::Choice, {next}});
      const int body = build(item, start);
      nodes_[start].next.push_back(body);
      if (counts.least > 0) {  // The loop is the last copy too.
        start = body;
        --counts.least;
      }
    } else {
      for (int i = counts.least; i < counts.most; ++i)
        start = add({Kind::Choice, {next, build(item, start)}});
    }
    for (int i = 0; i < counts.least; ++i) start = build(item, start);
    return start;
  }

  // Follows every move that takes no character. After an End, only kMatch counts.
  Set close(const Set& from, bool at_start) {
    std::vector<std::pair<int, bool>> pending;
    for (const int node : from) pending.emplace_back(node, false);
    std::set<std::pair<int, bool>> seen;
    std::set<int> kept;
    while (!pending.empty()) {
      const auto [number, ended] = pending.back();
      pending.pop_back();
      visit(1);
      // Once a match is certain, the rest of the set does not matter.
      if (number == tail_ && !ended) return {kMatch, nodes_[tail_].next.back()};
      if (!seen.emplace(number, ended).second) continue;
      const Node& node = nodes_[number];
      if (node.kind == Kind::Character) {
        if (!ended || number == kMatch) kept.insert(number);
      } else if (node.kind != Kind::Start || at_start) {
        for (const int next : node.next)
          pending.emplace_back(next, ended || node.kind == Kind::End);
      }
    }
    return {kept.begin(), kept.end()};
  }

  std::vector<Node> nodes_;
  int longest_;
  int start_ = 0, tail_ = 0;  // The loops over the text before a match, and after it.
  size_t visits_ = 0;
};

int32_t target_of(const State& state, int32_t code) {
  return std::prev(std::ranges::upper_bound(state.edges, code, {}, &Automaton::Edge::first))
      ->target;
}

}  // namespace

Automaton::Automaton(std::vector<State> states) : states_(std::move(states)) {
  std::vector<Codes> sources(states_.size());
  Codes pending;
  for (int32_t i = 0; i < int32_t(states_.size()); ++i) {
    for (const Edge& edge : states_[i].edges) sources[edge.target].push_back(i);
    states_[i].alive = false;
    if (states_[i].accepts) pending.push_back(i);
  }
  while (!pending.empty()) {
    const int32_t state = pending.back();
    pending.pop_back();
    if (!std::exchange(states_[state].alive, true))
      pending.insert(pending.end(), sources[state].begin(), sources[state].end());
  }
}

Automaton Automaton::matching(const Regex& regex, int longest) {
  Automaton others = of_length({});
  for (const Regex& sequence : regex.parts) others = others & ~matching_sequence(sequence, longest);
  return ~others;
}

Automaton Automaton::matching_sequence(const Regex& sequence, int longest) {
  Nodes nodes(sequence, longest);
  Automaton result(explore(
      nodes.first(),
      [](const Nodes::Set& set) { return !set.empty() && set.front() == Nodes::kMatch; },
      [&](const Nodes::Set& set) { return nodes.cuts(set); },
      [&](const Nodes::Set& set, int32_t code) { return nodes.after(set, code); }));
  for (const Regex& part : sequence.parts) {
    if (part.kind == Kind::Start) continue;
    if (part.kind != Kind::Ahead && part.kind != Kind::NotAhead) break;
    const Automaton ahead =
        matching_sequence({Kind::Sequence, {{Kind::Start}, part.parts.front()}}, longest);
    result = result & (part.kind == Kind::Ahead ? ahead : ~ahead);
  }
  return result;
}

Automaton Automaton::of_words(std::span<const std::string> words) {
  using Rests = std::vector<std::string_view>;  // Of the words that start with the text so far.
  const auto cuts = [](const Rests& rests) {
    Codes codes;
    for (const std::string_view rest : rests) {
      if (!rest.empty())
        codes.insert(codes.end(), {utf8::decode(rest, 0).code, utf8::decode(rest, 0).code + 1});
    }
    return codes;
  };
  const auto after = [](const Rests& rests, int32_t code) {
    Rests shorter;
    for (const std::string_view rest : rests) {
      if (!rest.empty() && utf8::decode(rest, 0).code == code)
        shorter.push_back(rest.substr(utf8::decode(rest, 0).size));
    }
    return shorter;
  };
  const auto accepts = [](const Rests& rests) { return std::ranges::count(rests, "") > 0; };
  return Automaton(explore(Rests(words.begin(), words.end()), accepts, cuts, after));
}

Automaton Automaton::of_length(Counts length) {
  const int last = length.most == Counts::kAny ? length.least : length.most + 1;
  return Automaton(explore(
      0, [&](int count) { return length.least <= count && count <= length.most; },
      [](int) { return Codes(); }, [&](int count, int32_t) { return std::min(count + 1, last); }));
}

Automaton Automaton::of_multiples(int step) {
  const auto after = [&](int remainder, int32_t code) {
    return code < '0' || code > '9' ? remainder
                                    : int((remainder * int64_t(10) + code - '0') % step);
  };
  return Automaton(explore(
      0, [](int remainder) { return remainder == 0; },
      [](int) { return Codes{'0', '1', '2', '3', '4', '5', '6', '7', '8', '9', '9' + 1}; }, after));
}

Automaton Automaton::operator&(const Automaton& other) const {
  using Pair = std::pair<int32_t, int32_t>;
  static constexpr Pair kDead = {-1, -1};
  const auto accepts = [&](Pair pair) {
    return pair != kDead && states_[pair.first].accepts && other.states_[pair.second].accepts;
  };
  const auto cuts = [&](Pair pair) {
    Codes codes;
    if (pair == kDead) return codes;
    for (const Edge& edge : states_[pair.first].edges) codes.push_back(edge.first);
    for (const Edge& edge : other.states_[pair.second].edges) codes.push_back(edge.first);
    return codes;
  };
  const auto after = [&](Pair pair, int32_t code) {
    if (pair == kDead) return kDead;
    const Pair next = {target_of(states_[pair.first], code),
                       target_of(other.states_[pair.second], code)};
    return states_[next.first].alive && other.states_[next.second].alive ? next : kDead;
  };
  return Automaton(explore(Pair(0, 0), accepts, cuts, after));
}

Automaton Automaton::operator~() const {
  std::vector<State> states = states_;
  for (State& state : states) state.accepts = !state.accepts;
  return Automaton(std::move(states));
}

// Takes away, layer by layer, the states that nothing leads to any more. A loop is never taken.
int Automaton::longest() const {
  std::vector<int> incoming(states_.size());
  for (const State& state : states_) {
    for (const Edge& edge : state.edges) incoming[edge.target] += int(states_[edge.target].alive);
  }
  int length = -1;
  for (Codes layer(incoming.front() == 0 ? 1 : 0, 0); !layer.empty(); ++length) {
    Codes next;
    for (const int32_t state : layer) {
      for (const Edge& edge : states_[state].edges) {
        if (states_[edge.target].alive && --incoming[edge.target] == 0) next.push_back(edge.target);
      }
    }
    layer = std::move(next);
  }
  return std::ranges::all_of(incoming, std::logical_not()) ? length : Counts::kAny;
}

}  // namespace gannet::grammar
