// libedit keeps the line and the keys. It loses its place among wide characters, so its output is
// discarded and a LineView draws.
#include "app/terminal/line_editor.h"

#include <histedit.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <clocale>
#include <cwchar>
#include <map>
#include <utility>

#include "app/terminal/history_file.h"
#include "app/terminal/line_view.h"
#include "app/terminal/output.h"
#include "app/terminal/posix/terminal_mode.h"
#include "app/terminal/quotes.h"
#include "engine/text/utf8.h"
#include "kernels/base/error.h"

namespace gannet::app {
namespace {

constexpr std::string_view paste_end = "\x1b[201~";

// A longer paste shows as a label.
constexpr size_t most_bytes_shown = 400;
constexpr int most_lines_shown = 8;

constexpr std::pair<const char*, const char*> key_bindings[] = {
    {"\\e[200~", "gannet-paste"},
    {"^I", "gannet-complete"},
    {"^X^E", "gannet-editor"},
    {"\\e^M", "gannet-newline"},
    {"^W", "ed-delete-prev-word"},
    {"^R", "em-inc-search-prev"},
    {"\\e[1;5D", "ed-prev-word"},
    {"\\e[1;5C", "em-next-word"},
    {"\\e[1;3D", "ed-prev-word"},
    {"\\e[1;3C", "em-next-word"},
    {"\\e[3~", "ed-delete-next-char"},
    {"\\e[1~", "ed-move-to-beg"},
    {"\\e[4~", "ed-move-to-end"},
    {"^L", "gannet-clear"},
    {"\\e[A", "gannet-up"},
    {"\\eOA", "gannet-up"},
    {"\\e[B", "gannet-down"},
    {"\\eOB", "gannet-down"},
    {"^U", "vi-kill-line-prev"},
    {"^M", "gannet-enter"},
    {"^J", "gannet-enter"},
};

// libedit goes by the locale, and all text here is UTF-8. The second name is macOS's.
bool use_utf8() {
  return std::setlocale(LC_CTYPE, "C.UTF-8") != nullptr ||
         std::setlocale(LC_CTYPE, "UTF-8") != nullptr;
}

std::string narrow(std::wstring_view text) {
  std::string bytes;
  for (const wchar_t character : text) bytes += utf8::encode(character);
  return bytes;
}

std::FILE* open_nowhere() {
  std::FILE* nowhere = std::fopen("/dev/null", "we");
  if (nowhere == nullptr) fail("/dev/null: {}", std::generic_category().message(errno));
  return nowhere;
}

}  // namespace

class LineEditor::Implementation {
 public:
  Implementation(Completer completer, std::atomic<bool>& interrupt)
      : completer_(std::move(completer)), interrupt_(interrupt) {
    HistEvent event;
    history(history_.get(), &event, H_SETSIZE, history_size);
    history(history_.get(), &event, H_SETUNIQUE, 1);

    EditLine* editor = editor_.get();
    el_set(editor, EL_SETFP, 2, stderr);  // Until now it could only miss a terminal's description.
    el_set(editor, EL_CLIENTDATA, this);
    el_set(editor, EL_EDITOR, "emacs");
    el_set(editor, EL_HIST, history, history_.get());
    el_set(
        editor, EL_GETCFN, +[](EditLine* from, wchar_t* key) { return self(from).read_key(*key); });
    // Between lines (-x) as within them (-d), the terminal stays as TerminalMode set it.
    el_set(editor, EL_SETTY, "-d", "-icrnl", "-inlcr", nullptr);
    el_set(editor, EL_SETTY, "-x", "-icrnl", "-icanon", "-echo", "-iexten", nullptr);
    define<&Implementation::paste>(L"gannet-paste");
    define<&Implementation::complete>(L"gannet-complete");
    define<&Implementation::ask_for_editor>(L"gannet-editor");
    define<&Implementation::insert_newline>(L"gannet-newline");
    define<&Implementation::clear_screen>(L"gannet-clear");
    define<&Implementation::move_by_rows<-1>>(L"gannet-up");
    define<&Implementation::move_by_rows<1>>(L"gannet-down");
    define<&Implementation::enter>(L"gannet-enter");
    for (const auto& [key, action] : key_bindings) el_set(editor, EL_BIND, key, action, nullptr);
    el_source(editor, nullptr);
  }

  InputLine read(std::string prompt) {
    prompt_ = std::move(prompt);
    line_ = {};
    labels_.clear();
    first_paste_.clear();
    last_paste_.clear();
    TerminalMode::take_suspension();
    view_.draw(prompt_, prompt_.size());

    int count = 0;
    const wchar_t* typed = el_wgets(editor_.get(), &count);
    std::string text = typed != nullptr ? narrow({typed, size_t(count)}) : current_line();
    if (typed != nullptr) text.pop_back();  // The newline that ended it.
    view_.finish(prompt_, text);
    if (typed == nullptr) {
      return {interrupt_.exchange(false) ? InputLine::Kind::Interrupted : InputLine::Kind::End,
              text};
    }
    line_.text = expand_labels(text);
    return line_;
  }

  void remember(const std::string& text) {
    HistEvent event;
    history(history_.get(), &event, H_ENTER, text.c_str());
  }

 private:
  static Implementation& self(EditLine* editor) {
    void* data = nullptr;
    el_get(editor, EL_CLIENTDATA, &data);
    return *static_cast<Implementation*>(data);
  }

  template <unsigned char (Implementation::*action)()>
  void define(const wchar_t* name) {
    el_wset(
        editor_.get(), EL_ADDFN, name, name,
        +[](EditLine* from, wint_t) { return (self(from).*action)(); });
  }

  bool read_byte(char& byte) {
    while (!interrupt_) {
      const ssize_t count = ::read(STDIN_FILENO, &byte, 1);
      if (count >= 0 || errno != EINTR) return count == 1;
      if (!TerminalMode::take_suspension()) continue;
      view_.forget();
      draw();
    }
    return false;
  }

  void draw() { view_.draw(prompt_ + current_line(), prompt_.size() + before_cursor().size()); }

  int read_key(wchar_t& key) {
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
    if (poll(&input, 1, 0) <= 0) draw();  // Not while more keys wait.
    std::mbstate_t state{};
    for (char byte = 0; read_byte(byte);) {
      const size_t result = std::mbrtowc(&key, &byte, 1, &state);
      if (result <= 1) return 1;
      if (result == size_t(-1)) state = {};
    }
    return 0;
  }

  std::string current_line() const {
    const LineInfoW* line = el_wline(editor_.get());
    return narrow({line->buffer, line->lastchar});
  }

  std::string before_cursor() const {
    const LineInfoW* line = el_wline(editor_.get());
    return narrow({line->buffer, line->cursor});
  }

  unsigned char paste() {
    std::string text;
    for (char byte = 0; !text.ends_with(paste_end); text += byte) {
      if (!read_byte(byte)) return CC_EOF;
    }
    // Terminals send a pasted line end as CR.
    text = utf8::with_newlines(text.substr(0, text.size() - paste_end.size()));
    const auto lines = std::ranges::count(text, '\n') + (text.ends_with('\n') ? 0 : 1);
    if (text.size() > most_bytes_shown || lines > most_lines_shown || text != printable(text)) {
      const std::string label =
          fmt::format("[paste {}: {} lines, {} bytes]", labels_.size() + 1, lines, text.size());
      labels_[label] = std::exchange(text, label);
    }
    if (before_cursor().empty()) first_paste_ = text.substr(0, 1);
    last_paste_ = text;
    el_insertstr(editor_.get(), text.c_str());
    return CC_REFRESH;
  }

  std::string expand_labels(std::string_view text) const {
    std::string expanded;
    while (!text.empty()) {
      const auto label = std::ranges::find_if(
          labels_, [&](const auto& entry) { return text.starts_with(entry.first); });
      expanded += label == labels_.end() ? text.substr(0, 1) : label->second;
      text.remove_prefix(label == labels_.end() ? 1 : label->first.size());
    }
    return expanded;
  }

  unsigned char complete() {
    const std::string start = before_cursor();
    const std::vector<std::string> choices = completer_(start);
    if (choices.empty()) return CC_ERROR;
    size_t common = choices[0].size();
    for (const std::string& choice : choices) {
      common = std::min<size_t>(common,
                                std::ranges::mismatch(choices[0], choice).in1 - choices[0].begin());
    }
    while ((choices[0][common] & 0xC0) == 0x80) --common;  // Back to the start of a character.
    if (common > start.size()) {
      el_insertstr(editor_.get(), choices[0].substr(start.size(), common - start.size()).c_str());
      return CC_REFRESH;
    }
    const size_t word = start.find(' ') == std::string::npos ? 0 : start.find_last_of(" /") + 1;
    std::string list;
    for (const std::string& choice : choices) list += choice.substr(word) + "  ";
    view_.finish(prompt_, current_line());
    print(list + "\n");
    return CC_NORM;
  }

  unsigned char ask_for_editor() {
    line_.kind = InputLine::Kind::Editor;
    return end_line();
  }

  void move_to_end() { el_cursor(editor_.get(), int(current_line().size())); }  // It stops there.

  unsigned char end_line() {
    move_to_end();
    el_insertstr(editor_.get(), "\n");
    return CC_NEWLINE;
  }

  // A message goes on in this same line, so that all of it can be edited.
  unsigned char enter() {
    const std::string text = current_line();
    // Several lines with no paste among them came from the history, where each is a message.
    const bool recalled = last_paste_.empty() && text.find('\n') != std::string::npos;
    line_.typed_start = !recalled && (first_paste_.empty() || !text.starts_with(first_paste_));
    if (line_.typed_start && has_open_quotes(text)) return insert_newline();
    const bool typed_end = !recalled && (last_paste_.empty() || !text.ends_with(last_paste_));
    if (!typed_end || !text.ends_with('\\')) return end_line();
    move_to_end();
    el_deletestr(editor_.get(), 1);
    return insert_newline();
  }

  // Past the first or the last row, it acts as Ctrl+P or Ctrl+N, which go through the history.
  template <int rows_down>
  unsigned char move_by_rows() {
    const std::string text = prompt_ + current_line();
    const auto offset =
        offset_in_other_row(text, prompt_.size() + before_cursor().size(), rows_down);
    if (!offset) {
      el_push(editor_.get(), rows_down < 0 ? "\x10" : "\x0e");
      return CC_NORM;
    }
    const LineInfoW* line = el_wline(editor_.get());
    el_cursor(editor_.get(), int(line->buffer - line->cursor));
    for (size_t at = prompt_.size(); at < *offset; at += utf8::decode(text, at).size) {
      el_cursor(editor_.get(), 1);
    }
    return CC_CURSOR;
  }

  unsigned char clear_screen() {
    write_bytes(Stream::Out, "\x1b[H\x1b[2J");
    view_.forget();
    return CC_NORM;
  }

  unsigned char insert_newline() {
    el_insertstr(editor_.get(), "\n");
    last_paste_ = "\n";
    return CC_REFRESH;
  }

  Completer completer_;
  std::atomic<bool>& interrupt_;
  const bool has_utf8_ = use_utf8();
  TerminalMode mode_;
  std::unique_ptr<History, void (*)(History*)> history_{history_init(), history_end};
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> nowhere_{open_nowhere(), std::fclose};
  std::unique_ptr<EditLine, void (*)(EditLine*)> editor_{
      el_init_fd("gannet", stdin, nowhere_.get(), nowhere_.get(), STDIN_FILENO, STDOUT_FILENO,
                 STDERR_FILENO),
      el_end};
  LineView view_;

  // Of the line being read.
  std::string prompt_;
  InputLine line_;
  std::map<std::string, std::string> labels_;  // Each long paste, by what shows in its place.
  std::string first_paste_, last_paste_;
};

LineEditor::LineEditor(Completer completer, std::atomic<bool>& interrupt)
    : self_(std::make_unique<Implementation>(std::move(completer), interrupt)) {}

LineEditor::~LineEditor() = default;

InputLine LineEditor::read(std::string prompt) { return self_->read(std::move(prompt)); }

void LineEditor::remember(const std::string& text) { self_->remember(text); }

void LineEditor::lend_terminal(const std::function<void()>& borrower) {
  TerminalMode::leave();
  borrower();
  TerminalMode::enter();
}

}  // namespace gannet::app
