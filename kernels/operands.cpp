#include "kernels/operands.h"

#include <fmt/core.h>

#include <algorithm>

namespace gannet {
namespace {

struct Collector {
  Operands found;

  void in(std::initializer_list<View*> views) {
    for (View* view : views) {
      if (*view) found.inputs.push_back(view);
    }
  }
  void add(Vector& vector) {
    if (vector) found.vectors.push_back(&vector);
  }
  void add(const Weight*& weight) {
    if (weight != nullptr) found.weights.push_back(&weight);
  }
  void add(Norm& norm) { add(norm.weight); }
  void add(Rotation& rotation) { add(rotation.frequencies); }
  void add(Convolution& convolution) {
    add(convolution.taps);
    found.states.push_back(&convolution.state);
  }
  template <typename Part>
  void add(std::optional<Part>& part) {
    if (part) add(*part);
  }
  template <typename... Parts>
  void collect(std::initializer_list<View*> inputs, View& output, Parts&... parts) {
    in(inputs);
    found.outputs.push_back(&output);
    (add(parts), ...);
  }

  void operator()(GetRows& c) { collect({}, c.output, c.table); }
  void operator()(Linear& c) {
    in({&c.input});
    add(c.norm);
    for (Linear::Product& p : c.products) collect({&p.residual}, p.output, p.weight, p.bias);
  }
  void operator()(GatedLinear& c) { collect({&c.input}, c.output, c.gate, c.up, c.norm); }
  void operator()(Route& c) {
    collect({&c.logits}, c.experts, c.routing.bias);
    found.outputs.push_back(&c.weights);
  }
  void operator()(ExpertLinear& c) { collect({&c.input, &c.experts}, c.output, c.weight, c.gate); }
  void operator()(Mix& c) { collect({&c.input, &c.weights, &c.residual}, c.output); }
  void operator()(RmsNorm& c) { collect({&c.input, &c.residual}, c.output, c.norm); }
  void operator()(Scale& c) { collect({&c.input}, c.output); }
  void operator()(Concat& c) { collect({&c.left, &c.right}, c.output); }
  void operator()(Rope& c) { collect({&c.input}, c.output, c.rotation); }
  void operator()(Temperature& c) { collect({&c.input}, c.output); }
  void operator()(Hadamard& c) { collect({&c.input}, c.output, c.signs); }
  void operator()(Add& c) { collect({&c.left, &c.right}, c.output); }
  void operator()(AddBias& c) { collect({&c.input, &c.experts}, c.output, c.bias); }
  void operator()(Gate& c) { collect({&c.gate, &c.input}, c.output); }
  void operator()(Attention& c) {
    collect({&c.query, &c.key, &c.value, &c.gate}, c.output, c.query_norm, c.key_norm, c.rotation,
            c.sinks);
    found.cache = &c.cache;
  }
  void operator()(CausalConv& c) {
    collect({&c.input, &c.input_gate, &c.output_gate}, c.output, c.convolution);
  }
  void operator()(GatedDelta& c) {
    collect({&c.qkv, &c.alpha, &c.beta, &c.gate}, c.output, c.decay, c.alpha_bias, c.convolution,
            c.norm);
    found.states.push_back(&c.state);
  }
  void operator()(Shortlist& c) { collect({&c.input}, c.output); }
};

struct Describer {
  static std::string matrix(const Weight* weight) {
    return fmt::format("{} {}x{}", info(weight->format).name, weight->rows, weight->columns);
  }
  template <typename Part>
  static std::string fused(const Part& part, std::string_view name) {
    return part ? fmt::format(" +{}", name) : "";
  }
  static std::string plain(std::string_view kind, const View& output) {
    return fmt::format("{} {}", kind, output.width);
  }

  std::string operator()(const GetRows& c) const { return "get_rows " + matrix(c.table); }
  std::string operator()(const Linear& c) const {
    std::string text;
    for (const Linear::Product& p : c.products) {
      text += text.empty() ? "linear " : ", ";
      text += matrix(p.weight) + fused(p.bias, "bias") + fused(p.residual, "residual");
    }
    return text + fused(c.norm, "norm");
  }
  std::string operator()(const GatedLinear& c) const {
    return "gated_linear " + matrix(c.gate) + ", " + matrix(c.up) + fused(c.norm, "norm");
  }
  std::string operator()(const Route& c) const {
    return fmt::format("route {} of {}", c.experts.width, c.logits.width);
  }
  std::string operator()(const ExpertLinear& c) const {
    return fmt::format("expert_linear {} by {} of {}", matrix(c.weight), c.slots(),
                       c.weight->count) +
           fused(c.gate, "gate");
  }
  std::string operator()(const Mix& c) const {
    return fmt::format("mix {}x{}", c.weights.width, c.output.width) +
           fused(c.residual, "residual");
  }
  std::string operator()(const RmsNorm& c) const {
    return fmt::format("{} by {}", plain("rms_norm", c.output), c.norm.weight.size()) +
           fused(c.residual, "residual") + fused(c.factor != 1, "scale");
  }
  std::string operator()(const Scale& c) const { return plain("scale", c.output); }
  std::string operator()(const Concat& c) const { return plain("concat", c.output); }
  std::string operator()(const Rope& c) const {
    return fmt::format("{} by {}", plain("rope", c.output), c.head_size);
  }
  std::string operator()(const Temperature& c) const { return plain("temperature", c.output); }
  std::string operator()(const Hadamard& c) const {
    return fmt::format("{} by {}", plain("hadamard", c.output), c.block_size);
  }
  std::string operator()(const Add& c) const { return plain("add", c.output); }
  std::string operator()(const AddBias& c) const { return plain("add_bias", c.output); }
  std::string operator()(const Gate& c) const { return plain("gate", c.output); }
  std::string operator()(const Attention& c) const {
    return fmt::format("attention {}/{} {}/{}x{}", info(c.cache.key_format).name,
                       info(c.cache.value_format).name, c.heads(), c.kv_heads(), c.head_size) +
           (c.window > 0 ? fmt::format(" window {}", c.window) : "") +
           fused(c.latent_size, "latent") + fused(c.shared_heads, "shared") +
           fused(c.sinks, "sinks") + fused(c.query_norm || c.key_norm, "norm") +
           fused(c.rotation, "rope") + fused(c.gate, "gate");
  }
  std::string operator()(const CausalConv& c) const {
    return fmt::format("causal_conv {}x{}", c.output.width, c.convolution.length) +
           fused(c.input_gate, "input_gate") + fused(c.output_gate, "output_gate");
  }
  std::string operator()(const GatedDelta& c) const {
    return fmt::format("gated_delta {}/{}x{}", c.value_heads, c.key_heads, c.head_size) +
           fused(c.convolution, "conv") + fused(c.norm, "norm") + fused(c.gate, "gate");
  }
  std::string operator()(const Shortlist& c) const { return plain("shortlist", c.input); }
};

std::vector<View> copies(const std::vector<View*>& members) {
  std::vector<View> views(members.size());
  std::ranges::transform(members, views.begin(), [](const View* view) { return *view; });
  return views;
}

// A step reads the latest inputs and writes its own: about one for each tap.
double ring_bytes_moved(const Convolution& convolution) {
  return double(convolution.taps.buffer->bytes());
}

Cost attention_cost(const Attention& c, int position) {
  const auto seen_from = [&](int last) { return c.window > 0 ? std::min(last, c.window) : last; };
  double pairs = 0;
  for (int i = 1; i <= c.query.rows; ++i) pairs += seen_from(position + i);
  const int width = c.kv_heads() * c.head_size;
  const size_t entry_bytes = info(c.cache.key_format).row_bytes(width) +
                             info(c.cache.value_format).row_bytes(c.latent_size > 0 ? 0 : width);
  return {.bytes = double(entry_bytes) * (seen_from(position + 1) + c.query.rows - 1),
          .flops = 2 * pairs * (c.query.width + c.output.width)};
}

}  // namespace

std::vector<View*> Operands::views() const {
  std::vector<View*> all = inputs;
  all.insert(all.end(), outputs.begin(), outputs.end());
  return all;
}

std::vector<const Buffer*> Operands::memories() const {
  std::vector<const Buffer*> all;
  if (cache != nullptr) all.push_back(cache->keys);
  if (cache != nullptr && cache->values != nullptr) all.push_back(cache->values);
  for (Buffer** state : states) all.push_back(*state);
  return all;
}

Operands operands(Command& command) {
  Collector collector;
  std::visit(collector, command);
  return std::move(collector.found);
}

std::vector<View> inputs(const Command& command) {
  Command copy = command;
  return copies(operands(copy).inputs);
}

std::vector<View> outputs(const Command& command) {
  Command copy = command;
  return copies(operands(copy).outputs);
}

bool looks_back(const Command& command) {
  return std::holds_alternative<Rope>(command) || std::holds_alternative<Temperature>(command) ||
         std::holds_alternative<Attention>(command) ||
         std::holds_alternative<CausalConv>(command) || std::holds_alternative<GatedDelta>(command);
}

bool is_quantized(const Command& command) {
  Command copy = command;
  const Operands all = operands(copy);
  if (all.cache != nullptr) {
    return info(all.cache->key_format).quantized() || info(all.cache->value_format).quantized();
  }
  return std::ranges::any_of(
      all.weights, [](const Weight** weight) { return info((*weight)->format).quantized(); });
}

std::string describe(const Command& command) { return std::visit(Describer{}, command); }

Cost cost(const Command& command, int position) {
  Command copy = command;
  const Operands all = operands(copy);
  const double tokens = all.outputs.front()->rows;
  Cost total;
  if (const auto* attention = std::get_if<Attention>(&command)) {
    total = attention_cost(*attention, position);
  } else if (const auto* delta = std::get_if<GatedDelta>(&command)) {
    // An entry of the state decays, and takes part in three multiply-adds.
    total.flops = 7 * tokens * delta->output.width * delta->head_size;
    total.bytes = 2.0 * sizeof(float) * delta->matrix_floats();
    if (delta->convolution) total.bytes += ring_bytes_moved(*delta->convolution);
  } else if (const auto* conv = std::get_if<CausalConv>(&command)) {
    total.bytes = ring_bytes_moved(conv->convolution);
  } else if (const auto* lookup = std::get_if<GetRows>(&command)) {
    total.bytes = tokens * double(info(lookup->table->format).row_bytes(lookup->table->columns));
  } else {
    const auto* experts = std::get_if<ExpertLinear>(&command);
    const double products = tokens * (experts != nullptr ? experts->slots() : 1);
    for (const Weight** member : all.weights) {
      const Weight& weight = **member;
      const double rows_read = std::min<double>(weight.count, products) * weight.rows;
      total.bytes += double(info(weight.format).row_bytes(weight.columns)) * rows_read;
      total.flops += 2 * products * weight.rows * weight.columns;
    }
  }
  for (const View* view : all.views()) total.bytes += tokens * view->width * sizeof(float);
  for (const Vector* vector : all.vectors) total.bytes += double(vector->buffer->bytes());
  return total;
}

}  // namespace gannet
