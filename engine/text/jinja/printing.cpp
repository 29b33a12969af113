#include "engine/text/jinja/printing.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <cmath>

#include "engine/text/jinja/strings.h"
#include "engine/text/utf8.h"

namespace gannet::jinja {
namespace {

std::string number_text(const Value& value) {
  if (value.is_integer()) return std::to_string(value.integer());
  const std::string text = fmt::format("{}", value.number());
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

// `escape` gives a character's replacement, or an empty string to keep it.
template <typename Escape>
void write_string(const MarkedText& text, char quote, MarkedText& out, Escape escape) {
  append(out, std::string_view(&quote, 1));
  for (size_t at = 0; at < text.size();) {
    const auto [code, size] = utf8::decode(text.bytes(), at);
    std::string written;
    if (code == quote || code == '\\') {
      written = {'\\', char(code)};
    } else if (code == '\n' || code == '\r' || code == '\t') {
      written = code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t";
    } else if (code != utf8::kInvalid) {
      written = escape(code);
    }
    if (written.empty()) written = text.bytes().substr(at, size);
    append(out, written, text.mark_at(at));
    at += size;
  }
  append(out, std::string_view(&quote, 1));
}

std::string python_escape(int32_t code) {
  const char group = *utf8proc_category_string(code);
  if (code == ' ' || (group != 'C' && group != 'Z')) return "";
  if (code < 0x100) return fmt::format("\\x{:02x}", code);
  return code < 0x10000 ? fmt::format("\\u{:04x}", code) : fmt::format("\\U{:08x}", code);
}

std::string json_escape(int32_t code, bool ascii_only) {
  if (code == '\b' || code == '\f') return code == '\b' ? "\\b" : "\\f";
  if (code >= ' ' && (code < 0x7F || !ascii_only)) return "";
  if (code < 0x10000) return fmt::format("\\u{:04x}", code);
  return fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + (code >> 10), 0xDC00 + (code & 0x3FF));
}

// Python's repr().
void represent(const Value& value, MarkedText& out) {
  if (const auto* text = value.get<MarkedText>()) {
    const auto has = [&](char quote) { return text->bytes().find(quote) != std::string::npos; };
    write_string(*text, has('\'') && !has('"') ? '"' : '\'', out, python_escape);
  } else if (const auto* list = value.get<List>()) {
    const bool tuple = value.flavour() == Flavour::Tuple;
    append(out, tuple ? "(" : "[");
    for (const Value& item : *list) {
      if (&item != list->data()) append(out, ", ");
      represent(item, out);
    }
    append(out, !tuple ? "]" : list->size() == 1 ? ",)" : ")");
  } else if (const auto* dict = value.get<Dict>()) {
    append(out, "{");
    for (const auto& entry : *dict) {
      if (&entry != dict->data()) append(out, ", ");
      represent(entry.first, out);
      append(out, ": ");
      represent(entry.second, out);
    }
    append(out, "}");
  } else if (value.is<bool>()) {
    append(out, value.truthy() ? "True" : "False");
  } else if (value.is_number()) {
    append(out, number_text(value));
  } else if (!value.is_given()) {
    append(out, value.is<None>() ? "None" : "Undefined");
  } else {
    value.expected("something that can be printed");
  }
}

class JsonWriter {
 public:
  JsonWriter(const JsonStyle& style, MarkedText& out) : style_(style), out_(out) {}

  void write(const Value& value) {
    if (const auto* text = value.get<MarkedText>()) {
      write_string(*text, '"', out_,
                   [&](int32_t code) { return json_escape(code, style_.ascii_only); });
    } else if (const auto* list = value.get<List>()) {
      write_all(*list, "[", "]");
    } else if (const auto* dict = value.get<Dict>()) {
      Dict entries = *dict;
      if (style_.sorts_keys) {
        std::stable_sort(entries.begin(), entries.end(), [](const auto& a, const auto& b) {
          return std::is_lt(compare(a.first, b.first));
        });
      }
      write_all(entries, "{", "}");
    } else if (value.is<None>() || value.is<bool>()) {
      append(out_, value.is<None>() ? "null" : value.truthy() ? "true" : "false");
    } else if (!value.is_number()) {
      value.expected("something that JSON can hold");
    } else if (const double number = value.number(); !std::isfinite(number)) {
      append(out_, std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity");
    } else {
      append(out_, number_text(value));
    }
  }

 private:
  void write(const Dict::value_type& entry) {
    write(entry.first.is<MarkedText>() ? entry.first : Value(to_json(entry.first, style_)));
    append(out_, style_.colon);
    write(entry.second);
  }

  template <typename T>
  void write_all(const std::vector<T>& items, std::string_view open, std::string_view close) {
    append(out_, open);
    ++depth_;
    for (const T& item : items) {
      if (&item != items.data()) append(out_, style_.comma);
      break_line();
      write(item);
    }
    --depth_;
    if (!items.empty()) break_line();
    append(out_, close);
  }

  void break_line() {
    if (!style_.indent) return;
    append(out_, "\n");
    for (int i = 0; i < depth_; ++i) append(out_, *style_.indent);
  }

  const JsonStyle& style_;
  MarkedText& out_;
  int depth_ = 0;
};

}  // namespace

void print(const Value& value, MarkedText& out) {
  if (const auto* text = value.get<MarkedText>()) {
    append(out, *text);
  } else if (!value.is<Undefined>()) {
    represent(value, out);
  }
}

MarkedText to_text(const Value& value) {
  MarkedText text;
  print(value, text);
  return text;
}

MarkedText to_json(const Value& value, const JsonStyle& style) {
  MarkedText text;
  JsonWriter(style, text).write(value);
  return text;
}

}  // namespace gannet::jinja
