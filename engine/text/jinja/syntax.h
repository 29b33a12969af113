#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/text/jinja/value.h"

namespace gannet::jinja {

// A node of a template's syntax tree. Beside each kind are its children.
struct Node {
  enum class Kind {
    // Expressions.
    Literal,
    Name,
    List,         // Items.
    Tuple,        // Items.
    Dict,         // Keys and values in turn.
    Attribute,    // The object. Has a name.
    Element,      // The object and the key.
    Slice,        // The object, start, stop and step.
    Call,         // The function, then arguments.
    Filter,       // The value, then arguments. Has a name.
    Test,         // The value, then arguments. Has a name.
    Named,        // The value of a keyword argument or parameter, or the right of a comparison.
    Not,          // The operand.
    And,          // Two operands.
    Or,           // Two operands.
    Arithmetic,   // Two operands. The name is the sign.
    Comparison,   // An operand, then a Named for each sign and the operand after it.
    Conditional,  // The test, the value if true, and the value if false.
    Capture,      // A Block, whose output is the value.
    // Statements. A target is a Name, a Tuple of targets, or an Attribute of a namespace.
    Block,   // Statements.
    Output,  // The value.
    If,      // Tests and Blocks in turn.
    For,     // The target, the items, the test, the body, and the Block for no items.
    Set,     // The target and the value.
    Macro,   // A Named for each parameter with its default, then the body. Has a name.
    Break,
    Continue,
  };

  Kind kind;
  int line;
  std::string name;
  std::vector<Node> children;
  Value literal;
  int height = 0;  // Of the tree from here down.
};

// Returns a Block. Errors start with "line N: ".
Node parse(std::string_view source);

}  // namespace gannet::jinja
