// One command of a given shape, many times over on random data, as a model's layers would run it.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "kernels/device.h"
#include "tests/support/random.h"

namespace gannet::benchmark {

using Settings = std::map<std::string, std::string>;

// A few random rows over and over, which is far quicker to make.
HostMatrix repeated_rows(test::Random& random, Format format, int rows, int columns);

class Workload {
 public:
  // Takes the settings that give the shape out of `settings`. By kind, with their defaults:
  //   all        tokens=1
  //   linear     format=q4_K columns=4096 rows=4096 (or 4096+1024) norm=0 residual=0 gated=0
  //   experts    format=q4_K columns=2048 rows=768 experts=128 used=8 gated=0 shared_input=1
  //   attention  heads=32 kv_heads=8 head=128 latent=0 depth=0 cache=f16 sequences=1
  //   delta      heads=32 key_heads=16 head=128 drafts=0 replay=0
  Workload(Device& device, const std::string& kind, Settings& settings);

  const std::vector<Command>& commands() const { return commands_; }
  std::vector<Segment> segments() const;  // They share out the tokens, and the pages.
  StepLimits limits() const;
  void clear_states();
  std::vector<float> last_output();

 private:
  Buffer* buffer(size_t bytes);
  Buffer* filled(size_t floats, float low, float high);
  View view(int width);
  void make_linear(Settings& settings);
  void make_experts(Settings& settings);
  void make_attention(Settings& settings);
  void make_delta(Settings& settings);

  Device& device_;
  test::Random random_;
  int tokens_;
  int sequences_ = 1;
  std::vector<int32_t> pages_{0};
  Segment segment_;
  std::vector<std::unique_ptr<Buffer>> buffers_;
  std::vector<std::unique_ptr<Weight>> weights_;
  std::vector<Command> commands_;
};

}  // namespace gannet::benchmark
