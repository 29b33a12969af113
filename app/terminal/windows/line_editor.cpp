// The console edits each line itself, and keeps its own history for as long as it is open.
#include "app/terminal/line_editor.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "app/terminal/history_file.h"
#include "app/terminal/output.h"
#include "app/terminal/quotes.h"
#include "kernels/platform/file.h"
#include "kernels/platform/windows/api.h"

namespace gannet::app {
namespace {

// A paste comes as keys that are pressed faster than anyone types.
bool more_keys_wait() {
  std::this_thread::sleep_for(std::chrono::milliseconds(15));
  INPUT_RECORD events[16];
  DWORD count = 0;
  PeekConsoleInputW(GetStdHandle(STD_INPUT_HANDLE), events, std::size(events), &count);
  return std::any_of(events, events + count, [](const INPUT_RECORD& event) {
    return event.EventType == KEY_EVENT && event.Event.KeyEvent.bKeyDown != FALSE &&
           event.Event.KeyEvent.uChar.UnicodeChar != 0;
  });
}

}  // namespace

class LineEditor::Implementation {
 public:
  explicit Implementation(std::atomic<bool>& interrupt) : interrupt_(interrupt) {}

  InputLine read(const std::string& prompt) {
    InputLine message;
    print(prompt);
    while (true) {
      std::string line(1 << 16, 0);
      const std::optional<size_t> count = OpenFile::standard_input().read(line);
      if (!count) return interrupted(message.text);
      line.resize(*count);
      if (line.empty() || line.starts_with('\x04')) return {InputLine::Kind::End};
      std::erase(line, '\r');
      message.text += line;
      if (!message.text.ends_with('\n')) continue;
      if (more_keys_wait()) {
        message.typed_start &= has_open_quotes(message.text);
        continue;
      }
      message.text.pop_back();
      if (!message.typed_start) return message;
      if (!has_open_quotes(message.text)) {
        if (!message.text.ends_with('\\')) return message;
        message.text.pop_back();
      }
      message.text += '\n';
      print(". ");
    }
  }

 private:
  // The read returns before the handler of Ctrl+C has run.
  InputLine interrupted(const std::string& text) {
    for (int i = 0; i < 100 && !interrupt_.exchange(false); ++i) Sleep(10);
    print("\n");
    return {InputLine::Kind::Interrupted, text};
  }

  std::atomic<bool>& interrupt_;
};

// NOLINTBEGIN(performance-unnecessary-value-param): the other systems' editor keeps these.
LineEditor::LineEditor(Completer /*completer*/, std::atomic<bool>& interrupt)
    : self_(std::make_unique<Implementation>(interrupt)) {}

InputLine LineEditor::read(std::string prompt) { return self_->read(prompt); }
// NOLINTEND(performance-unnecessary-value-param)

LineEditor::~LineEditor() = default;

void LineEditor::lend_terminal(const std::function<void()>& borrower) { borrower(); }

// Nothing can be added to the console's history, so none is kept between runs.
void LineEditor::remember(const std::string& /*text*/) {}
std::vector<std::string> read_history() { return {}; }
void add_to_history(const std::string& /*line*/) {}
void erase_from_history(const std::string& /*message*/) {}

}  // namespace gannet::app
