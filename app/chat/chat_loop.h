#pragma once

#include <optional>
#include <span>
#include <string>

#include "app/chat/message_reader.h"
#include "app/chat/speaker.h"
#include "engine/chat/saved_chat.h"

namespace gannet::app {

struct ChatOptions {
  ReplyOptions reply;
  std::optional<std::string> resume;  // A saved chat; empty for the last one.
  bool single_turn = false;
  bool plain_input = false;
  bool keep_history = true;
};

// The chat: it takes messages and slash commands until the user quits.
class ChatLoop {
 public:
  // `options` must outlive it.
  ChatLoop(const ChatOptions& options, Transcript transcript);

  ExitCode run(const std::string& first_message);

 private:
  struct Command {
    std::string_view name;
    std::string_view argument;  // As /help shows it. One in brackets is optional.
    std::string_view help;
    void (ChatLoop::*run)(const std::string& argument);
  };
  static std::span<const Command> commands();

  void show_banner() const;
  void run_command(const std::string& line);
  std::vector<std::string> complete(const std::string& start) const;
  void send(const std::string& text);
  void reply(const ReplyMaker& produce);
  void replace_lost_device();
  void keep_last_chat() const;
  SavedChat saved_form() const;

  // The commands, in chat_commands.cpp.
  void help(const std::string&);
  void quit(const std::string&);
  void regenerate(const std::string&);
  void undo(const std::string&);
  void clear(const std::string&);
  void read(const std::string& path);
  void glob(const std::string& pattern);
  void edit(const std::string& text);
  void system(const std::string& text);
  void set(const std::string& name_and_value);
  void think(const std::string& mode);
  void stats(const std::string&);
  void save(const std::string& path);
  void load(const std::string& path);

  const ChatOptions& options_;
  SamplingOptions sampling_;
  Speaker speaker_;
  Conversation conversation_;
  InterruptScope interrupt_;
  std::filesystem::path state_folder_;  // Empty if nothing is kept.
  MessageReader reader_;
  std::string attachments_;  // Files that go with the next message.
  Reply last_reply_;
  bool quitting_ = false;
};

inline constexpr const char* last_chat_name = "last-chat.json";

// Reads a saved chat, and checks its settings.
SavedChat read_saved_chat(const std::string& path);

}  // namespace gannet::app
