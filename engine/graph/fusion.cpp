#include "engine/graph/fusion.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "kernels/operands.h"

namespace gannet {
namespace {

bool same(const View& a, const View& b) {
  return a.buffer == b.buffer && a.offset == b.offset && a.width == b.width && a.rows == b.rows;
}

bool same(const Rotation& a, const Rotation& b) {
  return a.pairs == b.pairs && a.frequencies.buffer == b.frequencies.buffer &&
         a.magnitude == b.magnitude;
}

// A list of commands that knows who reads and writes each activation. A rule looks around with
// writer() and reader(), calls take() on the commands that it absorbs, and then replace().
class Rewriter {
 public:
  using Slot = std::optional<Command>;

  template <typename Op>
  struct Found {
    Slot* slot = nullptr;

    explicit operator bool() const { return slot != nullptr; }
    const Op* operator->() const { return &std::get<Op>(slot->value()); }
    const Op& operator*() const { return *operator->(); }
  };

  Rewriter(const std::vector<Command>& commands, const Supports& supports)
      : slots_(commands.begin(), commands.end()), supports_(supports) {
    for (Slot& slot : slots_) link(slot);
  }

  // Calls `rule` with a copy of each command of its kind.
  template <typename Op>
  void apply(void (*rule)(Rewriter&, Op)) {
    std::vector<Slot*> matches;  // Listed first, since a fused command may move to a later slot.
    for (Slot& slot : slots_) {
      if (as<Op>(&slot)) matches.push_back(&slot);
    }
    for (Slot* slot : matches) {
      taken_ = {slot};
      if (const auto found = as<Op>(slot)) rule(*this, *found);
    }
  }

  // The command that makes just this view, for one reader alone.
  template <typename Op>
  Found<Op> writer(const View& view) {
    const Uses& uses = uses_[view.buffer];
    return view && uses.readers.size() == 1 && same(uses.written, view) ? as<Op>(uses.writer)
                                                                        : Found<Op>();
  }
  // The only command that reads this view.
  template <typename Op>
  Found<Op> reader(const View& view) {
    const Uses& uses = uses_[view.buffer];
    return uses.readers.size() == 1 ? as<Op>(*uses.readers.begin()) : Found<Op>();
  }
  // The commands of a kind that read this view, and come after the one that the rule has.
  template <typename Op>
  std::vector<Found<Op>> later_readers(const View& view) {
    std::vector<Found<Op>> found;
    for (Slot* slot : uses_[view.buffer].readers) {
      if (slot > taken_.front() && as<Op>(slot)) found.push_back({slot});
    }
    return found;
  }

  template <typename Op>
  const Op& take(Found<Op> found) {
    taken_.push_back(found.slot);
    return *found;
  }

  // Puts `fused` in the place of the last or the first command taken, if the device supports it.
  // The rule may then go on from the command in that place.
  enum class Place { Last, First };
  bool replace(const Command& fused, Place place = Place::Last) {
    if (taken_.size() == 1 || !supports_(fused)) {
      taken_.resize(1);
      return false;
    }
    Slot* home = place == Place::Last ? std::ranges::max(taken_) : std::ranges::min(taken_);
    for (Slot* slot : taken_) {
      for (const View& view : inputs(slot->value())) uses_[view.buffer].readers.erase(slot);
      slot->reset();
    }
    *home = fused;
    link(*home);
    taken_ = {home};
    return true;
  }

  std::vector<Command> commands() const {
    std::vector<Command> left;
    for (const Slot& slot : slots_) {
      if (slot) left.push_back(*slot);
    }
    return left;
  }

 private:
  struct Uses {
    Slot* writer = nullptr;
    View written;
    std::multiset<Slot*> readers;  // A command that reads it twice counts twice.
  };

  template <typename Op>
  static Found<Op> as(Slot* slot) {
    return {*slot && std::holds_alternative<Op>(**slot) ? slot : nullptr};
  }

  void link(Slot& slot) {
    const Operands all = operands(slot.value());
    for (const View* view : all.inputs) uses_[view->buffer].readers.insert(&slot);
    for (const View* view : all.outputs) {
      uses_[view->buffer].writer = &slot;
      uses_[view->buffer].written = *view;
    }
  }

  std::vector<Slot> slots_;
  const Supports& supports_;
  std::unordered_map<const Buffer*, Uses> uses_;
  std::vector<Slot*> taken_;  // The rule's own command first.
};

// Takes the norm over runs of `size` that makes `input`, which then becomes the norm's input.
void take_norm_before(Rewriter& graph, View& input, int size, std::optional<Norm>& norm) {
  const auto found = graph.writer<RmsNorm>(input);
  if (!found || found->norm.weight.size() != size) return;
  norm = graph.take(found).norm;
  input = found->input;
}

// Takes the gate on `output`, which then becomes the gate's output.
void take_gate_after(Rewriter& graph, View& output, Activation activation, View& gate) {
  const auto found = graph.reader<Gate>(output);
  if (!found || !found->is_plain()) return;
  if (found->activation != activation || !same(found->input, output)) return;
  gate = graph.take(found).gate;
  output = found->output;
}

void fuse_attention(Rewriter& graph, Attention c) {
  const auto query = graph.writer<Rope>(c.query);
  const auto key = graph.writer<Rope>(c.key);
  const bool keys_agree = !c.key || (query && key && same(query->rotation, key->rotation) &&
                                     key->head_size == c.head_size);
  if (query && query->head_size == c.head_size && keys_agree) {
    c.rotation = query->rotation;
    c.query = graph.take(query).input;
    if (key) c.key = graph.take(key).input;
  }
  take_norm_before(graph, c.query, c.head_size, c.query_norm);
  take_norm_before(graph, c.key, c.head_size, c.key_norm);
  if (!c.sinks) take_gate_after(graph, c.output, Activation::Sigmoid, c.gate);
  graph.replace(c);
}

void fuse_delta(Rewriter& graph, GatedDelta c) {
  const auto conv = graph.writer<CausalConv>(c.qkv);
  if (conv && conv->activation == Activation::Silu) {
    c.convolution = graph.take(conv).convolution;
    c.qkv = conv->input;
  }
  const auto norm = graph.reader<RmsNorm>(c.output);
  if (norm && norm->norm.weight.size() == c.head_size && same(norm->input, c.output)) {
    c.norm = graph.take(norm).norm;
    c.output = norm->output;
  }
  take_gate_after(graph, c.output, Activation::Silu, c.gate);
  graph.replace(c);
}

void fuse_convolution(Rewriter& graph, CausalConv c) {
  const auto gate = graph.writer<Gate>(c.input);
  if (gate && gate->is_plain() && gate->activation == Activation::Identity) {
    c.input_gate = graph.take(gate).gate;
    c.input = gate->input;
  }
  take_gate_after(graph, c.output, Activation::Identity, c.output_gate);
  graph.replace(c);
}

// The rules for products run in this order, and each assumes that the later ones have not.

void fuse_bias(Rewriter& graph, AddBias c) {
  const auto linear = graph.writer<Linear>(c.input);
  if (!linear || linear->products[0].bias) return;
  Linear fused = graph.take(linear);
  fused.products[0].bias = c.bias;
  fused.products[0].output = c.output;
  graph.replace(fused);
}

void fuse_residual(Rewriter& graph, Add c) {
  if (!graph.writer<Linear>(c.right)) std::swap(c.left, c.right);
  const auto linear = graph.writer<Linear>(c.right);
  if (!linear || linear->products[0].residual) return;
  Linear fused = graph.take(linear);
  fused.products[0].residual = c.left;
  fused.products[0].output = c.output;
  graph.replace(fused);
}

void fuse_gated_linear(Rewriter& graph, Gate c) {
  const auto is_plain = [](Rewriter::Found<Linear> linear) {
    return linear && !linear->products[0].bias && !linear->products[0].residual;
  };
  const auto gate = graph.writer<Linear>(c.gate);
  const auto up = graph.writer<Linear>(c.input);
  if (!c.is_plain() || !is_plain(gate) || !is_plain(up) || !same(gate->input, up->input)) return;
  graph.replace(GatedLinear{gate->input, graph.take(gate).products[0].weight,
                            graph.take(up).products[0].weight, c.activation, c.output});
}

void fuse_gated_experts(Rewriter& graph, Gate c) {
  const auto gate = graph.writer<ExpertLinear>(c.gate);
  const auto up = graph.writer<ExpertLinear>(c.input);
  if (!c.is_plain() || !gate || !up || gate->gate != nullptr || up->gate != nullptr) return;
  if (!same(gate->input, up->input) || !same(gate->experts, up->experts)) return;
  graph.replace(ExpertLinear{up->input, up->experts, graph.take(up).weight, c.output,
                             graph.take(gate).weight, c.activation});
}

void fuse_siblings(Rewriter& graph, Linear c) {
  for (const auto sibling : graph.later_readers<Linear>(c.input)) {
    // A residual might not be ready at the first product's place.
    if (!same(sibling->input, c.input) || sibling->products[0].residual) continue;
    if (sibling->products.size() > 1 || c.products.size() == Linear::max_products) continue;
    c.products.push_back(graph.take(sibling).products[0]);
    if (!graph.replace(c, Rewriter::Place::First)) c.products.pop_back();
  }
}

template <typename Product>
void fuse_input_norm(Rewriter& graph, Product c) {
  take_norm_before(graph, c.input, c.input.width, c.norm);
  graph.replace(c);
}

template <typename Op>
void fuse_sum_after(Rewriter& graph, Add c) {
  if (!graph.writer<Op>(c.right)) std::swap(c.left, c.right);
  const auto found = graph.writer<Op>(c.right);
  if (!found || found->residual) return;
  Op fused = graph.take(found);
  fused.residual = c.left;
  fused.output = c.output;
  graph.replace(fused);
}

void fuse_scale_after_norm(Rewriter& graph, Scale c) {
  const auto norm = graph.writer<RmsNorm>(c.input);
  if (!norm || c.saturates) return;
  RmsNorm fused = graph.take(norm);
  fused.factor *= c.factor;
  fused.output = c.output;
  graph.replace(fused);
}

}  // namespace

void fuse_mixers(std::vector<Command>& commands, const Supports& supports) {
  Rewriter graph(commands, supports);
  graph.apply(fuse_attention);
  graph.apply(fuse_delta);
  graph.apply(fuse_convolution);
  commands = graph.commands();
}

void fuse_products(std::vector<Command>& commands, const Supports& supports) {
  Rewriter graph(commands, supports);
  graph.apply(fuse_bias);
  graph.apply(fuse_residual);
  graph.apply(fuse_gated_linear);
  graph.apply(fuse_gated_experts);
  graph.apply(fuse_siblings);
  graph.apply(fuse_input_norm<Linear>);
  graph.apply(fuse_input_norm<GatedLinear>);
  graph.apply(fuse_sum_after<Mix>);
  graph.apply(fuse_sum_after<RmsNorm>);
  graph.apply(fuse_scale_after_norm);
  commands = graph.commands();
}

}  // namespace gannet
