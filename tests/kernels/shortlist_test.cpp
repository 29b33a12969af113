#include "tests/kernels/shortlist_test.h"

#include <cmath>

#include "kernels/base/arithmetic.h"
#include "kernels/reference/reference_device.h"
#include "tests/support/random.h"

namespace gannet::test {
namespace {

constexpr int rows = 4, offset = 8, output_stride = Shortlist::width + 4;

int stride_of(int width) { return round_up(width, 4) + 4; }

// What lies around the rows is greater than any finite value in them.
std::vector<float> awkward_rows(int width) {
  Random random;
  std::vector<float> values(offset + size_t(rows) * stride_of(width), 1e30f);
  const auto row = [&](int index) {
    return std::span(values).subspan(offset + size_t(index) * stride_of(width), width);
  };
  for (float& value : row(0)) value = random.between(-20, 20);
  row(0).back() = 21;
  for (float& value : row(1)) value = float(-1 - random.below(6));  // Many ties.
  std::ranges::fill(row(2), std::numeric_limits<float>::lowest());
  const float kinds[] = {NAN, -NAN, INFINITY, -INFINITY};
  for (float& value : row(3)) {
    value = random.below(8) == 0 ? kinds[random.below(4)] : random.between(-20, 20);
  }
  return values;
}

// With the floats around the output's rows, which stay zero.
std::vector<float> shortlists(Device& device, int width) {
  const std::vector<float> values = awkward_rows(width);
  std::vector<float> found(offset + rows * output_stride);
  const auto input = device.allocate(sizeof(float) * values.size(), Device::Reader::Device);
  const auto output = device.allocate(sizeof(float) * found.size(), Device::Reader::Host);
  device.write(*input, 0, std::as_bytes(std::span(values)));
  const Command command = Shortlist{{input.get(), offset, rows, width, stride_of(width)},
                                    {output.get(), offset, rows, Shortlist::width, output_stride}};
  EXPECT_TRUE(device.supports(command));
  const Token tokens[rows] = {};
  const Segment segment{.rows = rows};
  device.compile({&command, 1}, {.segment_rows = rows})->run({tokens, {&segment, 1}});
  device.read(*output, 0, std::as_writable_bytes(std::span(found)));
  return found;
}

}  // namespace

// The fewest columns, and then many deals of which the last is short.
void shortlist(Device& device) {
  for (const int width : {Shortlist::hands * Shortlist::picks, Shortlist::hands * 37 + 77}) {
    const std::vector<float> expected = shortlists(*open_reference_device(), width);
    const std::vector<float> found = shortlists(device, width);
    for (int i = 0; i < int(expected.size()); ++i) {
      ASSERT_EQ(found[i], expected[i]) << width << " columns: row " << (i - offset) / output_stride
                                       << ", float " << (i - offset) % output_stride;
    }
  }
}

}  // namespace gannet::test
