#pragma once

#include "app/batch/line_file.h"
#include "engine/protocols/fields.h"
#include "engine/protocols/service.h"

namespace gannet::app {

struct RecordRules {
  bool takes_lines = false;  // A line is a prompt, and not JSON.
  bool is_templated = true;
  std::string instruction;  // It comes before each prompt.
};

// One line of a batch, on its way to a result.
class Record {
 public:
  // Submits the line. `head` starts its result. A fault in the line is kept for that.
  Record(const Line& line, protocols::Json head, const RecordRules& rules,
         protocols::Service& service);

  // Waits a little, and gives the result if there is one. Throws if the machine is at fault and not
  // the line, so that a later run tries it again.
  std::optional<protocols::Json> take_result();
  size_t end() const { return end_; }  // Of the line in its file, about.

 private:
  protocols::Query read(const Line& line, const RecordRules& rules);
  protocols::Json result_of_error(const std::exception_ptr& error);

  protocols::Service& service_;
  const size_t end_;
  protocols::Json result_;
  std::unique_ptr<protocols::Writer> writer_;  // For a line in OpenAI's form.
  std::unique_ptr<protocols::Pending> pending_;
  std::exception_ptr error_;
};

}  // namespace gannet::app
