#include "engine/text/grammar/validator.h"

#include <algorithm>
#include <set>

#include "engine/text/grammar/formats.h"
#include "engine/text/nesting.h"
#include "kernels/base/error.h"

namespace gannet::grammar {
namespace {

constexpr int kMaxNesting = 1000;
constexpr size_t kMaxSteps = 10'000'000;

bool is_in_draft(std::string_view keyword, int draft) {
  struct Span {
    std::string_view keyword;
    int first, last = 2020;
  };
  constexpr Span kSpans[] = {{"const", 6},
                             {"contains", 6},
                             {"propertyNames", 6},
                             {"if", 7},
                             {"dependencies", 3, 7},
                             {"dependentRequired", 2019},
                             {"dependentSchemas", 2019},
                             {"minContains", 2019},
                             {"maxContains", 2019},
                             {"unevaluatedItems", 2019},
                             {"unevaluatedProperties", 2019},
                             {"$recursiveRef", 2019, 2019},
                             {"$dynamicRef", 2020},
                             {"prefixItems", 2020}};
  const Span* span = std::ranges::find(kSpans, keyword, &Span::keyword);
  return span == std::end(kSpans) || (span->first <= draft && draft <= span->last);
}

// What one schema says of one value.
struct Verdict {
  std::string cause;                // Of the first fault. Empty if there is none.
  std::string path;                 // From the value to that fault.
  std::set<const Json*> evaluated;  // The items or members that some keyword has looked at.

  bool ok() const { return cause.empty(); }

  template <typename... Args>
  void expect(bool holds, fmt::format_string<Args...> otherwise, Args&&... args) {
    if (!holds && ok()) cause = fmt::format(otherwise, std::forward<Args>(args)...);
  }

  void include(Verdict other) {  // Of the same value.
    if (!ok()) return;
    cause = std::move(other.cause);
    path = std::move(other.path);
    evaluated.merge(other.evaluated);
  }
};

class Validator {
 public:
  Validator(const SchemaDocument& document, Reading reading)
      : document_(document), reading_(reading) {}

  Verdict check(const Json& schema, const Json& value) {
    const Nesting nesting(depth_, kMaxNesting);
    if (++steps_ > kMaxSteps) fail("it takes over {} steps", kMaxSteps);
    if (schema.is_boolean()) return {schema == true ? "" : "the schema allows no value here"};
    Verdict verdict;
    scope_.push_back(&schema);
    if (document_.is_only_a_reference(schema)) {
      verdict = check(document_.target_of(schema["$ref"]), value);
    } else {
      check_type_and_constants(value, verdict);
      if (value.is_number()) check_number(value, verdict);
      if (value.is_string()) check_string(value.get_ref<const std::string&>(), verdict);
      if (verdict.ok() && value.is_array()) check_array(value, verdict);
      if (verdict.ok() && value.is_object()) check_object(value, verdict);
      if (verdict.ok()) check_combinations(value, verdict);
      if (verdict.ok() && value.is_structured()) check_unevaluated(value, verdict);
    }
    scope_.pop_back();
    return verdict;
  }

 private:
  const Json& schema() const { return *scope_.back(); }

  bool counts(std::string_view key) const {
    return reading_ == Reading::Intent || is_in_draft(key, document_.draft_of(schema()));
  }

  const Json* keyword(std::string_view key) const {
    const Json* value = find_key(schema(), key);
    return value != nullptr && counts(key) ? value : nullptr;
  }

  bool matches(const std::string& pattern, std::string_view text) const {
    using enum Matcher::Dialect;
    return document_.matcher(pattern, reading_ == Reading::Letter ? Python : EcmaScript)
        .finds_in(text);
  }

  void check_child(const Json& part, std::string_view key, const Json& child, Verdict& verdict) {
    if (!verdict.ok()) return;
    Verdict inner = check(part, child);
    verdict.evaluated.insert(&child);
    if (!inner.ok()) verdict = {std::move(inner.cause), pointer_step(key) + inner.path};
  }

  void check_count(size_t count, std::string_view least_key, std::string_view most_key,
                   Verdict& verdict) const {
    if (const Json* least = keyword(least_key)) {
      verdict.expect(count >= exactly(*least), "it has {}, but {:?} is {}", count, least_key,
                     least->dump());
    }
    if (const Json* most = keyword(most_key)) {
      verdict.expect(count <= exactly(*most), "it has {}, but {:?} is {}", count, most_key,
                     most->dump());
    }
  }

  void check_type_and_constants(const Json& value, Verdict& verdict) const {
    const bool has_point = value.is_number_float() && document_.draft_of(schema()) <= 4;
    if ((types_allowed_by(schema()) & (has_point ? kFraction : type_of(value))) == 0) {
      verdict.cause =
          fmt::format("its type is {}, not {}", value.type_name(), schema()["type"].dump());
    }
    const auto is_it = [&](const Json& other) { return same_value(value, other); };
    if (const Json* values = keyword("enum")) {
      verdict.expect(std::any_of(values->begin(), values->end(), is_it),
                     "it is not in the \"enum\"");
    }
    if (const Json* only = keyword("const"))
      verdict.expect(is_it(*only), "it is not the \"const\"");
  }

  void check_number(const Json& value, Verdict& verdict) const {
    const long double number = exactly(value);
    for (const auto& [low, exclusive] : lower_bounds(schema())) {
      verdict.expect(exclusive ? number > low : number >= low, "{} is not {} {}", value.dump(),
                     exclusive ? "above" : "at least", double(low));
    }
    for (const auto& [high, exclusive] : upper_bounds(schema())) {
      verdict.expect(exclusive ? number < high : number <= high, "{} is not {} {}", value.dump(),
                     exclusive ? "below" : "at most", double(high));
    }
    if (const Json* step = keyword("multipleOf")) {
      verdict.expect(is_multiple(value, *step), "{} is not a \"multipleOf\" {}{}", value.dump(),
                     step->dump(), step->is_number_float() ? " in floating point" : "");
    }
  }

  void check_string(const std::string& text, Verdict& verdict) const {
    const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
    check_count(std::ranges::count_if(text, starts_character), "minLength", "maxLength", verdict);
    if (const Json* pattern = keyword("pattern")) {
      verdict.expect(matches(*pattern, text), "it does not match the \"pattern\" {}",
                     pattern->dump());
    }
    if (const Json* name = keyword("format"); name != nullptr && reading_ == Reading::Intent) {
      const Format* format = find_format(name->get_ref<const std::string&>());
      verdict.expect(format == nullptr || matches(format->valid, text),
                     "it does not have the \"format\" {}", name->dump());
    }
  }

  void check_array(const Json& array, Verdict& verdict) {
    check_count(array.size(), "minItems", "maxItems", verdict);
    Items items = items_of(schema());
    if (schema().contains("prefixItems") && !counts("prefixItems")) {
      if (items.rest == keyword("items")) items.leading = {};
    }
    const Json* unique = keyword("uniqueItems");
    for (size_t i = 0; i < array.size(); ++i) {
      const Json* part = i < items.leading.size() ? &items.leading[i] : items.rest;
      if (part != nullptr) check_child(*part, std::to_string(i), array[i], verdict);
      for (size_t j = 0; unique != nullptr && *unique == true && j < i; ++j) {
        verdict.expect(!same_value(array[j], array[i]),
                       "items {} and {} are equal, against \"uniqueItems\"", j, i);
      }
    }
    if (const Json* wanted = keyword("contains")) {
      size_t count = 0;
      for (const Json& item : array) {
        if (!check(*wanted, item).ok()) continue;
        ++count;
        verdict.evaluated.insert(&item);
      }
      verdict.expect(count > 0 || keyword("minContains") != nullptr, "no item fits \"contains\"");
      check_count(count, "minContains", "maxContains", verdict);
    }
  }

  void check_object(const Json& object, Verdict& verdict) {
    check_count(object.size(), "minProperties", "maxProperties", verdict);
    for (const std::string& name : required_names(schema())) {
      verdict.expect(object.contains(name), "it lacks the required {:?}", name);
    }
    for (const auto& [name, member] : object.get_ref<const Json::object_t&>()) {
      if (const Json* names = keyword("propertyNames")) {
        const Verdict inner = check(*names, name);
        verdict.expect(inner.ok(), "the name {:?} fails \"propertyNames\": {}", name, inner.cause);
      }
      const auto applies = [&, &text = name](const std::string& pattern) {
        return matches(pattern, text);
      };
      for (const Json* part : member_schemas(schema(), name, applies))
        check_child(*part, name, member, verdict);
    }
    for (const char* key : kDependencyKeywords) {
      if (const Json* dependencies = keyword(key))
        check_dependencies(*dependencies, object, verdict);
    }
  }

  void check_dependencies(const Json& dependencies, const Json& object, Verdict& verdict) {
    for (const auto& [name, needs] : dependencies.get_ref<const Json::object_t&>()) {
      if (!object.contains(name)) continue;
      if (!needs.is_array()) {
        verdict.include(check(needs, object));
        continue;
      }
      for (const std::string other : needs) {
        verdict.expect(object.contains(other), "it has {:?}, and so needs {:?}", name, other);
      }
    }
  }

  void check_combinations(const Json& value, Verdict& verdict) {
    for (const char* key : kReferenceKeywords) {
      if (const Json* reference = keyword(key))
        verdict.include(check(document_.target_of(*reference, scope_), value));
    }
    if (const Json* parts = keyword("allOf")) {
      for (const Json& part : *parts) verdict.include(check(part, value));
    }
    for (const std::string_view key : {"anyOf", "oneOf"}) {
      if (keyword(key) != nullptr) check_choices(key, value, verdict);
    }
    if (const Json* part = keyword("not")) {
      verdict.expect(!check(*part, value).ok(), "it fits the schema under \"not\"");
    }
    if (const Json* condition = keyword("if")) {
      Verdict test = check(*condition, value);
      const Json* branch = keyword(test.ok() ? "then" : "else");
      if (test.ok()) verdict.include(std::move(test));
      if (branch != nullptr) verdict.include(check(*branch, value));
    }
  }

  void check_choices(std::string_view key, const Json& value, Verdict& verdict) {
    int fitting = 0;
    Verdict deepest;  // The choice that got furthest is likeliest to be the one that was meant.
    for (const Json& choice : *keyword(key)) {
      Verdict inner = check(choice, value);
      if (inner.ok()) {
        ++fitting;
        verdict.include(std::move(inner));
      } else if (deepest.ok() || inner.path.size() > deepest.path.size()) {
        deepest = std::move(inner);
      }
    }
    if (fitting == 0 && !deepest.path.empty()) verdict.include(deepest);
    verdict.expect(fitting > 0, "it fits no choice of {:?}; in the first, {}", key, deepest.cause);
    verdict.expect(fitting == 1 || key == "anyOf", "it fits {} choices of \"oneOf\"", fitting);
  }

  void check_unevaluated(const Json& value, Verdict& verdict) {
    const Json* part = keyword(value.is_array() ? "unevaluatedItems" : "unevaluatedProperties");
    if (part == nullptr) return;
    for (const auto& entry : value.items()) {
      if (!verdict.evaluated.contains(&entry.value()))
        check_child(*part, entry.key(), entry.value(), verdict);
    }
  }

  const SchemaDocument& document_;
  Reading reading_;
  std::vector<const Json*> scope_;  // The schemas being applied, from the outermost.
  int depth_ = 0;
  size_t steps_ = 0;
};

}  // namespace

std::optional<std::string> find_fault(const SchemaDocument& document, const Json& schema,
                                      const Json& value, Reading reading) {
  const Verdict verdict = Validator(document, reading).check(schema, value);
  if (verdict.ok()) return std::nullopt;
  return fmt::format("at {}: {}", verdict.path.empty() ? "the top level" : verdict.path,
                     verdict.cause);
}

bool is_valid(const SchemaDocument& document, const Json& schema, const Json& value) {
  return Validator(document, Reading::Letter).check(schema, value).ok() &&
         Validator(document, Reading::Intent).check(schema, value).ok();
}

}  // namespace gannet::grammar
