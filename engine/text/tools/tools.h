#pragma once

#include <string>
#include <vector>

namespace gannet {

struct Tool {
  std::string name;
  std::string description;
  std::string parameters;  // A JSON schema of an object.
};

// What a model may call. gannet never runs a tool: it only hands the calls back.
struct ToolUse {
  enum class Choice { Auto, None, Required };

  std::vector<Tool> tools;
  Choice choice = Choice::Auto;
  std::string only;      // If not empty, the one tool that may be called.
  bool parallel = true;  // A reply may have several calls.
};

}  // namespace gannet
