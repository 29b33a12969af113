#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <openssl/sha.h>

#include <deque>

#include "engine/files/hub/hub.h"
#include "tests/engine/files/hub/mock_server.h"
#include "tests/support/files.h"

namespace gannet::hub {

namespace fs = std::filesystem;

inline const std::string weights = "0123456789abcdefghijklmnopqrstuvwxyz";
inline const std::string weights_hash =
    "74e7e5bb9d22d6db26bf76946d40fff3ea9f0346b884fd0694920fccfad15e33";

// As the hub lists a file. Only models are large files.
inline std::string listing_entry(const std::string& path, const std::string& content) {
  const bool is_large = path.ends_with(".gguf") || path.ends_with(".safetensors");
  const std::string hashed =
      is_large ? content : fmt::format("blob {}{}{}", content.size(), '\0', content);
  std::vector<unsigned char> digest(is_large ? SHA256_DIGEST_LENGTH : SHA_DIGEST_LENGTH);
  (is_large ? SHA256 : SHA1)(reinterpret_cast<const unsigned char*>(hashed.data()), hashed.size(),
                             digest.data());
  const std::string facts =
      fmt::format(R"("oid": "{:02x}", "size": {})", fmt::join(digest, ""), content.size());
  return fmt::format(R"({{"type": "file", "path": "{}", {}}})", path,
                     is_large ? R"("oid": "pointer", "lfs": {)" + facts + "}" : facts);
}

inline test::HttpReply ranged(const test::HttpRequest& request, const std::string& content) {
  const std::string range = request.header("Range");
  if (range.empty()) return {200, content};
  const size_t start = std::stoul(range.substr(range.find('=') + 1));
  if (start >= content.size()) return {416};
  const size_t last =
      range.ends_with('-') ? content.size() - 1 : std::stoul(range.substr(range.find('-') + 1));
  return {206, content.substr(start, last + 1 - start),
          fmt::format("Content-Range: bytes {}-{}/{}", start, last, content.size())};
}

// A hub with the one repository me/m.
class Hub : public testing::Test {
 protected:
  using Fault = std::function<void(test::HttpReply&)>;

  Hub() {
    test::set_variable("no_proxy", "*");
    settings = {.endpoint = server.url(),
                .cache = folder.path(),
                .first_retry = std::chrono::milliseconds(1)};
  }

  std::string listing() const {
    std::string text = R"([{"type": "directory", "path": "docs"})";
    for (const auto& [path, content] : files) text += ", " + listing_entry(path, content);
    return text + "]";
  }

  test::HttpReply serve(const test::HttpRequest& request) {
    std::string target = request.target;
    if (fixed.contains(target)) return fixed[target];
    if (target == "/api/models/me/m/revision/main") return {200, R"({"sha": ")" + commit + "\"}"};
    if (target == tree()) return {200, listing()};
    const std::string prefix = "/me/m/resolve/" + commit + "/";
    if (!target.starts_with(prefix)) return {404};
    target.erase(0, prefix.size());
    downloads.push_back(target + request.header("Range"));
    if (!files.contains(target)) return {404};
    test::HttpReply reply = ranged(request, files[target]);
    if (!faults.empty()) {
      faults.front()(reply);
      faults.pop_front();
    }
    return reply;
  }

  void publish_checkpoint() {
    files.clear();
    for (const auto& entry : fs::directory_iterator("tests/engine/files/convert/data/llama3")) {
      files[entry.path().filename().string()] = test::read_file(entry.path());
    }
  }

  // A hard link would keep the content.
  void remove_blobs(const fs::path& path) const {
    for (const auto& entry : fs::recursive_directory_iterator(repository / "snapshots")) {
      std::error_code absent;
      const bool is_lost =
          is_directory(path) ? entry.is_regular_file() : equivalent(entry, path, absent);
      if (test::is_windows && is_lost) fs::remove(entry);
    }
    fs::remove_all(path);
  }

  std::string tree() const { return "/api/models/me/m/tree/" + commit + "?recursive=true"; }
  std::string content(std::string_view model = "me/m") {
    return test::read_file(fetch(settings, model, {}, callbacks));
  }
  std::string refusal(std::string_view model = "me/m", std::string_view file = {}) {
    return test::error_of([&] { fetch(settings, model, file, callbacks); });
  }
  static Fault replace_with(const test::HttpReply& other) {
    return [other](test::HttpReply& reply) { reply = other; };
  }
  static Fault drop_after(size_t bytes) {
    return [bytes](test::HttpReply& reply) { reply.drop_after = bytes; };
  }

  std::string commit = std::string(40, 'c');
  std::map<std::string, std::string> files = {{"m-Q4_K_M.gguf", weights}, {"m-Q8_0.gguf", "eight"}};
  std::map<std::string, test::HttpReply> fixed;  // By target; these come before all else.
  std::deque<Fault> faults;                      // One for each of the next downloads.
  std::vector<std::string> downloads;            // The path, then the range if there was one.
  test::TempFolder folder;
  const fs::path repository = folder / "models--me--m";
  const fs::path blob = repository / "blobs" / weights_hash;
  const fs::path draft = blob.string() + ".incomplete";
  test::MockServer server{[this](const test::HttpRequest& request) { return serve(request); }};
  Settings settings;
  std::vector<std::string> notes;
  Callbacks callbacks{.on_substitute = [this](std::string_view note) { notes.emplace_back(note); }};
};

}  // namespace gannet::hub
