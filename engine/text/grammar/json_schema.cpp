#include "engine/text/grammar/json_schema.h"

#include <fmt/format.h>

#include <bit>
#include <deque>

#include "engine/text/grammar/shape_finder.h"
#include "engine/text/grammar/validator.h"
#include "kernels/base/error.h"

namespace gannet {
namespace grammar {
namespace {

constexpr size_t kMaxKeyKinds = 24;
constexpr size_t kMaxMemberRules = 20'000;  // For one object whose members are counted.
constexpr size_t kMaxSetValues = 10;        // A set has a rule for each of its subsets.
constexpr int kMaxContained = 100;

// White space and digits are bounded, or a model could write them for ever. A \u escape is a whole
// character: no half of a surrogate pair.
constexpr std::string_view kCommonRules = R"gbnf(
ws ::= | " " | "\n"{1,2} [ \t]{0,20}
comma ::= "," ws
integer ::= "-"? ("0" | [1-9] [0-9]{0,15})
number ::= integer ("." [0-9]{1,17})? ([eE] [-+]? [0-9]{1,2})?
hex ::= [0-9a-fA-F]
char ::= [^"\\\x00-\x1F] | "\\" ["\\/bfnrt] | "\\u" ([0-9a-cA-CefEF] hex{3} | [dD] [0-7] hex{2})
  | "\\u" [dD] [89abAB] hex{2} "\\u" [dD] [c-fC-F] hex{2}
)gbnf";

// `counts`, for what follows the first `taken`.
Counts after(Counts counts, int taken) {
  return {std::max(counts.least - taken, 0),
          counts.most == Counts::kAny ? counts.most : counts.most - taken};
}

// Each goal becomes one rule. They wait in a queue, so references may form cycles.
class Converter {
 public:
  Converter(const SchemaDocument& document, const std::string& name, const ValueNotation& notation)
      : document_(document), name_(name), notation_(notation) {}

  std::string run() {
    const Goal root = {.wanted = {&document_.root()}};
    if (!finder_.is_possible(root)) throw Error(finder_.why_impossible(root));
    writer_.define(name_, {rule_for(root)});
    for (; !queue_.empty(); queue_.pop_front()) {
      Choices choices;
      for (const Shape& shape : finder_.shapes_of(queue_.front())) add_choices(shape, choices);
      writer_.define(names_[queue_.front()], choices);
    }
    return writer_.text();
  }

 private:
  bool is_json() const { return !notation_.constant; }
  std::string constant(const Json& value) const {
    return is_json() ? gbnf_literal(value.dump()) : notation_.constant(value);
  }

  std::string rule_for(const Goal& goal) {
    std::string& name = names_[goal];
    if (name.empty()) {
      name = writer_.new_name();
      queue_.push_back(goal);
    }
    return name;
  }

  void add_choices(const Shape& shape, Choices& choices) {
    if (shape.values) {
      for (const Json* value : *shape.values) choices.push_back(constant(*value));
      return;
    }
    if (shape.types & kObject) add_once(choices, R"("{" ws )" + members(shape) + R"( "}")");
    if (shape.types & kArray) add_once(choices, R"("[" ws )" + items(shape) + R"( "]")");
    if (shape.types & kString) {
      add_once(choices, is_json() ? strings_.rule_for(shape.string) : notation_.any_string);
    }
    if (shape.types & kNumber)
      add_once(choices, number_rule(writer_, shape.number, shape.types & kNumber));
  }

  struct Member {
    std::string text;
    bool required;
  };

  // Listed members come in their order, and then any others.
  std::string members(const Shape& shape) {
    const Goal name_goal = {.wanted = shape.all_of("propertyNames")};
    std::vector<std::string> names = shape.listed_names();
    const bool lists_none = names.empty() && shape.all_of("patternProperties").empty();
    for (const Shape& name : finder_.shapes_of(name_goal)) {
      for (const Json* value : name.values.value_or(std::vector<const Json*>())) {
        if (value->is_string()) add_once(names, value->get<std::string>());
      }
    }
    std::vector<Member> listed;
    for (const std::string& name : names) {
      const Goal goal = finder_.member_goal(shape, name);
      const bool required = has(shape.required, name);
      const auto allows = [&](const Json* schema) { return is_valid(document_, *schema, name); };
      if (!required && (shape.absent.contains(name) || !finder_.is_possible(goal) ||
                        !std::ranges::all_of(name_goal.wanted, allows)))
        continue;
      const std::string key = is_json() ? Json(name).dump() : name;
      listed.push_back({gbnf_literal(key + ":") + " ws " + rule_for(goal), required});
    }
    // A model would fill an object with keys of its own making, if silence were taken to invite
    // them.
    const bool invites_any_name = lists_none || size_t(shape.members.least) > listed.size() ||
                                  !shape.all_of("additionalProperties").empty() ||
                                  !shape.all_of("unevaluatedProperties").empty() ||
                                  !name_goal.wanted.empty();
    names.insert(names.end(), shape.absent.begin(), shape.absent.end());
    return counted(listed, other_members(shape, name_goal, names, invites_any_name), shape.members);
  }

  // The members whose names are not among `taken`. Each set of patterns that a name may match has
  // a choice of its own.
  Choices other_members(const Shape& shape, const Goal& name_goal,
                        const std::vector<std::string>& taken, bool any_name) {
    std::vector<StringShape> kinds;
    for (const Shape& name : finder_.shapes_of(name_goal)) {
      if (!name.values && (name.types & kString)) kinds.push_back(name.string);
    }
    std::vector<std::string> patterns;
    for (const Json* part : shape.parts) {
      for (const auto& entry : entries(*part, "patternProperties")) add_once(patterns, entry.first);
    }
    for (const std::string& pattern : patterns) kinds = split(kinds, pattern);

    Choices choices;
    for (StringShape& kind : kinds) {
      const auto applies = [&](const std::string& pattern) { return has(kind.patterns, pattern); };
      const Goal goal = shape.member_goal(std::nullopt, applies);
      if ((!any_name && std::ranges::none_of(patterns, applies)) || !finder_.is_possible(goal))
        continue;
      kind.unwanted_values.insert(kind.unwanted_values.end(), taken.begin(), taken.end());
      const std::string key = is_json() ? strings_.rule_for(kind) : notation_.bare_key;
      choices.push_back(key + R"( ":" ws )" + rule_for(goal));
    }
    return choices;
  }

  std::vector<StringShape> split(const std::vector<StringShape>& kinds,
                                 const std::string& pattern) {
    std::vector<StringShape> result;
    for (const StringShape& kind : kinds) {
      StringShape matching = kind, failing = kind;
      add_once(matching.patterns, pattern);
      failing.unwanted_patterns.push_back(pattern);
      const bool has_room = kinds.size() < kMaxKeyKinds || kind.patterns.empty();
      if (!has_room || strings_.is_possible(matching)) {
        if (has_room) result.push_back(std::move(matching));
        if (!has_room || strings_.is_possible(failing)) result.push_back(std::move(failing));
      } else {
        result.push_back(kind);
      }
    }
    return result;
  }

  // From the last member back, rest[n] is what may follow once n have been written. The count stops
  // where it no longer matters.
  std::string counted(const std::vector<Member>& listed, const Choices& others, Counts counts) {
    const int size = int(listed.size());
    if (others.empty() && counts.most >= size) counts.most = Counts::kAny;
    const auto top_of = [&](Counts c) {
      return std::max(1, std::min(size, c.most == Counts::kAny ? c.least : c.most));
    };
    if (size_t(top_of(counts)) * size > kMaxMemberRules) counts = {};
    const int top = top_of(counts);

    const std::string other = writer_.rule(others);
    Choices rest = {list(other, counts)};
    for (int n = 1; n <= top; ++n)
      rest.push_back(writer_.rule({writer_.repeat("comma " + other, after(counts, n)) + " ws"}));
    for (int i = size - 1; i >= 0; --i) {
      for (int n = 0; n <= std::min(i, top); ++n) {
        Choices choices;
        if (n < counts.most)
          choices.push_back(fmt::format("{}{} {}", n > 0 ? "comma " : "", listed[i].text,
                                        rest[std::min(n + 1, top)]));
        if (!listed[i].required) choices.push_back(rest[n]);
        rest[n] = writer_.rule(choices);
      }
    }
    return rest.front();
  }

  std::string list(const std::string& item, Counts counts) {
    if (counts.most == 0) return R"("")";
    return fmt::format("({} {} ws){}", item, writer_.repeat("comma " + item, after(counts, 1)),
                       counts.least == 0 ? "?" : "");
  }

  // As much of a tuple is written as fits. The items that `contains` asks for come next.
  std::string items(const Shape& shape) {
    size_t tuple_size = shape.unwanted_first_item.empty() ? 0 : 1;
    for (const Json* part : shape.parts)
      tuple_size = std::max(tuple_size, items_of(*part).leading.size());
    std::vector<Goal> goals;
    for (size_t i = 0; i < tuple_size; ++i) goals.push_back(shape.item_goal(i));
    const Goal rest = shape.item_goal(tuple_size);
    for (const Json* part : shape.parts) {
      const Json* contained = find_key(*part, "contains");
      if (contained == nullptr) continue;
      Goal goal = rest;
      goal.wanted.push_back(contained);
      const int count =
          part->contains("minContains") ? counts_of(*part, "minContains", "maxContains").least : 1;
      goals.insert(goals.end(), std::min(count, kMaxContained), goal);
    }
    if (goals.empty()) {
      const auto is_true = [](const Json* value) { return *value == true; };
      return std::ranges::any_of(shape.all_of("uniqueItems"), is_true)
                 ? set(rest, shape.items)
                 : list(rule_for(rest), shape.items);
    }
    Choices leading;
    for (const Goal& goal : goals) {
      if (int(leading.size()) == shape.items.most || !finder_.is_possible(goal)) break;
      leading.push_back(rule_for(goal));
    }
    if (leading.empty()) return "";
    const std::string more =
        leading.size() < tuple_size
            ? ""
            : writer_.repeat("comma " + rule_for(rest), after(shape.items, int(leading.size())));
    return fmt::format("{} {} ws", fmt::join(leading, " comma "), more);
  }

  // Items that all differ, where they come from a few constants.
  std::string set(const Goal& item, Counts counts) {
    Choices values;
    for (const Shape& shape : finder_.shapes_of(item)) {
      if (!shape.values) return list(rule_for(item), counts);
      for (const Json* value : *shape.values) add_once(values, constant(*value));
    }
    if (values.size() > kMaxSetValues)
      return list(rule_for(item), counts & Counts{.most = int(values.size())});
    Choices rest(size_t(1) << values.size());  // What may follow, by the bits of those written.
    for (size_t used = rest.size(); used-- > 0;) {
      const int count = std::popcount(used);
      Choices choices;
      if (count >= counts.least) choices.emplace_back(count > 0 ? "ws" : R"("")");
      for (size_t i = 0; i < values.size() && count < counts.most; ++i) {
        const size_t next = used | size_t(1) << i;
        if (next != used)
          choices.push_back(
              fmt::format("{}{} {}", count > 0 ? "comma " : "", values[i], rest[next]));
      }
      rest[used] = writer_.rule(choices);
    }
    return rest.front();
  }

  const SchemaDocument& document_;
  const std::string& name_;
  const ValueNotation& notation_;
  GbnfWriter writer_{name_ + "-"};
  JsonStrings strings_{writer_};
  ShapeFinder finder_{document_, strings_};
  std::map<Goal, std::string> names_;
  std::deque<Goal> queue_;
};

}  // namespace
}  // namespace grammar

std::string_view common_json_rules() { return grammar::kCommonRules; }

std::string json_schema_to_gbnf(std::string_view schema) {
  return json_schema_to_rules(schema, "root") + std::string(common_json_rules());
}

std::string json_schema_to_rules(std::string_view schema, const std::string& name,
                                 const ValueNotation& notation) {
  try {
    return grammar::Converter(grammar::SchemaDocument(schema), name, notation).run();
  } catch (const Error& error) {
    fail("cannot use the JSON schema: {}", error.what());
  }
}

}  // namespace gannet
