#include "app/terminal/quotes.h"

namespace gannet::app {

// They count at the start of a message, and after a command.
std::string_view from_opening_quotes(std::string_view text) {
  const size_t at = text.find(triple_quotes);
  const bool opens = at == 0 || (at < text.find('\n') && text.starts_with('/'));
  return opens ? text.substr(at) : "";
}

bool has_open_quotes(std::string_view text) {
  const std::string_view quoted = from_opening_quotes(text);
  return !quoted.empty() && !quoted.substr(triple_quotes.size()).ends_with(triple_quotes);
}

}  // namespace gannet::app
