#include "app/batch/results.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "app/terminal/output.h"
#include "engine/protocols/fields.h"
#include "kernels/base/hash.h"

namespace gannet::app {
namespace {

using protocols::Json;

constexpr int format_version = 1;

}  // namespace

Results::Results(std::string path, std::string_view job)
    : path_(std::move(path)), job_hash_(hash_text(job)) {
  if (path_.empty()) return;
  descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (descriptor_ < 0) fail("{}: {}", path_, std::strerror(errno));
}

Results::~Results() {
  if (descriptor_ >= 0) close(descriptor_);
}

void Results::resume(LineFile& input) {
  if (path_.empty() || !std::filesystem::is_regular_file(path_)) return;
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    fail("{}: another job is writing it", path_);
  LineFile earlier(path_);
  while (const std::optional<Line> result = earlier.next()) {
    const std::string opening = fmt::format(R"({{"version":{},"line":)", format_version);
    const Json json = Json::parse(result->text, nullptr, false);
    if (!result->is_ended && json.is_discarded() &&
        (opening.starts_with(result->text) || result->text.starts_with(opening))) {
      std::filesystem::resize_file(path_, result->start);
      return;
    }
    // A key and not a number, since an editor may have added blank lines.
    const std::optional<Line> line = input.next();
    const bool is_ours = json.is_object() && json.value("version", Json()) == format_version;
    if (!line || !is_ours || json.value("key", Json()) != head_of(*line)["key"]) {
      fail("{}: its line {} is not from this input, model and prompt, so it is left as it is",
           path_, result->number);
    }
    count(json);
    if (!result->is_ended) append("\n");
  }
}

Json Results::head_of(const Line& line) const {
  return {{"version", format_version},
          {"line", line.number},
          {"key", fmt::format("{:016x}", hash_text(line.text, job_hash_))}};
}

void Results::write(const Json& result) {
  const std::string line = protocols::dump(result) + "\n";
  path_.empty() ? print(line) : append(line);
  count(result);
}

void Results::count(const Json& result) {
  ++counts_.lines;
  counts_.errors += int(result.contains("error") && !result["error"].is_null());
  counts_.faults += int(result.contains("fault"));
}

void Results::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0) fail("{}: {}", path_, std::strerror(errno));
    bytes.remove_prefix(written);
  }
}

}  // namespace gannet::app
