#include "engine/text/grammar/network.h"

#include <algorithm>

#include "engine/text/utf8.h"
#include "kernels/base/error.h"

namespace gannet::grammar {
namespace {

using Node = Network::Node;

constexpr int kMaxSteps = 4'000'000;  // Counted repeats are written out, and can multiply.

// The code points of each length of UTF-8 sequence. Surrogates have none.
struct Sequence {
  int32_t first, last;
  int lead_bits, later_bytes;
};
constexpr Sequence kSequences[] = {{0, 0x7F, 0, 0},
                                   {0x80, 0x7FF, 0xC0, 1},
                                   {0x800, 0xD7FF, 0xE0, 2},
                                   {0xE000, 0xFFFF, 0xE0, 2},
                                   {0x10000, utf8::kLastCode, 0xF0, 3}};

// Whether it plainly matches the empty text. It does not look into rules.
bool may_be_empty(const Expression& expression) {
  switch (expression.kind) {
    case Expression::Kind::Sequence:
      return std::ranges::all_of(expression.parts, may_be_empty);
    case Expression::Kind::Choice:
      return std::ranges::any_of(expression.parts, may_be_empty);
    case Expression::Kind::Repeat:
      return expression.least == 0 || may_be_empty(expression.parts.front());
    default:
      return false;
  }
}

// Builds from the end backwards: each function takes the node that follows, and returns its first.
class Builder {
 public:
  explicit Builder(std::vector<Node>& nodes) : nodes_(nodes), repeat_sizes_(nodes.size()) {}

  int32_t build(const Expression& expression, int32_t next) {
    step();
    if (next == Network::kDead) return next;
    const std::vector<Expression>& parts = expression.parts;
    switch (expression.kind) {
      case Expression::Kind::Character:
        return character(expression.characters, next);
      case Expression::Kind::Token:
        return add({.kind = Node::Kind::Token, .next = next, .other = expression.number});
      case Expression::Kind::OtherToken:
        return add({.kind = Node::Kind::OtherToken, .next = next, .other = expression.number});
      case Expression::Kind::Rule:
        return add({.kind = Node::Kind::Call, .next = next, .other = expression.number});
      case Expression::Kind::Sequence:
        for (auto part = parts.rbegin(); part != parts.rend(); ++part) next = build(*part, next);
        return next;
      case Expression::Kind::Choice: {
        int32_t start = Network::kDead;
        for (const Expression& part : parts) start = fork(start, build(part, next));
        return start;
      }
      default:
        return repeat(parts.front(), expression.least, expression.most, next);
    }
  }

 private:
  void step() {
    if (++steps_ > kMaxSteps) fail("it is too large once its repeats are written out");
  }

  int32_t add(Node node) {
    step();
    node.twin = int32_t(nodes_.size());
    nodes_.push_back(node);
    repeat_sizes_.push_back(0);
    return node.twin;
  }

  int32_t fork(int32_t a, int32_t b) {
    return a == Network::kDead ? b : add({.kind = Node::Kind::Fork, .next = a, .other = b});
  }

  int32_t repeat(const Expression& item, int least, int most, int32_t next) {
    if (may_be_empty(item)) least = 0;
    int32_t start = next;
    if (most == Expression::kUnbounded) {
      start = add({.kind = Node::Kind::Fork, .next = next});
      const int32_t body = build(item, start);
      nodes_[start].other = body;
      if (least > 0) {  // The loop is the last copy too, or else each nested + would double it.
        start = body;
        --least;
      }
    }
    const size_t first = nodes_.size();
    for (int i = least; i < most; ++i) start = fork(next, build(item, start));
    if (most - least > 1) mark_twins(first, most - least);
    for (int i = 0; i < least; ++i) start = build(item, start);
    return start;
  }

  // The nodes from `first` on are equal copies. Of nested repeats, a node follows the longest.
  void mark_twins(size_t first, int copies) {
    const size_t size = (nodes_.size() - first) / copies;
    for (size_t i = first; i < nodes_.size(); ++i) {
      if (repeat_sizes_[i] > copies) continue;
      repeat_sizes_[i] = copies;
      nodes_[i].twin = int32_t(first + (i - first) % size);
      nodes_[i].copies_left = int32_t((i - first) / size);
    }
  }

  int32_t character(const Characters& characters, int32_t next) {
    int32_t start = Network::kDead;
    for (const Characters::Range& range : characters.ranges()) {
      for (const Sequence& s : kSequences) {
        const int32_t first = std::max(range.first, s.first);
        const int32_t last = std::min(range.last, s.last);
        if (first <= last)
          start = fork(start, bytes(first, last, s.lead_bits, s.later_bytes, next));
      }
    }
    return start;
  }

  // The numbers `first` to `last`, as a byte marked with `lead_bits` and then `later` bytes of six
  // bits each. The range is cut until its later bytes do not depend on its first.
  int32_t bytes(int32_t first, int32_t last, int lead_bits, int later, int32_t next) {
    const int shift = 6 * later;
    const int32_t tail = (1 << shift) - 1;
    if (first >> shift != last >> shift && ((first & tail) != 0 || (last & tail) != tail)) {
      const int32_t cut = (first & tail) != 0 ? first | tail : (last & ~tail) - 1;
      const int32_t lower = bytes(first, cut, lead_bits, later, next);
      return fork(lower, bytes(cut + 1, last, lead_bits, later, next));
    }
    if (later > 0) next = bytes(first & tail, last & tail, 0x80, later - 1, next);
    return add({Node::Kind::Byte, uint8_t(lead_bits | first >> shift),
                uint8_t(lead_bits | last >> shift), next});
  }

  std::vector<Node>& nodes_;
  std::vector<int> repeat_sizes_;  // By node: the copies in the repeat that gave it its twin.
  int steps_ = 0;
};

// Works back from the Return node, so that no reply is led where it could never end.
void remove_dead_ends(Network& network) {
  std::vector<Node>& nodes = network.nodes;
  std::vector<std::pair<int32_t, int32_t>> needs;  // A node, and one that leads to it.
  std::vector<int8_t> missing(nodes.size(), 1);    // How many more of its ways on must be alive.
  for (int32_t i = Network::kDead + 1; i < int32_t(nodes.size()); ++i) {
    needs.emplace_back(nodes[i].next, i);
    if (nodes[i].kind == Node::Kind::Fork) needs.emplace_back(nodes[i].other, i);
    if (nodes[i].kind == Node::Kind::Call) {
      needs.emplace_back(network.starts[nodes[i].other], i);
      missing[i] = 2;
    }
  }
  std::ranges::stable_sort(needs, {}, &std::pair<int32_t, int32_t>::first);
  missing[Network::kReturn] = 0;
  for (std::vector<int32_t> alive = {Network::kReturn}; !alive.empty();) {
    const int32_t node = alive.back();
    alive.pop_back();
    auto need = std::ranges::lower_bound(needs, std::pair(node, 0));
    for (; need != needs.end() && need->first == node; ++need) {
      if (--missing[need->second] == 0) alive.push_back(need->second);
    }
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (missing[i] > 0) nodes[i].kind = Node::Kind::Dead;
  }
}

}  // namespace

Network::Network(std::span<const Expression> rules)
    : nodes{{.kind = Node::Kind::Return, .twin = kReturn},
            {.kind = Node::Kind::Dead, .twin = kDead}},
      starts(rules.size(), kDead) {
  Builder builder(nodes);
  std::vector<bool> built(rules.size());
  const auto build = [&](int rule) {
    if (!built[rule]) starts[rule] = builder.build(rules[rule], kReturn);
    built[rule] = true;
  };
  build(0);
  for (size_t i = 0; i < nodes.size(); ++i) {  // The nodes grow in number as it goes.
    const Node node = nodes[i];
    if (node.kind == Node::Kind::Call) build(node.other);
    if (node.kind == Node::Kind::Token || node.kind == Node::Kind::OtherToken) {
      named_tokens.insert(node.other);
    }
  }
  remove_dead_ends(*this);
}

}  // namespace gannet::grammar
