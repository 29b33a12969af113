#include "engine/text/grammar/shape_finder.h"

#include <deque>

#include "engine/text/grammar/validator.h"
#include "engine/text/nesting.h"
#include "kernels/base/error.h"

namespace gannet::grammar {
namespace {

constexpr size_t kMaxShapes = 128;  // Choices multiply only up to here.
constexpr size_t kMaxWays = 8;      // To fail one schema.
constexpr int kMaxLookDown = 12;    // Levels of members that are tried, to see if a shape can be.
constexpr int kMaxNesting = 500;
// Shapes made for a whole document. After the first number, the search cuts corners.
constexpr size_t kThoroughSteps = 100'000, kMaxSteps = 1'000'000;

void append(Shapes& to, Shapes more) { std::ranges::move(more, std::back_inserter(to)); }

}  // namespace

// Finds the shapes of one goal: first those that match what is wanted, then the ways in which each
// of them can fail what is not.
class ShapeFinder::Search {
 public:
  explicit Search(ShapeFinder& finder) : finder_(finder), document_(finder.document_) {}

  Shapes run(const Goal& goal) {
    Shapes shapes = matching(goal);
    std::ranges::for_each(shapes, take_hints);
    std::deque<Shape> pending;
    Types literal_types = 0;  // Null and the booleans are few enough to be constants.
    for (Shape& shape : possible_ones(std::move(shapes))) {
      if (!shape.values) {
        literal_types |= shape.types & (kNull | kBoolean);
        shape.types &= ~(kNull | kBoolean);
      }
      if (shape.types != 0) pending.push_back(std::move(shape));
    }
    static const Json kTrue = true, kFalse = false, kNothing = nullptr;
    pending.push_back({.types = literal_types, .values = std::vector{&kTrue, &kFalse, &kNothing}});

    Shapes done;
    while (!pending.empty()) {
      Shape shape = std::move(pending.front());
      pending.pop_front();
      if (shape.values) keep_values_that_meet(goal, shape);
      if (shape.values || shape.unwanted.empty() || !is_thorough()) {
        if (!shape.values || !shape.values->empty()) done.push_back(std::move(shape));
        continue;
      }
      const Json& unwanted = *shape.unwanted.back();
      shape.unwanted.pop_back();
      most_ways_ = pending.size() + done.size() < kMaxShapes / 4 ? kMaxWays : 1;
      Shapes ways = exclude(shape, unwanted);
      pending.insert(pending.begin(), std::move_iterator(ways.begin()),
                     std::move_iterator(ways.end()));
    }
    return done;
  }

  Shapes matching(const Goal& goal) {
    Shapes shapes = {Shape{.unwanted = goal.unwanted}};
    for (const Json* schema : goal.wanted) shapes = require(std::move(shapes), *schema);
    return shapes;
  }

 private:
  bool is_thorough() const { return finder_.steps_ < kThoroughSteps; }

  void spend(size_t steps) {
    finder_.steps_ += steps;
    if (finder_.steps_ > kMaxSteps) fail("it is too large once its parts are combined");
  }

  void keep_values_that_meet(const Goal& goal, Shape& shape) const {
    std::erase_if(*shape.values, [&](const Json* value) {
      const auto fits = [&](const Json* schema) { return is_valid(document_, *schema, *value); };
      return (type_of(*value) & shape.types) == 0 || !std::ranges::all_of(goal.wanted, fits) ||
             std::ranges::any_of(goal.unwanted, fits);
    });
  }

  // Takes away the types that cannot be, and says if any is left.
  bool prune(Shape& shape) {
    if (shape.values) {
      return std::ranges::any_of(*shape.values,
                                 [&](const Json* v) { return type_of(*v) & shape.types; });
    }
    const auto has_member = [&](const std::string& name) {
      return !shape.absent.contains(name) && finder_.is_possible(finder_.member_goal(shape, name));
    };
    const auto keep_if = [&](Types types, auto can_be) {
      if ((shape.types & types) != 0 && !can_be()) shape.types &= ~types;
    };
    keep_if(kNumber, [&] { return grammar::is_possible(shape.number, shape.types & kNumber); });
    keep_if(kString, [&] { return finder_.strings_.is_possible(shape.string); });
    keep_if(kArray, [&] {
      return !shape.items.empty() &&
             (shape.items.least == 0 ||
              (finder_.is_possible(shape.item_goal(0)) &&
               finder_.is_possible(shape.item_goal(shape.items.least - 1))));
    });
    keep_if(kObject, [&] {
      return !(shape.members & Counts{int(shape.required.size())}).empty() &&
             std::ranges::all_of(shape.required, has_member);
    });
    return shape.types != 0;
  }

  Shapes possible_ones(Shapes shapes) {
    Shapes kept;
    for (Shape& shape : shapes) {
      if (prune(shape)) kept.push_back(std::move(shape));
    }
    return kept;
  }

  // A schema that applies itself to the same value again leads nowhere.
  Shapes within(const Json& schema, auto find) {
    if (has(applying_, &schema)) return {};
    const Nesting nesting(finder_.nesting_, kMaxNesting);
    applying_.push_back(&schema);
    Shapes shapes = find();
    applying_.pop_back();
    return shapes;
  }

  Shapes require(Shapes shapes, const Json& schema) {
    if (schema.is_boolean() || shapes.empty()) return schema == true ? shapes : Shapes();
    spend(shapes.size());
    return within(schema, [&] {
      Shapes done, fresh;
      for (Shape& shape : shapes)
        (has(shape.parts, &schema) ? done : fresh).push_back(std::move(shape));
      if (!document_.is_only_a_reference(schema)) {
        append(done, require_keywords(std::move(fresh), schema));
        return done;
      }
      // The keywords beside the reference need not be obeyed, but their author will want that.
      Shapes both = require_keywords(fresh, schema);
      if (schema.size() > 1) both = possible_ones(std::move(both));
      append(done, both.empty() && schema.size() > 1
                       ? require(fresh, document_.target_of(schema["$ref"]))
                       : std::move(both));
      return done;
    });
  }

  Shapes require_keywords(Shapes shapes, const Json& schema) {
    for (Shape& shape : shapes) narrow(shape, schema);
    for (const char* key : kReferenceKeywords) {
      if (const Json* reference = find_key(schema, key))
        shapes = require(std::move(shapes), document_.target_of(*reference));
    }
    if (const Json* parts = find_key(schema, "allOf")) {
      for (const Json& part : *parts) shapes = require(std::move(shapes), part);
    }
    for (const std::string_view key : {"anyOf", "oneOf"}) {
      const Json* choices = find_key(schema, key);
      if (choices != nullptr)
        shapes = require_a_choice(std::move(shapes), *choices, key == "oneOf");
    }
    if (schema.contains("if")) shapes = require_a_branch(std::move(shapes), schema);
    for (const char* key : kDependencyKeywords) {
      for (const auto& [name, needs] : entries(schema, key))
        shapes = require_dependency(std::move(shapes), name, needs);
    }
    return shapes;
  }

  bool may_branch(const Shapes& shapes, size_t ways) const {
    return shapes.size() == 1 || (shapes.size() * ways <= kMaxShapes && is_thorough());
  }

  Shapes require_a_choice(Shapes shapes, const Json& choices, bool only_one) {
    if (!may_branch(shapes, choices.size())) return shapes;
    Shapes result;
    for (const Json& choice : choices) {
      for (Shape& shape : possible_ones(require(shapes, choice))) {
        for (const Json& other : choices) {
          if (only_one && &other != &choice) shape.unwanted.push_back(&other);
        }
        result.push_back(std::move(shape));
      }
    }
    return result;
  }

  Shapes require_a_branch(Shapes shapes, const Json& schema) {
    if (!may_branch(shapes, 2)) return shapes;
    Shapes result = require(shapes, schema["if"]);
    if (schema.contains("then")) result = require(std::move(result), schema["then"]);
    for (Shape& shape : shapes) shape.unwanted.push_back(&schema["if"]);
    append(result, schema.contains("else") ? require(std::move(shapes), schema["else"]) : shapes);
    return possible_ones(std::move(result));
  }

  Shapes require_dependency(Shapes shapes, const std::string& name, const Json& needs) {
    if (!may_branch(shapes, 2)) return shapes;
    Shapes present = shapes;
    for (Shape& shape : shapes) shape.absent.insert(name);
    for (Shape& shape : present) {
      shape.types &= kObject;
      add_once(shape.required, name);
      for (size_t i = 0; needs.is_array() && i < needs.size(); ++i)
        add_once(shape.required, needs[i].get<std::string>());
    }
    append(shapes, needs.is_array() ? present : require(present, needs));
    return possible_ones(std::move(shapes));
  }

  // Some narrower shapes, whose values all fail `schema`.
  Shapes exclude(const Shape& shape, const Json& schema) {
    if (shape.values || possible_ones(Search(finder_).require({shape}, schema)).empty())
      return {shape};
    if (schema == true || has(shape.parts, &schema)) return {};
    return within(schema, [&] {
      if (document_.is_only_a_reference(schema))
        return exclude(shape, document_.target_of(schema["$ref"]));
      Shapes ways;
      const Offer offer = [&](Types types, const std::function<void(Shape&)>& change) {
        if ((shape.types & types) == 0 || ways.size() >= most_ways_) return;
        spend(1);
        Shape way = shape;
        way.types &= types;
        change(way);
        if (prune(way)) ways.push_back(std::move(way));
      };
      offer_failures(shape, schema, offer);
      if (ways.size() < most_ways_) append(ways, exclude_by_logic(shape, schema));
      if (ways.empty()) offer_last_resorts(schema, offer);
      ways.resize(std::min(ways.size(), most_ways_));
      return ways;
    });
  }

  Shapes exclude_by_logic(const Shape& shape, const Json& schema) {
    Shapes ways;
    if (const Json* reference = find_key(schema, "$ref"))
      ways = exclude(shape, document_.target_of(*reference));
    if (const Json* parts = find_key(schema, "allOf")) {
      for (const Json& part : *parts) append(ways, exclude(shape, part));
    }
    for (const char* key : {"anyOf", "oneOf"}) {
      if (!schema.contains(key)) continue;
      Shapes failing_all = {shape};
      for (const Json& choice : schema[key]) {
        Shapes next;
        for (const Shape& way : failing_all) {
          if (next.size() < most_ways_) append(next, exclude(way, choice));
        }
        failing_all = std::move(next);
      }
      append(ways, std::move(failing_all));
    }
    if (const Json* inner = find_key(schema, "not"))
      append(ways, possible_ones(require({shape}, *inner)));
    return ways;
  }

  ShapeFinder& finder_;
  const SchemaDocument& document_;
  Schemas applying_;
  size_t most_ways_ = kMaxWays;
};

const Shapes& ShapeFinder::shapes_of(const Goal& goal) {
  std::optional<Shapes>& shapes = shapes_[goal];
  if (!shapes) {
    ++depth_;
    shapes = Search(*this).run(goal);
    --depth_;
  }
  return *shapes;
}

// A goal that is being worked on, or is far down, gets the benefit of the doubt.
bool ShapeFinder::is_possible(const Goal& goal) {
  if (const auto known = shapes_.find(goal); known != shapes_.end()) {
    const std::optional<Shapes>& shapes = known->second;
    return !shapes || !shapes->empty();
  }
  return depth_ > kMaxLookDown || !shapes_of(goal).empty();
}

Goal ShapeFinder::member_goal(const Shape& shape, const std::string& name) const {
  return shape.member_goal(
      name, [&](const std::string& pattern) { return document_.matcher(pattern).finds_in(name); });
}

std::string ShapeFinder::why_impossible(const Goal& goal, int depth) {
  const std::string path = document_.path_of(*goal.wanted.front());
  const Shapes shapes = Search(*this).matching(goal);
  if (shapes.size() == 1 && depth < kMaxLookDown) {
    const Shape& shape = shapes.front();
    for (const std::string& name : shape.required) {
      const Goal member = member_goal(shape, name);
      if (is_possible(member)) continue;
      if (*member.wanted.front() != false) return why_impossible(member, depth + 1);
      return fmt::format("at {}: no value fits, as {:?} is both required and forbidden", path,
                         name);
    }
    if (shape.items.least > 0 && !is_possible(shape.item_goal(0)))
      return why_impossible(shape.item_goal(0), depth + 1);
  }
  return fmt::format("at {}: no value fits", path);
}

}  // namespace gannet::grammar
