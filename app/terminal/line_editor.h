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

// Line editing and history, in which a paste is one message. stdin and stdout must be terminals.
class LineEditor {
 public:
  // Gives each whole line that the text before the cursor could become.
  using Completer = std::function<std::vector<std::string>(const std::string& start)>;

  // `interrupt` is raised by Ctrl+C.
  LineEditor(Completer completer, std::atomic<bool>& interrupt);
  ~LineEditor();

  InputLine read(std::string prompt);
  void remember(const std::string& text);  // For Up and Ctrl+R to recall.
  void lend_terminal(const std::function<void()>& borrower);

 private:
  class Implementation;
  std::unique_ptr<Implementation> self_;
};

}  // namespace gannet::app
