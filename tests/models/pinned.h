// What scripts/pin_logits.py wrote.
#pragma once

#include <gmock/gmock.h>

#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

namespace gannet::test {

template <typename T>
std::vector<T> pinned(const std::string& name) {
  std::ifstream file("tests/models/logits.txt");
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(name + " ")) continue;
    std::istringstream numbers(line.substr(name.size()));
    return {std::istream_iterator<T>(numbers), {}};
  }
  return {};
}

inline void expect_pinned(const std::string& name, const std::vector<float>& logits) {
  EXPECT_THAT(logits, testing::Pointwise(testing::FloatNear(1e-3f), pinned<float>(name))) << name;
}

}  // namespace gannet::test
