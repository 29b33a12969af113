// Each parser of outside data, as a function of some bytes. `scripts/fuzz` runs them with
// libFuzzer.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gannet::test {

using Seeds = std::vector<std::string>;

struct FuzzTarget {
  const char* name;
  Seeds (*seeds)();  // Good inputs, of which `run` refuses none.
  // May throw Error. Any other exception, a crash or a hang is a fault.
  void (*run)(std::string_view input);
};

std::vector<FuzzTarget> file_targets();
std::vector<FuzzTarget> text_targets();
std::vector<FuzzTarget> request_targets();

inline std::vector<FuzzTarget> fuzz_targets() {
  std::vector<FuzzTarget> all = file_targets();
  for (const FuzzTarget& target : text_targets()) all.push_back(target);
  for (const FuzzTarget& target : request_targets()) all.push_back(target);
  return all;
}

}  // namespace gannet::test
