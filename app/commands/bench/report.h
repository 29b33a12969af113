#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "app/commands/bench/result.h"
#include "app/terminal/output.h"
#include "app/terminal/table.h"

namespace gannet::app {

// Prints results as they come, in one of llama-bench's formats.
class BenchReport {
 public:
  static constexpr std::string_view formats = "md|csv|json|jsonl";

  // `given` holds the long names of the flags that the user set: each gets a column in the table.
  BenchReport(std::string format, Stream stream, std::set<std::string> given, bool with_profile)
      : format_(std::move(format)),
        stream_(stream),
        given_(std::move(given)),
        with_profile_(with_profile) {}

  void add(const BenchResult& result);
  void finish();

 private:
  void add_to_table(const BenchResult& result);
  void put(std::string_view text) const { print(text, Style::Plain, stream_); }

  std::string format_;
  Stream stream_;
  std::set<std::string> given_;
  bool with_profile_;
  int count_ = 0;
  std::optional<Table> table_;
  std::string after_table_;
};

}  // namespace gannet::app
