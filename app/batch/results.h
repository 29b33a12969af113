#pragma once

#include <nlohmann/json_fwd.hpp>

#include "app/batch/line_file.h"

namespace gannet::app {

// A job's output: a line of JSON for each line of input, in order. Each has the number of its input
// and a hash of that, so a later run can tell how far the same job has come.
class Results {
 public:
  struct Counts {
    int64_t lines = 0, errors = 0, faults = 0;
  };

  // An empty path is stdout. `job` is what else decides the answers, beside the input.
  Results(std::string path, std::string_view job);

  // Reads past the lines of `input` that the file has results for, and drops one that is half
  // written. Throws, with nothing changed, if the file holds anything else.
  void resume(LineFile& input);
  nlohmann::ordered_json head_of(
      const Line& line) const;  // The members that each result starts with.
  void write(const nlohmann::ordered_json& result);
  const Counts& counts() const { return counts_; }

 private:
  void count(const nlohmann::ordered_json& result);

  const std::string path_;
  const uint64_t job_hash_;
  std::optional<OpenFile> file_;
  Counts counts_;
};

}  // namespace gannet::app
