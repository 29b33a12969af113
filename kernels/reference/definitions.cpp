#include "kernels/reference/definitions.h"

#include <algorithm>
#include <bit>
#include <cassert>
#include <cmath>
#include <functional>
#include <numeric>

#include "kernels/operands.h"
#include "kernels/reference/blocks.h"
#include "kernels/reference/mixers.h"

namespace gannet::reference {
namespace {

Rows load(const View& view) {
  Rows rows(view.rows, view.width);
  for (int t = 0; t < view.rows; ++t) std::ranges::copy(row_of(view, t), rows[t].begin());
  return rows;
}

void store(const Rows& rows, const View& view) {
  assert(rows.count == view.rows && rows.width == view.width);
  for (int t = 0; t < view.rows; ++t) std::ranges::copy(rows[t], row_of(view, t).begin());
}

// Nearly all the reference's time goes here. Separate sums let the compiler use vectors.
float long_dot(ConstRow a, ConstRow b) {
  constexpr size_t lanes = 32;
  assert(a.size() % lanes == 0);
  float sums[lanes] = {};
  for (size_t i = 0; i < a.size(); i += lanes) {
#pragma GCC unroll lanes
    for (size_t lane = 0; lane < lanes; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  return float(std::accumulate(sums, sums + lanes, 0.0));
}

void decode_row(const Weight* weight, int row, Row values, int index = 0) {
  assert(row >= 0 && row < weight->rows);
  const size_t row_bytes = info(weight->format).row_bytes(weight->columns);
  const HostMatrix& matrix = static_cast<const HostWeight*>(weight)->matrix;
  dequantize(matrix.format, matrix.data.subspan(index * matrix.stride + row * row_bytes, row_bytes),
             values);
}

Rows multiply(const Weight* weight, const Rows& input, int index = 0) {
  constexpr int rows_a_task = 8;
  Rows output(input.count, weight->rows);
  const double operations = (input.count + 4.0) * weight->rows * weight->columns;
  in_parallel(divide_up(weight->rows, rows_a_task), operations, [&](int task) {
    const int first = task * rows_a_task;
    Rows decoded(std::min(rows_a_task, weight->rows - first), weight->columns);
    for (int r = 0; r < decoded.count; ++r) decode_row(weight, first + r, decoded[r], index);
    for (int t = 0; t < input.count; ++t) {
      for (int r = 0; r < decoded.count; ++r) {
        output[t][first + r] = weight->scale(index) * long_dot(decoded[r], input[t]);
      }
    }
  });
  return output;
}

Rows normalize(Rows x, const std::optional<Norm>& norm) {
  if (!norm) return x;
  const ConstRow weight = values_of(norm->weight);
  for (size_t first = 0; first < x.values.size(); first += weight.size()) {
    const Row run = Row(x.values).subspan(first, weight.size());
    const double rms = std::sqrt(dot(run, run) / double(run.size()) + norm->epsilon);
    for (size_t i = 0; i < run.size(); ++i) run[i] = float(run[i] / rms * weight[i]);
  }
  return x;
}

Rows rotate(Rows x, int head_size, const std::optional<Rotation>& rotation, int position) {
  if (!rotation) return x;
  const ConstRow frequencies = values_of(rotation->frequencies);
  const bool adjacent = rotation->pairs == Rotation::Pairs::Adjacent;
  for (int t = 0; t < x.count; ++t) {
    for (size_t i = 0; i < frequencies.size(); ++i) {
      const double angle = float(position + t) * frequencies[i];
      const double cos = std::cos(angle) * rotation->magnitude;
      const double sin = std::sin(angle) * rotation->magnitude;
      for (int h = 0; h < x.width / head_size; ++h) {
        const Row head = head_of(x[t], h, head_size);
        float& a = head[adjacent ? 2 * i : i];
        float& b = head[adjacent ? 2 * i + 1 : i + frequencies.size()];
        const auto turned_a = float(a * cos - b * sin);
        b = float(a * sin + b * cos);
        a = turned_a;
      }
    }
  }
  return x;
}

Rows gated(Rows x, const Rows& gate, Activation activation) {
  for (size_t i = 0; i < x.values.size(); ++i) {
    x.values[i] = float(x.values[i] * activate(activation, gate.values[i]));
  }
  return x;
}

Rows gated(Rows x, const View& gate, Activation activation) {
  return gate ? gated(std::move(x), load(gate), activation) : x;
}

Rows plus(Rows x, const View& other) {
  for (int t = 0; other && t < x.count; ++t) {
    std::ranges::transform(x[t], row_of(other, t), x[t].begin(), std::plus());
  }
  return x;
}

Rows plus(Rows x, Vector bias) {
  const View repeated{.buffer = bias.buffer, .rows = x.count, .width = x.width, .stride = 0};
  return plus(std::move(x), repeated);
}

// Indices, from that of the greatest value down. What is not a number comes last.
std::vector<int> ranking(const std::vector<double>& values) {
  std::vector<int> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](int i) { return std::fmax(values[i], -INFINITY); });
  return order;
}

void route(const Routing& routing, ConstRow logits, Row experts, Row weights) {
  std::vector<double> scores(logits.begin(), logits.end());
  if (routing.score == Routing::Score::Softmax) {
    softmax(scores);
  } else {
    std::ranges::transform(scores, scores.begin(), sigmoid);
  }
  std::vector<double> merits = scores;
  for (size_t e = 0; routing.bias && e < merits.size(); ++e)
    merits[e] += values_of(routing.bias)[e];
  if (routing.groups > 1) {
    const auto size = ptrdiff_t(merits.size()) / routing.groups;
    std::vector<double> totals;
    for (auto first = merits.begin(); first != merits.end(); first += size) {
      const std::vector<int> best = ranking({first, first + size});
      totals.push_back(first[best[0]] + first[best[1]]);
    }
    const std::vector<int> groups = ranking(totals);
    for (const int group : std::span(groups).subspan(routing.groups_used)) {
      std::fill_n(merits.begin() + group * size, size, -INFINITY);
    }
  }
  const std::vector<int> order = ranking(merits);
  double sum = 0;
  for (size_t slot = 0; slot < experts.size(); ++slot) sum += scores[order[slot]];
  const double divisor = routing.normalize ? std::max<double>(sum, Route::least_sum) : 1;
  for (size_t slot = 0; slot < experts.size(); ++slot) {
    experts[slot] = float(order[slot]);
    weights[slot] = float(scores[order[slot]] / divisor * routing.factor);
  }
}

void shortlist(ConstRow input, Row output) {
  auto to = output.begin();
  for (int hand = 0; hand < Shortlist::hands; ++hand) {
    std::vector<double> values;
    for (size_t column = hand; column < input.size(); column += Shortlist::hands) {
      values.push_back(std::isfinite(input[column]) ? input[column] : INFINITY);
    }
    const std::vector<int> order = ranking(values);
    for (const int deal : std::span(order).first(Shortlist::picks)) {
      *to++ = float(values[deal]);
      *to++ = float(deal * Shortlist::hands + hand);
    }
  }
}

void multiply_experts(const ExpertLinear& c, const Rounding& rounding) {
  for (int index = 0; index < c.weight->count; ++index) {
    Rows input(0, c.weight->columns);
    std::vector<Row> outputs;
    for (int t = 0; t < c.input.rows; ++t) {
      for (int slot = 0; slot < c.slots(); ++slot) {
        if ((c.experts ? int(row_of(c.experts, t)[slot]) : slot) != index) continue;
        const Row own = head_of(row_of(c.input, t), c.shares_input() ? 0 : slot, input.width);
        input.values.insert(input.values.end(), own.begin(), own.end());
        outputs.push_back(head_of(row_of(c.output, t), slot, c.weight->rows));
        ++input.count;
      }
    }
    if (outputs.empty()) continue;
    input = rounded(std::move(input), rounding);
    Rows products = multiply(c.weight, input, index);
    if (c.gate != nullptr) products = gated(products, multiply(c.gate, input, index), c.activation);
    for (int i = 0; i < input.count; ++i) std::ranges::copy(products[i], outputs[i].begin());
  }
}

Rows scaled(Rows x, float factor, bool saturates = false) {
  for (float& value : x.values) value = factor * (saturates ? std::tanh(value / factor) : value);
  return x;
}

Rows hadamard(const Hadamard& c, const Rows& input) {
  Rows output(input.count, input.width);
  const ConstRow signs = values_of(c.signs);
  const size_t size = c.block_size;
  in_parallel(input.count, double(input.values.size() * size), [&](int t) {
    for (size_t i = 0; i < size_t(input.width); ++i) {
      double sum = 0;
      for (size_t first = i / size * size, j = 0; j < size; ++j) {
        const float term = input[t][first + j] * signs[(c.inverse ? i : first + j) % signs.size()];
        sum += std::popcount(i & j) % 2 == 0 ? term : -term;
      }
      output[t][i] = float(sum / std::sqrt(size));
    }
  });
  return output;
}

struct Definitions {
  std::span<const Token> tokens;
  const Segment& segment;  // Of a command that looks back. Its views have only that segment's rows.
  const Rounding& rounding;

  void operator()(const GetRows& c) const {
    for (int t = 0; t < c.output.rows; ++t) decode_row(c.table, tokens[t], row_of(c.output, t));
  }
  void operator()(const Linear& c) const {
    const Rows input = rounded(normalize(load(c.input), c.norm), rounding);
    for (const Linear::Product& p : c.products) {
      store(plus(plus(multiply(p.weight, input), p.bias), p.residual), p.output);
    }
  }
  void operator()(const GatedLinear& c) const {
    const Rows input = rounded(normalize(load(c.input), c.norm), rounding);
    store(gated(multiply(c.up, input), multiply(c.gate, input), c.activation), c.output);
  }
  void operator()(const Route& c) const {
    // Devices score in f32, and so cannot tell apart logits that are this near.
    const Rows logits = nudged(load(c.logits), rounding.seed, 0x1p-18f, 0x1p-18f);
    for (int t = 0; t < c.logits.rows; ++t) {
      route(c.routing, logits[t], row_of(c.experts, t), row_of(c.weights, t));
    }
  }
  void operator()(const ExpertLinear& c) const { multiply_experts(c, rounding); }
  void operator()(const Mix& c) const {
    Rows sums(c.output.rows, c.output.width);
    for (int t = 0; t < sums.count; ++t) {
      for (int i = 0; i < c.input.width; ++i) {
        sums[t][i % sums.width] += row_of(c.weights, t)[i / sums.width] * row_of(c.input, t)[i];
      }
    }
    store(plus(std::move(sums), c.residual), c.output);
  }
  void operator()(const RmsNorm& c) const {
    store(scaled(plus(normalize(load(c.input), c.norm), c.residual), c.factor), c.output);
  }
  void operator()(const Scale& c) const {
    store(scaled(load(c.input), c.factor, c.saturates), c.output);
  }
  void operator()(const Concat& c) const {
    for (int t = 0; t < c.output.rows; ++t) {
      auto to = row_of(c.output, t).begin();
      for (int part = 0; part < c.parts; ++part) {
        for (const View& side : {c.left, c.right}) {
          to = std::ranges::copy(head_of(row_of(side, t), part, side.width / c.parts), to).out;
        }
      }
    }
  }
  void operator()(const Rope& c) const {
    store(rotate(load(c.input), c.head_size, c.rotation, segment.position), c.output);
  }
  void operator()(const Temperature& c) const {
    Rows x = load(c.input);
    for (int t = 0; t < x.count; ++t) {
      const int periods = (segment.position + t) / c.period;
      for (float& value : x[t]) value = float(value * (1 + c.growth * std::log1p(periods)));
    }
    store(x, c.output);
  }
  void operator()(const Hadamard& c) const { store(hadamard(c, load(c.input)), c.output); }
  void operator()(const Add& c) const { store(plus(load(c.left), c.right), c.output); }
  void operator()(const AddBias& c) const {
    Rows x = load(c.input);
    const int part = c.part_width();
    for (int t = 0; t < x.count; ++t) {
      for (int i = 0; i < x.width; ++i) {
        const int expert = c.experts ? int(row_of(c.experts, t)[i / part]) : 0;
        x[t][i] += values_of(c.bias)[expert * part + i % part];
      }
    }
    store(x, c.output);
  }
  void operator()(const Gate& c) const {
    Rows x = load(c.input);
    for (int t = 0; t < x.count; ++t) {
      for (int i = 0; i < x.width; ++i) {
        const double gate = row_of(c.gate, t)[i / c.run()], g = std::fmin(gate, c.limit);
        x[t][i] = float(c.limit == 0 ? x[t][i] * activate(c.activation, gate)
                                     : g * sigmoid(Gate::limited_slope * g) *
                                           (std::clamp(x[t][i], -c.limit, c.limit) + 1));
      }
    }
    store(x, c.output);
  }
  void operator()(const Attention& c) const {
    const auto prepare = [&](const View& view, const std::optional<Norm>& norm) {
      return rotate(normalize(load(view), norm), c.head_size, c.rotation, segment.position);
    };
    if (c.key) append(c, Plane::Keys, prepare(c.key, c.key_norm), segment);
    if (c.value) append(c, Plane::Values, load(c.value), segment);
    Rows mixed = attend(c, rounded(prepare(c.query, c.query_norm), rounding), segment);
    store(gated(std::move(mixed), c.gate, Activation::Sigmoid), c.output);
  }
  void operator()(const CausalConv& c) const {
    Rows x = gated(load(c.input), c.input_gate, Activation::Identity);
    x = convolve(std::move(x), c.convolution, c.activation, segment);
    store(gated(std::move(x), c.output_gate, Activation::Identity), c.output);
  }
  void operator()(const GatedDelta& c) const {
    Rows x = load(c.qkv);
    if (c.convolution) x = convolve(std::move(x), *c.convolution, Activation::Silu, segment);
    x = normalize(delta_rule(c, std::move(x), segment), c.norm);
    store(gated(std::move(x), c.gate, Activation::Silu), c.output);
  }
  void operator()(const Shortlist& c) const {
    for (int t = 0; t < c.input.rows; ++t) shortlist(row_of(c.input, t), row_of(c.output, t));
  }
};

}  // namespace

void run(const Command& command, const Step& step, const Rounding& rounding) {
  if (!looks_back(command)) return std::visit(Definitions{step.tokens, {}, rounding}, command);
  int first_row = 0;
  for (const Segment& segment : step.segments) {
    Command part = command;
    for (View* view : operands(part).views()) {
      view->offset += size_t(first_row) * view->stride;
      view->rows = segment.rows;
    }
    std::visit(Definitions{step.tokens, segment, rounding}, part);
    first_row += segment.rows;
  }
  assert(first_row == outputs(command).front().rows);
}

}  // namespace gannet::reference
