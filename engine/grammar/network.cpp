#include "engine/grammar/network.h"

#include <algorithm>

#include "engine/text/utf8.h"
#include "kernels/error.h"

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

// Builds from the end backwards: each function takes the node that follows, and returns its first.
class Builder {
 public:
  explicit Builder(std::vector<Node>& nodes) : nodes_(nodes) {}

  int32_t build(const Expression& expression, int32_t next) {
    step();
    const std::vector<Expression>& parts = expression.parts;
    switch (expression.kind) {
      case Expression::Kind::Character:
        return character(expression.characters, next);
      case Expression::Kind::Rule:
        return add({.kind = Node::Kind::Call, .next = next, .other = expression.rule});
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
    nodes_.push_back(node);
    return int32_t(nodes_.size()) - 1;
  }

  int32_t fork(int32_t a, int32_t b) {
    return a == Network::kDead ? b : add({.kind = Node::Kind::Fork, .next = a, .other = b});
  }

  int32_t repeat(const Expression& item, int least, int most, int32_t next) {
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
    for (int i = least; i < most; ++i) start = fork(next, build(item, start));
    for (int i = 0; i < least; ++i) start = build(item, start);
    return start;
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
  int steps_ = 0;
};

}  // namespace

Network::Network(std::span<const Expression> rules)
    : nodes{{Node::Kind::Return}, {Node::Kind::Dead}} {
  Builder builder(nodes);
  for (const Expression& body : rules) starts.push_back(builder.build(body, kReturn));
}

}  // namespace gannet::grammar
