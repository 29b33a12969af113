#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "engine/text/grammar/keywords.h"
#include "engine/text/grammar/matcher.h"

namespace gannet::grammar {

// A JSON schema, with its references resolved. Its parts are known by their addresses.
class SchemaDocument {
 public:
  // Throws, with the path, if a part that the root reaches is malformed or points outside.
  explicit SchemaDocument(std::string_view text);
  SchemaDocument(const SchemaDocument&) = delete;

  const Json& root() const { return root_; }
  std::string path_of(const Json& part) const;  // As in #/properties/age.
  int draft_of(const Json& schema) const {
    return places_.at(&schema).draft;
  }  // 3 to 7, 2019, 2020.
  // Up to draft 7, the keywords beside a `$ref` do not count.
  bool is_only_a_reference(const Json& schema) const;

  // What the value of one of kReferenceKeywords points at. A dynamic reference also depends on
  // `scope`, the schemas that led to it, from the root down.
  const Json& target_of(const Json& reference, std::span<const Json* const> scope = {}) const;

  const Matcher& matcher(const std::string& pattern,
                         Matcher::Dialect dialect = Matcher::Dialect::EcmaScript) const;

 private:
  struct Place {
    const Json* parent = nullptr;
    const std::string* base = nullptr;  // The URI that references here are relative to.
    int draft = 2020;
  };
  enum class Role { Schema, SchemasByName, Data };

  void index(const Json& part, Place place, Role role);
  void read_names(const Json& schema, Place& place);
  const Json& resolve(const Json& reference) const;
  std::vector<const Json*> check_keyword(const Json& schema, const std::string& key,
                                         const Json& value);

  Json root_;
  std::unordered_map<const Json*, Place> places_;
  std::map<std::string, const Json*> named_;  // By URI, which for an anchor ends in #name.
  std::unordered_map<const Json*, const Json*> targets_;  // By reference.
  mutable std::map<std::pair<std::string, Matcher::Dialect>, Matcher> matchers_;
};

}  // namespace gannet::grammar
