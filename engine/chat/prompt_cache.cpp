#include "engine/chat/prompt_cache.h"

#include <cstring>
#include <fstream>

#include "kernels/base/error.h"

namespace gannet {
namespace {

class DraftBuffer : public std::streambuf {
 public:
  explicit DraftBuffer(AtomicFile& file) : file_(file) {}

 protected:
  std::streamsize xsputn(const char* bytes, std::streamsize count) override {
    file_.write(std::string_view(bytes, count));
    return count;
  }
  int_type overflow(int_type byte) override {
    file_.write(std::string(1, char(byte)));
    return byte;
  }

 private:
  AtomicFile& file_;
};

}  // namespace

CacheStatus load_prompt_cache(const std::filesystem::path& path, Session& session) {
  if (!std::filesystem::exists(path)) return CacheStatus::Absent;
  std::ifstream file(path, std::ios::binary);
  if (!file) fail("{}: {}", path.string(), std::strerror(errno));
  if (!read_signature(file, path, prompt_cache_file)) {
    if (std::filesystem::is_regular_file(path)) return CacheStatus::Absent;
    fail("{}: it is not {}, nor a regular file", path.string(), prompt_cache_file.name);
  }
  try {
    return session.load(file) ? CacheStatus::Loaded : CacheStatus::Mismatched;
  } catch (const Error&) {
    return CacheStatus::Damaged;
  }
}

void save_prompt_cache(const std::filesystem::path& path, const Session& session) {
  AtomicFile file(path, prompt_cache_file);
  file.write(prompt_cache_file.signature);
  DraftBuffer buffer(file);
  std::ostream stream(&buffer);
  stream.exceptions(std::ios::badbit);  // Lets the file's own error through.
  session.save(stream);
  file.commit();
}

}  // namespace gannet
