#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace gannet::app {

struct InputLine {
  enum class Kind {
    Text,
    Editor,       // The user wants to go on with `text` in an editor.
    Interrupted,  // Ctrl+C; `text` is what it threw away.
    End,
  };
  Kind kind = Kind::Text;
  std::string text;
  bool typed_start = true;  // A slash or quotes there mean something only if they were typed.
};

// As in ollama, a message between these may have several lines.
inline constexpr std::string_view triple_quotes = R"(""")";
std::string_view from_opening_quotes(std::string_view text);  // Empty if it has none.
bool has_open_quotes(std::string_view text);

// Line editing and history, from libedit, with bracketed paste. stdin and stdout must be terminals.
// libedit loses its place among wide characters, so its output is discarded and a LineView draws.
class LineEditor {
 public:
  // Gives each whole line that the text before the cursor could become.
  using Completer = std::function<std::vector<std::string>(const std::string& start)>;

  static constexpr int history_size = 10'000;  // In lines.

  // `interrupt` is raised by Ctrl+C.
  LineEditor(Completer completer, std::atomic<bool>& interrupt);
  ~LineEditor();

  InputLine read(std::string prompt);
  void remember(const std::string& text);  // For Up and Ctrl+R to recall.

 private:
  class Implementation;
  std::unique_ptr<Implementation> self_;
};

}  // namespace gannet::app
