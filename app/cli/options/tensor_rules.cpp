#include "app/cli/options/tensor_rules.h"

#include <algorithm>
#include <map>
#include <regex>

#include "app/cli/values.h"

namespace gannet::app {
namespace {

std::regex compiled(const std::string& pattern) try {
  return std::regex(pattern);
} catch (const std::regex_error&) {
  fail("'{}' is not a regular expression", pattern);
}

}  // namespace

void add_tensor_rules(std::string list, std::vector<TensorRule>& rules) {
  std::ranges::replace(list, ';', ',');  // As llama-bench joins them.
  for (const std::string& rule : split(list, ',')) {
    const size_t equals = rule.rfind('=');
    if (equals == rule.npos) fail("expected PATTERN=CPU, not '{}'", rule);
    rules.push_back({rule.substr(0, equals), rule.substr(equals + 1).starts_with("CPU")});
    compiled(rules.back().pattern);
  }
}

int expert_layers_for(const std::vector<TensorRule>& rules, const gguf::File& file) {
  std::vector<std::regex> patterns;
  patterns.reserve(rules.size());
  for (const TensorRule& rule : rules) patterns.push_back(compiled(rule.pattern));

  std::map<int, int64_t> expert_bytes;  // By layer.
  int64_t to_move = 0;
  for (const gguf::Tensor& tensor : file.tensors()) {
    const std::string name(tensor.name);
    if (!name.starts_with("blk.") || tensor.shape.size() < 2) continue;
    const bool is_expert = name.find("_exps.") != name.npos;
    if (is_expert) expert_bytes[std::atoi(name.c_str() + 4)] += std::ssize(tensor.data);
    const auto match = std::ranges::find_if(
        patterns, [&](const std::regex& pattern) { return std::regex_search(name, pattern); });
    if (match == patterns.end() || !rules[match - patterns.begin()].is_for_cpu) continue;
    if (!is_expert) {
      throw UsageError(fmt::format(
          "-ot: only experts leave their layer, and {} is none: use -ngl to move whole layers",
          name));
    }
    to_move += std::ssize(tensor.data);
  }
  int layers = 0;
  for (const auto& [layer, bytes] : expert_bytes) {
    if (to_move > 0) layers = layer + 1;
    to_move -= bytes;
  }
  return layers;
}

}  // namespace gannet::app
