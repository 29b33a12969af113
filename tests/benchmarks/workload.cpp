#include "tests/benchmarks/workload.h"

#include <algorithm>
#include <numeric>
#include <sstream>

#include "kernels/base/arithmetic.h"
#include "kernels/base/error.h"
#include "kernels/operands.h"

namespace gannet::benchmark {
namespace {

std::string take(Settings& settings, const std::string& name, const std::string& usual) {
  const auto entry = settings.extract(name);
  return entry ? entry.mapped() : usual;
}

int take(Settings& settings, const std::string& name, int usual) {
  return std::stoi(take(settings, name, std::to_string(usual)));
}

Format take_format(Settings& settings, const std::string& name, const std::string& usual) {
  const std::string value = take(settings, name, usual);
  const FormatInfo* found = find_format(value);
  if (found == nullptr) fail("there is no format {}", value);
  return found->format;
}

// Enough copies of the data that a GPU's caches cannot hold them from one use to the next.
int copies_of(double bytes) { return int(std::clamp(150e6 / bytes + 1, 1.0, 64.0)); }

}  // namespace

HostMatrix repeated_rows(test::Random& random, Format format, int rows, int columns) {
  const HostMatrix few = random.matrix(format, 61, columns);
  const auto bytes = std::make_shared<std::vector<std::byte>>();
  const size_t size = rows * info(format).row_bytes(columns);
  bytes->reserve(size + few.data.size());
  while (bytes->size() < size) bytes->insert(bytes->end(), few.data.begin(), few.data.end());
  return {format, rows, columns, std::span(*bytes).first(size), bytes};
}

Workload::Workload(Device& device, const std::string& kind, Settings& settings)
    : device_(device), tokens_(take(settings, "tokens", 1)), segment_{.rows = tokens_} {
  if (kind == "linear") {
    make_linear(settings);
  } else if (kind == "experts") {
    make_experts(settings);
  } else if (kind == "attention") {
    make_attention(settings);
  } else if (kind == "delta") {
    make_delta(settings);
  } else {
    fail("'{}' is none of linear, experts, attention and delta", kind);
  }
  // Enough commands that the cost of submitting them does not show.
  const size_t copies = commands_.size();
  const size_t least = take(settings, "repeats", tokens_ <= small_step_rows ? 100 : 10);
  for (size_t i = copies; i < least; ++i) commands_.push_back(commands_[i - copies]);
  commands_.resize(std::min(commands_.size(), least));
}

std::vector<Segment> Workload::segments() const {
  std::vector<Segment> all(sequences_, segment_);
  const size_t pages = limits().pages;
  for (int i = 0; i < sequences_; ++i) all[i].pages = std::span(pages_).subspan(i * pages, pages);
  return all;
}

StepLimits Workload::limits() const {
  return {sequences_, segment_.rows, int(pages_.size()) / sequences_, sequences_ == 1};
}

Buffer* Workload::buffer(size_t bytes) {
  return buffers_.emplace_back(device_.allocate(bytes, Device::Reader::Device)).get();
}

Buffer* Workload::filled(size_t floats, float low, float high) {
  Buffer* made = buffer(floats * sizeof(float));
  const std::vector<float> values = random_.values(floats, low, high);
  device_.write(*made, 0, std::as_bytes(std::span(values)));
  return made;
}

View Workload::view(int width) {
  return {filled(size_t(tokens_) * width, -1, 1), 0, tokens_, width, width};
}

void Workload::make_linear(Settings& settings) {
  const Format format = take_format(settings, "format", "q4_K");
  const int columns = take(settings, "columns", 4096);
  const bool gated = take(settings, "gated", 0) != 0;
  const bool has_residual = take(settings, "residual", 0) != 0;
  Linear linear{.input = view(columns)};
  if (take(settings, "norm", 0) != 0) linear.norm = Norm{{filled(columns, 0.5, 1.5)}, 1e-6F};

  std::vector<HostMatrix> matrices;
  double bytes = 0;
  std::istringstream list(take(settings, "rows", "4096"));
  for (std::string rows; std::getline(list, rows, '+');) {
    matrices.push_back(repeated_rows(random_, format, std::stoi(rows), columns));
    bytes += double(matrices.back().data.size());
    linear.products.push_back({.output = view(matrices.back().rows)});
    if (has_residual) linear.products.back().residual = view(matrices.back().rows);
  }
  const auto upload = [&](size_t p) {
    return weights_.emplace_back(device_.upload(matrices.at(p), Device::Use::Product)).get();
  };
  for (int copy = 0; copy < copies_of(gated ? 2 * bytes : bytes); ++copy) {
    for (size_t p = 0; p < matrices.size(); ++p) linear.products[p].weight = upload(p);
    if (gated) {
      commands_.emplace_back(GatedLinear{linear.input, linear.products[0].weight, upload(0),
                                         Activation::Silu, linear.products[0].output, linear.norm});
    } else {
      commands_.emplace_back(linear);
    }
  }
}

void Workload::make_experts(Settings& settings) {
  const Format format = take_format(settings, "format", "q4_K");
  const int columns = take(settings, "columns", 2048), rows = take(settings, "rows", 768);
  const int count = take(settings, "experts", 128), used = take(settings, "used", 8);
  const bool gated = take(settings, "gated", 0) != 0;
  HostMatrix stack = repeated_rows(random_, format, rows * count, columns);
  stack.rows = rows;
  stack.count = count;
  stack.stride = stack.data.size() / count;
  const auto upload = [&] {
    return weights_.emplace_back(device_.upload(stack, Device::Use::Product)).get();
  };
  ExpertLinear command{
      .input = view(take(settings, "shared_input", 1) != 0 ? columns : used * columns),
      .weight = upload(),
      .output = view(used * rows),
      .gate = gated ? upload() : nullptr};
  std::vector<float> order(count);
  std::iota(order.begin(), order.end(), 0.0F);
  for (int copy = 0; copy < 32; ++copy) {  // Each with a route of its own.
    command.experts = view(used);
    std::vector<float> route;
    for (int entry = 0; entry < tokens_ * used; ++entry) {
      const int slot = entry % used;
      std::swap(order[slot], order[slot + random_.below(count - slot)]);
      route.push_back(order[slot]);
    }
    device_.write(*command.experts.buffer, 0, std::as_bytes(std::span(route)));
    commands_.emplace_back(command);
  }
}

void Workload::make_attention(Settings& settings) {
  const int head = take(settings, "head", 128);
  const int width = head * take(settings, "heads", 32);
  const int kv_width = head * take(settings, "kv_heads", 8);
  const Format format = take_format(settings, "cache", "f16");
  segment_.position = take(settings, "depth", 0);
  sequences_ = take(settings, "sequences", 1);
  segment_.rows = tokens_ / sequences_;
  pages_.resize(size_t(sequences_) *
                divide_up(segment_.position + segment_.rows, KvCache::page_positions));
  std::iota(pages_.begin(), pages_.end(), 0);
  const Norm norm{{filled(head, 0.5, 1.5)}, 1e-6F};
  Attention attention{.query = view(width),
                      .key = view(kv_width),
                      .value = view(kv_width),
                      .head_size = head,
                      .scale = 0.09F,
                      .output = view(width),
                      .query_norm = norm,
                      .key_norm = norm,
                      .rotation = Rotation{Rotation::Pairs::HalfSplit, {filled(head / 2, 0, 1)}},
                      .latent_size = take(settings, "latent", 0)};
  attention.output.width = attention.heads() * attention.value_size();
  if (attention.latent_size > 0) attention.value = {};

  // Any 16 bits of these are a modest f16, so they make a fair cache in any format.
  const size_t bytes = pages_.size() * KvCache::page_positions * info(format).row_bytes(kv_width);
  std::vector<uint16_t> past(bytes / 2);
  for (uint16_t& half : past)
    half = uint16_t(0x3000 + random_.below(0xC00) + 0x8000 * random_.below(2));
  for (int copy = 0; copy < copies_of(2.0 * double(bytes)); ++copy) {
    attention.cache = {buffer(bytes), buffer(bytes), format, format};
    device_.write(*attention.cache.keys, 0, std::as_bytes(std::span(past)));
    device_.copy(*attention.cache.keys, 0, *attention.cache.values, 0, bytes);
    if (!attention.value) attention.cache.values = nullptr;
    commands_.emplace_back(attention);
  }
}

void Workload::make_delta(Settings& settings) {
  constexpr int taps = 4;
  const int head = take(settings, "head", 128);
  const int heads = take(settings, "heads", 32);
  const int key_heads = take(settings, "key_heads", 16);
  const int channels = (2 * key_heads + heads) * head;
  GatedDelta delta{.qkv = view(channels),
                   .alpha = view(heads),
                   .beta = view(heads),
                   .decay = {filled(heads, -1, 0)},
                   .alpha_bias = {filled(heads, -1, 1)},
                   .key_heads = key_heads,
                   .value_heads = heads,
                   .head_size = head,
                   .epsilon = 1e-6F,
                   .output = view(heads * head),
                   .norm = Norm{{filled(head, 0.5, 1.5)}, 1e-6F},
                   .gate = view(heads * head)};
  segment_.drafts = take(settings, "drafts", 0);
  segment_.replay = take(settings, "replay", 0);
  const size_t bytes = sizeof(float) * delta.state_floats();
  for (int copy = 0; copy < copies_of(double(bytes)); ++copy) {
    delta.state = buffer(bytes);
    delta.convolution = Convolution{{filled(size_t(taps) * channels, -1, 1)}, taps};
    delta.convolution->state = buffer(sizeof(float) * delta.convolution->ring_rows() * channels);
    commands_.emplace_back(delta);
  }
}

void Workload::clear_states() {
  for (Command& command : commands_) {
    for (Buffer** state : operands(command).states) device_.clear(**state, 0, (*state)->bytes());
  }
  Buffer& output = *outputs(commands_.back())[0].buffer;
  device_.clear(output, 0, output.bytes());
}

std::vector<float> Workload::last_output() {
  const View output = outputs(commands_.back())[0];
  std::vector<float> values(size_t(output.rows) * output.stride);
  device_.read(*output.buffer, 0, std::as_writable_bytes(std::span(values)));
  return values;
}

}  // namespace gannet::benchmark
