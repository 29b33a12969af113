#include <algorithm>
#include <set>

#include "app/cli/command_line.h"
#include "app/commands/commands.h"
#include "app/terminal/output.h"
#include "app/version.h"

namespace gannet::app {
namespace {

constexpr std::string_view closing_sections = R"(.SH EXIT STATUS
.TP
0
Success, also if the reader of stdout has gone.
.TP
1
A file, the model, the device or the network failed, or the input was refused.
.TP
2
The command line is wrong.
.TP
3
\fBcheck\fR found a wrong result, or \fBinspect\fR found that two files differ.
.TP
4
A constrained answer was cut short or does not fit its schema, or a reply ended in its reasoning.
.TP
130
Interrupted.
.SH ENVIRONMENT
.TP
HF_TOKEN, HF_HOME, HF_ENDPOINT, HF_HUB_OFFLINE
Access to the Hugging Face hub, and its cache.
.TP
NO_COLOR
Turns styles off.
.TP
VISUAL, EDITOR
The editor for a chat's messages.
.SH FILES
.TP
~/.local/state/gannet/
The typed lines, and a file for each chat. XDG_STATE_HOME moves it.
.TP
~/.config/gannet/config.ini
Defaults for flags, overall and for each model. XDG_CONFIG_HOME moves it.
.TP
~/.editrc
Key bindings: see \fBeditrc\fR(5).
)";

std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char c : text) {
    escaped += c == '\\'   ? "\\e"
               : c == '-'  ? "\\-"
               : c == '\'' ? "\\(aq"
               : c == '`'  ? "\\(ga"
                           : std::string(1, c);
  }
  return escaped;
}

// A flag that an earlier section has explained is only named.
std::string section(const Subcommand& subcommand, std::set<std::string>& explained) {
  std::string text =
      fmt::format(".SS gannet {}\n{}.\n.PP\n.EX\n", subcommand.name, roff(subcommand.summary));
  for (const std::string& example : subcommand.examples) text += roff(example) + "\n";
  text += ".EE\n";
  std::string repeated;
  for (const Flag& flag : subcommand.flags.all()) {
    if (flag.group.empty()) continue;
    const std::string variable = flag.environment.empty() ? "" : " Also " + flag.environment + ".";
    const std::string entry =
        fmt::format(".TP\n\\fB{}\\fR\n{}.{}\n", roff(flag.spelling()), roff(flag.help), variable);
    if (explained.insert(entry).second || flag.names.empty()) {
      text += entry;
    } else {
      repeated += " " + flag.names.front();
    }
  }
  return repeated.empty() ? text : text + ".PP\nAs above:" + roff(repeated) + "\n";
}

ExitCode print_manual() {
  std::string page = fmt::format(
      ".TH GANNET 1 \"\" \"gannet {}\"\n.nh\n.ad l\n.SH NAME\ngannet \\- {}\n.SH SYNOPSIS\n"
      "\\fBgannet\\fR [\\fICOMMAND\\fR] [\\fIOPTIONS\\fR]\n.SH COMMANDS\n",
      version(), program_summary);
  std::set<std::string> explained;
  for (const Subcommand& subcommand : all_subcommands()) page += section(subcommand, explained);
  print(page.append(closing_sections));
  return ExitCode::Success;
}

}  // namespace

Subcommand man_command() {
  return {.name = "man",
          .summary = "Print the manual page's source",
          .examples = {"gannet man | man -l -"},
          .run = print_manual};
}

}  // namespace gannet::app
