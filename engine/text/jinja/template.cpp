#include "engine/text/jinja/template.h"

#include <deque>
#include <map>

#include "engine/text/jinja/budget.h"
#include "engine/text/jinja/builtins.h"
#include "engine/text/jinja/operators.h"
#include "engine/text/jinja/printing.h"
#include "engine/text/nesting.h"

namespace gannet::jinja {
namespace {

using Kind = Node::Kind;

constexpr int kMaxNesting = 600;
// A long conversation earns more: some templates copy its text, or scan all of it for each message.
constexpr size_t kBaseBudget = size_t(128) << 20;
constexpr size_t kBudgetPerInputByte = 64;
constexpr size_t kBudgetPerInputValue = 32 << 10;

size_t allowance(const Value& value) {
  size_t total = kBudgetPerInputValue;
  if (const auto* text = value.get<MarkedText>()) {
    total += kBudgetPerInputByte * text->size();
  } else if (const auto* list = value.get<List>()) {
    for (const Value& item : *list) total += allowance(item);
  } else if (const auto* dict = value.get<Dict>()) {
    for (const auto& entry : *dict) total += allowance(entry.second);
  }
  return total;
}

bool is_same_attribute(const Node& a, const Node& b) {
  return a.kind == Kind::Attribute && b.kind == Kind::Attribute && a.name == b.name &&
         a.children[0].kind == Kind::Name && a.children[0].name == b.children[0].name;
}

// The template, each pass of a loop and each call of a macro has one.
struct Scope {
  std::shared_ptr<Scope> outer;
  std::map<std::string_view, Value> variables;
  bool was_read = false;
};

class Interpreter {
 public:
  explicit Interpreter(const Dict& variables) {
    const auto make_namespace = [this](const Arguments& arguments) -> Value {
      Budget::spend(sizeof(Dict));
      return Namespace{&namespaces_.emplace_back(entries_of(arguments))};
    };
    scope_->variables["namespace"] = Value(make_namespace, {});
    for (const auto& [name, value] : variables) scope_->variables[name.string().bytes()] = value;
  }

  MarkedText run(const Node& root) {
    try {
      return capture(root);
    } catch (const Error& error) {
      fail("line {}: {}", line_, error.what());
    }
  }

 private:
  enum class Flow { Next, Break, Continue };

  // Makes a new scope inside `outer` the current one, for as long as it lives.
  class Enter {
   public:
    Enter(Interpreter& interpreter, std::shared_ptr<Scope> outer) : current_(interpreter.scope_) {
      Budget::spend(4, Budget::kStep);
      saved_ = std::exchange(current_, std::make_shared<Scope>(Scope{std::move(outer), {}}));
    }
    explicit Enter(Interpreter& interpreter) : Enter(interpreter, interpreter.scope_) {}
    ~Enter() { current_ = std::move(saved_); }

   private:
    std::shared_ptr<Scope>& current_;
    std::shared_ptr<Scope> saved_;
  };

  MarkedText capture(const Node& block) {
    const Enter scope(*this);
    MarkedText out;
    execute(block, out);
    return out;
  }

  Flow execute(const Node& node, MarkedText& out) {
    const Nesting nesting(depth_, kMaxNesting);
    Budget::spend(Budget::kStep + node.name.size());
    const std::vector<Node>& parts = node.children;
    switch (node.kind) {
      case Kind::Block:
        for (const Node& statement : parts) {
          if (const Flow flow = execute(statement, out); flow != Flow::Next) return flow;
        }
        break;
      case Kind::Output:
        print(evaluate(parts[0]), out);
        break;
      case Kind::If:
        for (size_t i = 0; i < parts.size(); i += 2) {
          if (evaluate(parts[i]).truthy()) return execute(parts[i + 1], out);
        }
        break;
      case Kind::For:
        return run_loop(node, out);
      case Kind::Set:
        if (!add_in_place(parts[0], parts[1])) store(parts[0], evaluate(parts[1]));
        break;
      case Kind::Macro:
        scope_->variables[node.name] = define_macro(node);
        break;
      default:
        return node.kind == Kind::Break ? Flow::Break : Flow::Continue;
    }
    return Flow::Next;
  }

  LoopItems items_of_loop(const Node& node) {
    const Node& source = node.children[1];
    const Node& test = node.children[2];
    if (test.literal.truthy() && source.kind == Kind::Call &&
        source.children[0].kind == Kind::Name && source.children[0].name == "range" &&
        find_variable("range") == nullptr) {
      return {.range = range_of(arguments_of(source))};
    }
    List kept = evaluate(source).items();
    if (!test.literal.truthy()) {
      const Enter scope(*this);
      std::erase_if(kept, [&](const Value& item) {
        store(node.children[0], item);
        return !evaluate(test).truthy();
      });
    }
    return {.list = std::move(kept)};
  }

  Flow run_loop(const Node& node, MarkedText& out) {
    const Node& target = node.children[0];
    const auto items = std::make_shared<const LoopItems>(items_of_loop(node));
    if (items->size() == 0) {
      const Enter scope(*this);
      return execute(node.children[4], out);
    }
    for (size_t i = 0; i < items->size(); ++i) {
      const Enter scope(*this);
      store(target, (*items)[i]);
      scope_->variables["loop"] = Loop{items, i};
      const std::pair before(assignments_, out.size());
      if (execute(node.children[3], out) == Flow::Break) break;
      // If a pass neither looked at its item nor changed anything, the rest would do the same.
      // Templates that lack `break` run on so, as Gemma 4's does over the whole chat for each
      // message.
      const bool idle = !scope_->was_read && before == std::pair(assignments_, out.size());
      if (idle && target.kind == Kind::Name) break;
    }
    return Flow::Next;
  }

  void store(const Node& target, Value value) {
    Budget::spend(Budget::kStep + target.name.size());
    if (target.kind == Kind::Name) {
      scope_->variables[target.name] = std::move(value);
    } else if (target.kind == Kind::Attribute) {
      const Value object = evaluate(target.children[0]);
      if (!object.is<Namespace>()) object.expected("a namespace");
      ++assignments_;
      assign(*object.get<Namespace>()->attributes, Value::text(target.name), std::move(value));
    } else {
      const List items = value.items();
      if (items.size() != target.children.size()) {
        fail("cannot unpack {} values into {} names", items.size(), target.children.size());
      }
      for (size_t i = 0; i < items.size(); ++i) store(target.children[i], items[i]);
    }
  }

  // Runs `set ns.x = ns.x + a + b` without copying ns.x, in which some templates gather the whole
  // chat. Returns false, having done nothing, for any other assignment.
  bool add_in_place(const Node& target, const Node& value) {
    std::vector<const Node*> sums;
    const Node* first = &value;
    for (; first->kind == Kind::Arithmetic && (first->name == "+" || first->name == "~");
         first = &first->children[0]) {
      sums.insert(sums.begin(), first);
    }
    if (sums.empty() || !is_same_attribute(*first, target)) return false;
    Value total = evaluate(*first);
    List added;
    for (const Node* sum : sums) added.push_back(evaluate(sum->children[1]));
    store(target, {});
    for (size_t i = 0; i < sums.size(); ++i) {
      const bool appends = sums[i]->name == "+" || total.is<MarkedText>();
      if (!appends || !total.extend(added[i])) total = calculate(sums[i]->name, total, added[i]);
    }
    store(target, std::move(total));
    return true;
  }

  // The scope holds the macro, so the macro must not hold the scope.
  Value define_macro(const Node& node) {
    const auto call = [this, &node, home = std::weak_ptr(scope_)](const Arguments& arguments) {
      if (home.expired()) fail("the macro '{}' has outlived its block", node.name);
      const std::span parameters(node.children.begin(), node.children.end() - 1);
      std::vector<std::string_view> names;
      for (const Node& parameter : parameters) names.push_back(parameter.name);
      const List values = arguments.bind(names);
      const Enter scope(*this, home.lock());
      for (size_t i = 0; i < values.size(); ++i) {
        Budget::spend(names[i].size());
        const bool given = i < arguments.positional.size() || find(arguments.named, names[i]);
        scope_->variables[names[i]] = given ? values[i] : evaluate(parameters[i].children[0]);
      }
      return Value(capture(node.children.back()));
    };
    return {call, {}};
  }

  const Value* find_variable(std::string_view name) const {
    for (Scope* scope = scope_.get(); scope != nullptr; scope = scope->outer.get()) {
      Budget::spend(1 + name.size() / Budget::kStep);
      const auto found = scope->variables.find(name);
      if (found == scope->variables.end()) continue;
      scope->was_read = true;
      return &found->second;
    }
    return nullptr;
  }

  Value look_up(const std::string& name) const {
    if (const Value* variable = find_variable(name)) return *variable;
    const Value global = find_global(name);
    return global.is_given() ? global : Undefined{name};
  }

  // Of a Call, a Filter or a Test.
  Arguments arguments_of(const Node& node) {
    Arguments arguments;
    for (const Node& argument : std::span(node.children).subspan(1)) {
      if (argument.kind == Kind::Named) {
        arguments.named.emplace_back(Value::text(argument.name), evaluate(argument.children[0]));
      } else {
        arguments.positional.push_back(evaluate(argument));
      }
    }
    return arguments;
  }

  Value evaluate(const Node& node) {
    const Nesting nesting(depth_, kMaxNesting);
    line_ = node.line;
    Budget::spend(Budget::kStep);
    switch (node.kind) {
      case Kind::Literal:
        return node.literal;
      case Kind::Name:
        return look_up(node.name);
      case Kind::Capture:
        return capture(node.children[0]);
      case Kind::List:
      case Kind::Tuple:
      case Kind::Dict:
      case Kind::Slice:
        return combine(node);
      default:
        return operate(node, evaluate(node.children[0]));
    }
  }

  // The kinds that need all their children's values.
  Value combine(const Node& node) {
    List values;
    for (const Node& child : node.children) values.push_back(evaluate(child));
    if (node.kind == Kind::Slice) return slice(values[0], values[1], values[2], values[3]);
    if (node.kind != Kind::Dict) {
      return {std::move(values), node.kind == Kind::Tuple ? Flavour::Tuple : Flavour::List};
    }
    Dict entries;
    for (size_t i = 0; i < values.size(); i += 2) assign(entries, values[i], values[i + 1]);
    return entries;
  }

  // The kinds that act on their first child's value.
  Value operate(const Node& node, Value first) {
    const std::vector<Node>& parts = node.children;
    switch (node.kind) {
      case Kind::Attribute:
        return attribute(first, node.name);
      case Kind::Element:
        return element(first, evaluate(parts[1]));
      case Kind::Call:
        if (!first.is<Function>()) first.expected("a function");
        return (*first.get<Function>())(arguments_of(node));
      case Kind::Filter:
        return apply_filter(node.name, first, arguments_of(node));
      case Kind::Test:
        return apply_test(node.name, first, arguments_of(node));
      case Kind::Not:
        return !first.truthy();
      case Kind::And:
        return first.truthy() ? evaluate(parts[1]) : first;
      case Kind::Or:
        return first.truthy() ? first : evaluate(parts[1]);
      case Kind::Arithmetic:
        return calculate(node.name, first, evaluate(parts[1]));
      case Kind::Conditional:
        return evaluate(parts[first.truthy() ? 1 : 2]);
      default:  // A comparison: a < b < c means a < b and b < c.
        for (const Node& link : std::span(parts).subspan(1)) {
          Value next = evaluate(link.children[0]);
          if (!holds(link.name, first, next)) return false;
          first = std::move(next);
        }
        return true;
    }
  }

  std::deque<Dict> namespaces_;
  std::shared_ptr<Scope> scope_ = std::make_shared<Scope>();
  size_t assignments_ = 0;  // To the attributes of namespaces, so far.
  int depth_ = 0;
  int line_ = 1;
};

}  // namespace

MarkedText Template::render(const Dict& variables) const {
  const Budget budget(kBaseBudget + allowance(variables));
  return Interpreter(variables).run(root_);
}

}  // namespace gannet::jinja
