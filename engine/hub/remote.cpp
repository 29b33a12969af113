#include "engine/hub/remote.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>

#include "engine/gguf/atomic_file.h"
#include "engine/gguf/mapped_file.h"

namespace gannet::hub {
namespace {

namespace fs = std::filesystem;
using convert::Node;

constexpr size_t sha1_digits = 40;
constexpr size_t sha256_digits = 64;
constexpr size_t longest_reply = 64 << 20;
constexpr int most_pages = 100;  // Of 1,000 files each.

bool is_hash(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool stays_inside(const fs::path& path) {
  return path.is_relative() && path.native().find('\0') == std::string::npos &&
         std::ranges::none_of(path, [](const fs::path& part) { return part == ".."; });
}

bool has_content(const fs::path& path, const Blob& blob, const std::function<void()>& tick) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const bool is_git = blob.id.size() == sha1_digits;
  EVP_DigestInit(hash.get(), is_git ? EVP_sha1() : EVP_sha256());
  if (is_git) {
    const std::string header = fmt::format("blob {}", blob.size);
    EVP_DigestUpdate(hash.get(), header.c_str(), header.size() + 1);
  }
  const MappedFile file(path);
  for (auto rest = file.bytes(); !rest.empty(); tick()) {
    const auto piece = rest.first(std::min<size_t>(rest.size(), 16 << 20));
    EVP_DigestUpdate(hash.get(), piece.data(), piece.size());
    file.release(piece);
    rest = rest.subspan(piece.size());
  }
  unsigned char digest[EVP_MAX_MD_SIZE];
  unsigned length = 0;
  EVP_DigestFinal(hash.get(), digest, &length);
  return fmt::format("{:02x}", fmt::join(digest, digest + length, "")) == blob.id;
}

}  // namespace

Remote::Remote(const Settings& settings, std::string repository, ProgressCallback progress)
    : client_(settings), repository_(std::move(repository)), progress_(std::move(progress)) {
  std::string url = client_.url(fmt::format("api/models/{}/revision/main", repository_));
  const Node commit = get_page(url)["sha"];
  commit_ = commit.string();
  if (!is_hash(commit_, sha1_digits)) commit.refuse("is not a commit");

  url = client_.url(fmt::format("api/models/{}/tree/{}", repository_, commit_)) + "?recursive=true";
  for (int page = 0; !url.empty(); ++page) {
    if (page == most_pages) fail("{}: the list of its files does not end", repository_);
    for (const Node& entry : get_page(url).elements()) {
      if (!entry["type"].is("file")) continue;
      const Node path = entry["path"];
      if (!stays_inside(path.string())) path.refuse("leads out of the repository");
      const Node content = entry["lfs"].otherwise(entry);
      files_[path.string()] = {content["oid"].string(), content["size"].natural()};
    }
  }
  report({"Finding", repository_, 1, 1});
}

// Moves `url` on to the next page, or empties it.
Node Remote::get_page(std::string& url) {
  std::string body;
  const auto append = [&](std::string_view bytes) {
    if (body.size() > longest_reply) fail("{}: the hub's reply is too long", repository_);
    body += bytes;
  };
  const auto tick = [&] { report({"Finding", repository_, 0, 1}); };
  url = client_.get(url, repository_, {[] { return 0; }, append, [&] { body.clear(); }, tick});
  return Node::parse(body, repository_ + ": the hub's reply");
}

void Remote::report(const Progress& progress) const {
  if (progress_ && progress.total > 0) progress_(progress);
}

std::vector<std::string> Remote::paths() const {
  std::vector<std::string> result;
  result.reserve(files_.size());
  for (const auto& [path, blob] : files_) result.push_back(path);
  return result;
}

const Blob& Remote::blob(const std::string& path) const {
  const Blob& blob = files_.at(path);
  if (blob.id.starts_with('*')) {  // The hub masks the hashes of files that it will not serve.
    fail("{}: the model is gated; accept its terms on its page, and set HF_TOKEN", repository_);
  }
  if (!is_hash(blob.id, sha1_digits) && !is_hash(blob.id, sha256_digits)) {
    fail("{}: {}: the hub gives no hash for it", repository_, path);
  }
  return blob;
}

void Remote::download(const std::string& path, const fs::path& to) {
  const Blob& wanted = blob(path);
  const std::string subject = fmt::format("{}: {}", repository_, path);
  const std::string url = client_.url(fmt::format("{}/resolve/{}/{}", repository_, commit_, path));
  const auto report_done = [&](uint64_t done) { report({"Downloading", path, done, wanted.size}); };
  AtomicFile file(to, AtomicFile::Resumable{[&] {
                    report({"Waiting for", path, 0, wanted.size});
                  }});
  // Another process may have fetched it while this one waited for the draft.
  if (fs::exists(to) && fs::file_size(to) == wanted.size) return report_done(wanted.size);

  const auto tick = [&] { report_done(std::min(file.size(), wanted.size - 1)); };
  const auto append = [&](std::string_view bytes) {
    if (file.size() + bytes.size() > wanted.size) {
      file.clear();
      fail("{}: the server sent more than the file's {} bytes", subject, wanted.size);
    }
    file.write(bytes);
  };
  const Sink sink{[&] { return file.size(); }, append, [&] { file.clear(); }, tick};
  while (true) {
    const bool resumed = file.size() > 0;
    if (file.size() < wanted.size) client_.get(url, subject, sink);
    if (file.size() < wanted.size) {
      fail("{}: the download stopped at {} of {} bytes", subject, file.size(), wanted.size);
    }
    if (has_content(file.draft_path(), wanted, tick)) break;
    file.clear();
    if (!resumed) fail("{}: the download does not have the right hash, and was discarded", subject);
  }
  file.commit();
  report_done(wanted.size);
}

}  // namespace gannet::hub
