#include "tests/kernels/expert_test.h"

#include <cmath>
#include <set>

#include "tests/kernels/rig.h"

namespace gannet::test {
namespace {

using Commands = Rig::Commands;
using Score = Routing::Score;

void route(Device& device) {
  Rig rig(device);
  rig.limit = 1e-4;
  const auto run = [&](int experts, int slots, const Routing& routing) {
    rig.run({1, 9}, [&] {
      // Every third token has nothing but ties.
      const View logits = rig.input(experts, [&](int token, int) {
        return token % 3 == 2 ? 100 : rig.random.between(-4, 4);
      });
      return Commands{Route{logits, routing, rig.output(slots), rig.output(slots)}};
    });
    rig.strided = true;
  };
  run(160, 6, {});
  run(1, 1, {.score = Score::Sigmoid, .normalize = false});
  run(64, 4, {Score::Sigmoid, rig.vector(64, -0.3f, 0.3f), true, 1.8f, 8, 3});
}

// The products look their matrices up by these indices.
void route_of_nan(Device& device) {
  const auto make = [&] { return device.allocate(64, Device::Reader::Device); };
  const auto logits = make(), experts = make(), weights = make();
  const std::vector<float> values{NAN, 1, INFINITY, -NAN, -INFINITY, NAN, 0, NAN};
  device.write(*logits, 0, std::as_bytes(std::span(values)));
  const Command command = Route{
      {logits.get(), 0, 1, 8, 8}, {}, {experts.get(), 0, 1, 8, 8}, {weights.get(), 0, 1, 8, 8}};
  device.compile({&command, 1}, {})->run({});
  std::vector<float> found(8);
  device.read(*experts, 0, std::as_writable_bytes(std::span(found)));
  EXPECT_EQ(std::set(found.begin(), found.end()), (std::set<float>{0, 1, 2, 3, 4, 5, 6, 7}));
}

struct ProductCase {
  const char* name;
  Format format;
  int rows, columns;
  bool gated, shares_input, routed;
};

// Every token picks expert 2, and none picks expert 0.
View some_route(Rig& rig, int slots) {
  return rig.input(slots, [&rig, slots](int token, int slot) {
    const int place = (slot + token) % slots;
    return float(place == 0 ? 2 : 2 * place + 1 + rig.random.below(2));
  });
}

void products(Device& device, const ProductCase& c) {
  Rig rig(device);
  constexpr int experts = 7;
  const int slots = c.routed ? 3 : experts;
  const Weight* weight = rig.stack(c.format, c.rows, c.columns, experts, c.gated);
  const Weight* gate = c.gated ? rig.stack(c.format, c.rows, c.columns, experts, true) : nullptr;
  rig.fused = c.gated;
  rig.strided = true;
  rig.run({1, 1, 2, 70, 70, 150}, [&] {
    return Commands{ExpertLinear{rig.input(c.shares_input ? c.columns : slots * c.columns),
                                 c.routed ? some_route(rig, slots) : View{}, weight,
                                 rig.output(slots * c.rows), gate, Activation::Gelu}};
  });
}

void mix(Device& device) {
  Rig rig(device);
  rig.limit = 1e-4;
  rig.strided = true;
  rig.run({1, 33}, [&] {
    return Commands{Mix{rig.input(3 * 200), rig.input(3), rig.output(200)},
                    Mix{rig.input(200), rig.input(1), rig.output(200), rig.input(200)}};
  });
}

}  // namespace

std::vector<DeviceTest> expert_tests() {
  std::vector<DeviceTest> tests{{"route", route}, {"route_of_nan", route_of_nan}, {"mix", mix}};
  constexpr ProductCase cases[] = {
      {"experts_gated", Format::Q4_K, 104, 512, true, true, true},
      {"experts_own_inputs", Format::IQ4_NL, 72, 352, false, false, true},
      {"experts_f32", Format::F32, 120, 288, false, false, true},  // Over the least GPU's buffer.
      {"experts_by_head", Format::Q6_K, 40, 256, false, false, false},
  };
  for (const ProductCase& c : cases) {
    tests.push_back({c.name, [c](Device& device) { products(device, c); }});
  }
  return tests;
}

}  // namespace gannet::test
