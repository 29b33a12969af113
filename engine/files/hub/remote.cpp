#include "engine/files/hub/remote.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>

#include "engine/files/gguf/file.h"
#include "kernels/platform/mapped_file.h"

namespace gannet::hub {
namespace {

namespace fs = std::filesystem;

constexpr size_t sha1_digits = 40;
constexpr size_t sha256_digits = 64;
constexpr size_t longest_reply = 64 << 20;
constexpr int most_pages = 100;  // Of 1,000 files each.

// A header's length is not stored. Real ones take 1 to 16 MiB, nearly all for the vocabulary.
constexpr size_t first_header_request = 128 << 10;
constexpr size_t longest_header = 256 << 20;

// Thrown by a sink to end its transfer.
struct Enough {};

bool is_hash(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool stays_inside(const fs::path& path) {
  return !path.has_root_path() && path.native().find('\0') == std::string::npos &&
         std::ranges::none_of(path, [](const fs::path& part) { return part == ".."; });
}

std::string stopped_at(uint64_t done, uint64_t size) {
  return fmt::format("the download stopped at {} of {} bytes", done, size);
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

std::string Remote::name_of(const std::string& path) const {
  return fmt::format("{}: {}", repository_, path);
}

std::string Remote::url_of(const std::string& path) const {
  return client_.url(fmt::format("{}/resolve/{}/{}", repository_, commit_, path));
}

std::string_view Remote::gguf_header(const std::string& path) {
  const uint64_t size = blob(path).size;
  std::string& bytes = headers_[path];
  size_t end = first_header_request;
  // A server that ignores the range goes on sending, so each stretch is judged as it arrives.
  const auto append = [&](std::string_view more) {
    bytes += more.substr(0, size - bytes.size());
    if (bytes.size() < end) return;
    if (bytes.size() == size || gguf::holds_header(bytes)) throw Enough();
    if (end >= longest_header) fail("{}: its header is damaged or too long", name_of(path));
    end = 2 * bytes.size();
  };
  const Sink sink{[&] { return bytes.size(); }, append, [&] { bytes.clear(); },
                  [&] {
                    report({"Checking", path, bytes.size(), size});
                  }};
  try {
    while (bytes.size() < size) {
      const size_t before = bytes.size();
      client_.get(url_of(path), name_of(path), sink, end < size ? end : 0);
      if (bytes.size() <= before) fail("{}: {}", name_of(path), stopped_at(bytes.size(), size));
    }
  } catch (const Enough&) {
    return bytes;
  }
  return bytes;
}

// Fetches the rest of a file, and returns what is then wrong with it, if anything. A draft that is
// wrong, and not just short, is emptied.
std::string Remote::fill(AtomicFile& file, const std::string& path) {
  const Blob& wanted = blob(path);
  const auto tick = [&] {
    report({"Downloading", path, std::min<uint64_t>(file.size(), wanted.size - 1), wanted.size});
  };
  const auto append = [&](std::string_view bytes) {
    if (file.size() + bytes.size() > wanted.size) throw Enough();
    file.write(bytes);
  };
  const Sink sink{[&] { return file.size(); }, append, [&] { file.clear(); }, tick};
  try {
    while (file.size() < wanted.size) {
      const uint64_t before = file.size();
      client_.get(url_of(path), name_of(path), sink);
      if (file.size() <= before) return stopped_at(file.size(), wanted.size);
    }
  } catch (const Enough&) {
    file.clear();
    return fmt::format("the server sent more than the file's {} bytes", wanted.size);
  }
  if (has_content(file.draft_path(), wanted, tick)) return "";
  file.clear();
  return "the download does not have the right hash, and was discarded";
}

bool Remote::is_copy_of(const std::string& path, const fs::path& file) const {
  const Blob& wanted = blob(path);
  return fs::file_size(file) == wanted.size && has_content(file, wanted, [&] {
           report({"Checking", path, 0, wanted.size});
         });
}

void Remote::download(const std::string& path, const fs::path& to) {
  const Blob& wanted = blob(path);
  const auto waiting = [&] { report({"Waiting for", path, 0, wanted.size}); };
  AtomicFile file(to, AtomicFile::Resumable{waiting});
  // Another process may have fetched it while this one waited for the draft.
  if (!fs::exists(to) || fs::file_size(to) != wanted.size) {
    const bool resumed = file.size() > 0;
    if (!resumed) file.write(headers_[path]);
    std::string fault = fill(file, path);
    if (!fault.empty() && resumed) {
      file.clear();
      fault = fill(file, path);
    }
    if (!fault.empty()) fail("{}: {}", name_of(path), fault);
    file.commit();
  }
  report({"Downloading", path, wanted.size, wanted.size});
}

}  // namespace gannet::hub
