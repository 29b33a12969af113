#include "tests/kernels/copy_test.h"

#include <gtest/gtest.h>

#include <bit>

#include "kernels/formats/half.h"
#include "kernels/gpu/copy.h"
#include "kernels/gpu/gpu_device.h"
#include "tests/support/random.h"

namespace gannet::test {
namespace {

using namespace gpu;

// An array with gaps, whose axes lie in memory in a random order. Every type holds its values.
class Array {
 public:
  Array(Device& device, Random& random, uint type, Axes extents) : device_(device) {
    layout = {.type = type, .extents = extents};
    uint elements = 1;
    for (int i = 0, first = random.below(4); i < 4; ++i) {
      layout.strides[(first + i) % 4] = elements;
      elements = elements * extents[(first + i) % 4] + random.below(3);
    }
    bytes.resize((elements + elements % 2) * element_bytes());
    for (uint i = 0; i < elements; ++i) set(i, random.below(4001) - 2000);
    buffer_ = device.allocate(bytes.size(), Device::Reader::Device);
    device.write(*buffer_, 0, bytes);
    layout.address = address_of(buffer_.get());
  }

  size_t place(const Axes& index) const {
    size_t at = 0;
    for (int axis = 0; axis < 4; ++axis) at += size_t(index[axis]) * layout.strides[axis];
    return at;
  }

  void set(size_t at, int value) {
    values[at] = value;
    const uint32_t bits = layout.type == TYPE_I32 ? uint32_t(value)
                          : layout.type == TYPE_F32
                              ? std::bit_cast<uint32_t>(float(value))
                              : std::bit_cast<uint16_t>(to_half(float(value)));
    std::memcpy(&bytes[at * element_bytes()], &bits, element_bytes());
  }

  std::vector<std::byte> on_device() const {
    std::vector<std::byte> found(bytes.size());
    device_.read(*buffer_, 0, found);
    return found;
  }

  StridedArray layout;
  std::map<size_t, int> values;
  std::vector<std::byte> bytes;

 private:
  size_t element_bytes() const { return layout.type == TYPE_F16 ? 2 : 4; }

  Device& device_;
  std::unique_ptr<Buffer> buffer_;
};

// With no `second_extent` it is a copy.
void expect_join(Device& device, uint from, uint to, Axes extents, int axis, uint second_extent) {
  Random random(extents[0] + axis);
  Axes first_extents = extents, second_extents = extents;
  first_extents[axis] -= second_extent;
  second_extents[axis] = std::max(second_extent, 1U);
  const Array first(device, random, from, first_extents);
  const Array second(device, random, from, second_extents);
  Array result(device, random, to, extents);
  dynamic_cast<GpuDevice&>(device).enqueue(
      second_extent == 0 ? copy_launch(first.layout, result.layout)
                         : concat_launch(first.layout, second.layout, axis, result.layout));

  for (uint flat = 0; flat < extents[0] * extents[1] * extents[2] * extents[3]; ++flat) {
    Axes index{};
    for (uint a = 0, rest = flat; a < 4; rest /= extents[a++]) index[a] = rest % extents[a];
    const size_t at = result.place(index);
    const Array& source = index[axis] < first_extents[axis] ? first : second;
    if (&source == &second) index[axis] -= first_extents[axis];
    result.set(at, source.values.at(source.place(index)));
  }
  EXPECT_TRUE(result.on_device() == result.bytes)
      << "type " << from << " to " << to << ", axis " << axis << ", rows of " << extents[0];
}

void copies(Device& device) {
  for (const uint from : {TYPE_F32, TYPE_F16, TYPE_I32}) {
    for (const uint to : {TYPE_F32, TYPE_F16, TYPE_I32}) {
      expect_join(device, from, to, {3, 67, 2, 3}, 0, 0);
    }
  }
  expect_join(device, TYPE_F32, TYPE_F32, {5001, 1, 1, 1}, 0, 0);
}

void joins(Device& device) {
  for (int axis = 0; axis < 4; ++axis) {
    expect_join(device, TYPE_F32, TYPE_F32, {4, 37, 3, 5}, axis, 1);
    expect_join(device, TYPE_F32, TYPE_F32, {133, 3, 4, 3}, axis, 2);
  }
}

}  // namespace

std::vector<DeviceTest> copy_tests() {
  return {{.name = "strided_copy", .body = copies, .needs_gpu = true},
          {.name = "concat", .body = joins, .needs_gpu = true}};
}

}  // namespace gannet::test
