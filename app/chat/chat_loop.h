#pragma once

#include <optional>
#include <span>
#include <string>

#include "app/chat/chat_files.h"
#include "app/chat/chat_setup.h"
#include "app/chat/message_reader.h"
#include "app/chat/speaker.h"

namespace gannet::app {

struct ChatOptions {
  ReplyOptions reply;
  Invocation invocation;
  std::optional<std::string> resume;  // A saved chat; empty for the latest.
  bool asks_for_turns = false;
  bool single_turn = false;
  bool plain_input = false;
  bool keep_history = true;

  bool keeps_state() const { return keep_history && is_interactive(); }
};

// The chat: it takes messages and slash commands until the user quits.
class ChatLoop {
 public:
  // `options` must outlive it. The choices of `setup` count, and not those of `start`.
  ChatLoop(const ChatOptions& options, ChatSetup setup, SavedChat start, ChatFiles files);

  ExitCode run(const std::string& first_message);

 private:
  struct Command {
    std::string_view name;
    std::string_view argument;  // As /help shows it. One in brackets is optional.
    std::string_view help;
    void (ChatLoop::*run)(const std::string& argument);
  };
  static std::span<const Command> commands();

  void show_model() const;
  void show_banner() const;
  void run_command(const std::string& line);
  std::vector<std::string> complete(const std::string& start) const;
  void send(const std::string& text);
  void reply(const ReplyMaker& produce);
  void keep_unanswered(const std::string& message);
  void change(const std::string& name, const std::string& value);
  void adopt(ChatSetup setup, Transcript transcript, bool loads_again);
  void load_again(const ChatSetup::Resolved& wanted, bool has_tools);
  void save_prompt_cache();
  void replace_lost_device();
  void keep_chat();
  SavedChat saved_form() const;

  // The commands, in chat_commands.cpp.
  void help(const std::string&);
  void quit(const std::string&);
  void regenerate(const std::string&);
  void carry_on(const std::string&);
  void give_result(const std::string& text);
  void undo(const std::string&);
  void clear(const std::string&);
  void read(const std::string& path);
  void glob(const std::string& pattern);
  void edit(const std::string& text);
  void system(const std::string& text);
  void set(const std::string& name_and_value);
  void think(const std::string& mode);
  void model(const std::string& name);
  void history(const std::string& count);
  void copy(const std::string& part);
  void stats(const std::string&);
  void save(const std::string& path);
  void load(const std::string& path);

  const ChatOptions& options_;
  ChatSetup setup_;
  std::unique_ptr<Speaker> speaker_;
  Conversation conversation_;
  InterruptScope interrupt_;
  ChatFiles files_;
  std::string source_;  // See SavedChat.
  MessageReader reader_;
  std::string attachments_;  // Files that go with the next message.
  Reply last_reply_;
  bool quitting_ = false;
  bool incomplete_ = false;  // Some reply was.
  bool took_back_ = false;   // Some turn was undone.
};

}  // namespace gannet::app
