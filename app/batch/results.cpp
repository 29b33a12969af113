#include "app/batch/results.h"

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
  if (!path_.empty()) file_.emplace(path_, OpenFile::Access{.appends = true, .is_private = true});
}

void Results::resume(LineFile& input) {
  if (!file_ || !file_->is_regular()) return;
  if (!file_->try_lock()) fail("{}: another job is writing it", path_);
  LineFile earlier(path_);
  while (const std::optional<Line> result = earlier.next()) {
    const std::string opening = fmt::format(R"({{"version":{},"line":)", format_version);
    const Json json = Json::parse(result->text, nullptr, false);
    if (!result->is_ended && json.is_discarded() &&
        (opening.starts_with(result->text) || result->text.starts_with(opening))) {
      file_->resize(result->start);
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
    if (!result->is_ended) file_->append("\n");
  }
}

Json Results::head_of(const Line& line) const {
  return {{"version", format_version},
          {"line", line.number},
          {"key", fmt::format("{:016x}", hash_text(line.text, job_hash_))}};
}

void Results::write(const Json& result) {
  const std::string line = protocols::dump(result) + "\n";
  file_ ? file_->append(line) : print(line);
  count(result);
}

void Results::count(const Json& result) {
  ++counts_.lines;
  counts_.errors += int(result.contains("error") && !result["error"].is_null());
  counts_.faults += int(result.contains("fault"));
}

}  // namespace gannet::app
