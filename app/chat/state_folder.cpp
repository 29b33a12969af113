#include "app/chat/state_folder.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <random>

#include "app/input.h"
#include "app/terminal/output.h"
#include "engine/chat/saved_chat.h"
#include "engine/files/atomic_file.h"
#include "kernels/base/error.h"
#include "kernels/base/hash.h"
#include "kernels/platform/folders.h"
#include "kernels/platform/system.h"

namespace gannet::app {
namespace {

namespace fs = std::filesystem;

fs::path state_folder() {
  if (user_state_folder().empty()) fail("chats have no folder: set HOME or XDG_STATE_HOME");
  return user_state_folder() / "gannet";
}

fs::path chats_folder() { return state_folder() / "chats"; }

fs::path made_private(const fs::path& folder) {
  make_folder(folder);
  std::error_code not_ours;
  fs::permissions(folder, fs::perms::owner_all, not_ours);
  return folder;
}

// It sorts by time, and two programs that ask in one second get different ones.
std::string unique_name() {
  return fmt::format("{:%Y-%m-%d-%H%M%S}-{:08x}", local_time(std::time(nullptr)),
                     std::random_device()());
}

}  // namespace

fs::path history_path() { return made_private(state_folder()) / "history"; }

fs::path new_chat_path() {
  made_private(state_folder());
  return made_private(chats_folder()) / (unique_name() + ".json");
}

bool is_kept_chat(const fs::path& path) {
  std::error_code absent;
  return !user_state_folder().empty() && fs::equivalent(path.parent_path(), chats_folder(), absent);
}

void list_among_kept_chats(const fs::path& path) {
  if (is_kept_chat(path)) return;
  try {
    const fs::path link = new_chat_path().replace_filename(
        fmt::format("elsewhere-{:016x}.json", hash_text(path.string())));
    if (!fs::is_symlink(link)) fs::create_symlink(path, link);
  } catch (const std::runtime_error& error) {
    note(fmt::format("--resume will need this chat's name: {}", error.what()));
  }
}

std::vector<KeptChat> kept_chats() {
  take_over_last_chat();
  std::vector<KeptChat> chats;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(chats_folder(), unreadable)) {
    const auto time = entry.last_write_time(unreadable);  // Of a link's target.
    if (unreadable || entry.path().extension() != ".json") continue;
    const uint64_t hash = hash_text(entry.path().filename().string());
    chats.push_back({fmt::format("{:07x}", hash >> 36), entry.path(), time});
  }
  std::ranges::sort(chats, {}, &KeptChat::written);
  return chats;
}

KeptChat find_kept_chat(const std::string& id) {
  std::vector<KeptChat> chats = kept_chats();
  if (!id.empty()) {
    std::erase_if(chats, [&](const KeptChat& chat) { return chat.id != id; });
    if (chats.empty()) fail("{}: there is no such chat: see `gannet chats`", id);
    if (chats.size() > 1) fail("{} is the id of several files in {}", id, chats_folder().string());
  }
  if (chats.empty()) fail("there is no earlier chat to resume in {}", chats_folder().string());
  return chats.back();
}

void take_over_last_chat() {
  const fs::path old = state_folder() / "last-chat.json";
  std::error_code taken;  // By another gannet, which started at the same time.
  if (!fs::exists(old, taken)) return;
  try {
    parse_saved_chat(read_text(old.string()), old.string());
  } catch (const Error&) {
    return move_aside(old);
  }
  fs::permissions(old, fs::perms::owner_read | fs::perms::owner_write, taken);
  fs::rename(old, new_chat_path(), taken);  // It keeps its time, and so its place among the others.
}

void move_aside(const fs::path& path) {
  const std::string aside = fmt::format("{}.damaged-{}", path.string(), unique_name());
  std::error_code taken;
  fs::rename(path, aside, taken);
  if (!taken) note(fmt::format("{} cannot be read, and was moved to {}.", path.string(), aside));
}

}  // namespace gannet::app
