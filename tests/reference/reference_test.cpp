// The commands' definitions are pinned to llama.cpp through whole models, in tests/models.
#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <iterator>
#include <sstream>

#include "kernels/operands.h"
#include "kernels/reference/blocks.h"
#include "kernels/reference/checked_device.h"
#include "kernels/reference/definitions.h"

namespace gannet {
namespace {

struct Pinned {
  const FormatInfo* format;
  std::vector<std::byte> bytes;
  std::vector<float> values;
};

// From scripts/pin_blocks.py.
std::vector<Pinned> pinned(std::string_view wanted) {
  std::vector<Pinned> cases;
  std::ifstream file("tests/reference/blocks.txt");
  for (std::string line, action, name, hex; std::getline(file, line);) {
    std::istringstream words(line);
    words >> action >> name >> hex;
    if (action != wanted) continue;
    Pinned& c = cases.emplace_back(Pinned{find_format(name)});
    for (size_t i = 0; i < hex.size(); i += 2) {
      c.bytes.push_back(std::byte(std::stoi(hex.substr(i, 2), nullptr, 16)));
    }
    c.values.assign(std::istream_iterator<double>(words), {});
  }
  return cases;
}

TEST(Blocks, DecodeAsTheGgufPackageDoes) {
  const std::vector<Pinned> cases = pinned("decode");
  ASSERT_EQ(cases.size(), all_formats().size());
  for (const Pinned& c : cases) {
    ASSERT_EQ(c.format->row_bytes(c.values.size()), c.bytes.size()) << c.format->name;
    std::vector<float> values(c.values.size());
    dequantize(c.format->format, c.bytes, values);
    EXPECT_EQ(values, c.values) << c.format->name;
  }
}

TEST(Blocks, F8HasANanOfEachSign) {
  const std::byte codes[] = {std::byte{0x7f}, std::byte{0xff}};
  float values[2] = {};
  dequantize(Format::F8_E4M3, codes, values);
  EXPECT_TRUE(std::isnan(values[0]) && std::isnan(values[1]));
}

TEST(Blocks, EncodeAsTheGgufPackageDoes) {
  const std::vector<Pinned> cases = pinned("encode");
  ASSERT_EQ(cases.size(), 4);
  for (const Pinned& c : cases) {
    std::vector<std::byte> bytes(c.bytes.size());
    quantize(c.format->format, c.values, bytes);
    EXPECT_EQ(bytes, c.bytes) << c.format->name;
  }
}

TEST(RelativeError, IsInTheL2NormAndNeverNaN) {
  using Values = std::vector<float>;
  EXPECT_DOUBLE_EQ(relative_error(Values{3, 5}, Values{3, 4}), 0.2);
  EXPECT_EQ(relative_error(Values{0, 0}, Values{0, 0}), 0);
  EXPECT_EQ(relative_error(Values{NAN, 4}, Values{3, 4}), INFINITY);
}

TEST(Shortlist, HasEachHandsGreatestValuesAndTheirColumns) {
  constexpr int hands = Shortlist::hands, width = 5 * hands + 2;
  reference::HostBuffer input(sizeof(float) * (width + 2)),
      output(sizeof(float) * Shortlist::width);
  const std::span<float> values = reference::HostBuffer::floats(&input);
  const float dealt[3][6] = {
      {1, 5, 3, 5, -2, 4}, {2, -INFINITY, 7, NAN, INFINITY, 8}, {-1, -2, -3, -4, -5, 9}};
  for (int hand = 0; hand < 3; ++hand) {
    for (int deal = 0; deal < 6; ++deal) values[deal * hands + hand] = dealt[hand][deal];
  }
  reference::run(Shortlist{{&input, 0, 1, width, width + 2},
                           {&output, 0, 1, Shortlist::width, Shortlist::width}},
                 {});
  const auto hand = [&](size_t index) {
    const auto picks = reference::HostBuffer::floats(&output).subspan(8 * index, 8);
    return std::vector(picks.begin(), picks.end());
  };
  using Values = std::vector<float>;
  EXPECT_EQ(hand(0), (Values{5, 512, 5, 1536, 4, 2560, 3, 1024}));
  EXPECT_EQ(hand(1), (Values{INFINITY, 513, INFINITY, 1537, INFINITY, 2049, 8, 2561}));
  EXPECT_EQ(hand(2), (Values{-1, 2, -2, 514, -3, 1026, -4, 1538}));  // Its 9 is past the row's end.
  EXPECT_EQ(hand(511), (Values{0, 511, 0, 1023, 0, 1535, 0, 2047}));
}

TEST(Operands, NameAndCostACommand) {
  reference::HostBuffer memory(4);
  const Weight weight({.format = Format::Q8_0, .rows = 10, .columns = 64});
  const View wide{&memory, 0, 3, 64, 64}, narrow{&memory, 0, 3, 10, 12};
  const Command linear = Linear{wide, {{&weight, narrow, {}, narrow}}};
  EXPECT_EQ(describe(linear), "linear q8_0 10x64 +residual");
  EXPECT_EQ(cost(linear, 0).bytes, 10 * 68 + 3 * 4 * (64 + 10 + 10));
  EXPECT_EQ(cost(linear, 0).flops, 2 * 3 * 10 * 64);
  EXPECT_EQ(error_limit(linear), 2e-2);

  const Command attention = Attention{wide, wide, wide, {}, 32, 1, 0, wide};
  EXPECT_EQ(cost(attention, 7).bytes, 10 * 2 * 64 * 2 + 3 * 4 * 4 * 64);
  EXPECT_EQ(cost(attention, 7).flops, (8 + 9 + 10) * 4 * 64);
  EXPECT_EQ(error_limit(attention), 3e-3);
}

}  // namespace
}  // namespace gannet
