#include "engine/files/convert/tensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "kernels/base/error.h"
#include "kernels/reference/blocks.h"

namespace gannet::convert {
namespace {

using quantizing::SourceTensor;

// In this order. A ^ stands for the start of the name.
constexpr std::pair<std::string_view, std::string_view> spellings[] = {
    {"^base_model.model.", "^"},
    {"^language_model.model.", "^"},
    {"^language_model.", "^"},
    {"^model.language_model.", "^"},
    {"^model.", "^"},
    {"^embedding_norm.", "^norm."},
    {".operator_norm.", ".input_layernorm."},
    {".ffn_norm.", ".post_attention_layernorm."},
    {".self_attn.out_proj.", ".self_attn.o_proj."},
    {".self_attn.gate_proj.", ".self_attn.g_proj."},
    {".q_layernorm.", ".q_norm."},
    {".k_layernorm.", ".k_norm."},
    {".feed_forward.", ".mlp."},
    {".block_sparse_moe.", ".mlp."},
    {".w1.", ".gate_proj."},
    {".w2.", ".down_proj."},
    {".w3.", ".up_proj."},
};

std::string as_llama_spells(const std::string& given) {
  std::string name = "^" + given;
  for (const auto& [other, own] : spellings) {
    if (const size_t at = name.find(other); at != name.npos) name.replace(at, other.size(), own);
  }
  return name.substr(1);
}

bool is_of_no_use(std::string_view name) {
  return name.ends_with("rotary_emb.inv_freq") ||  // Old checkpoints store this constant.
         name.starts_with("visual.") || name.starts_with("vision_tower.") ||
         name.starts_with("multi_modal_projector.");
}

// Reads `values`, which lie `stride` apart, from value `first` of the tensor on.
void read_values(const StoredTensor& from, int64_t first, std::span<float> values,
                 int64_t stride = 1) {
  const size_t size = info(from.format).block_bytes;
  if (stride == 1) return dequantize(from.format, from.data.subspan(first * size), values);
  std::vector<std::byte> gathered(values.size() * size);
  for (size_t i = 0; i < values.size(); ++i) {
    std::memcpy(&gathered[i * size], &from.data[(first + i * stride) * size], size);
  }
  dequantize(from.format, gathered, values);
}

SourceTensor described(const StoredTensor& from, std::string name, std::vector<int64_t> shape) {
  return {.name = std::move(name),
          .shape = std::move(shape),
          .origin = fmt::format("{}: tensor {}", from.file, from.name),
          .release = [from] { from.mapping->release(from.data); }};
}

}  // namespace

TensorPlanner::TensorPlanner(std::string folder, const Checkpoint& checkpoint,
                             std::function<double(int64_t)> pair_factor)
    : folder_(std::move(folder)), pair_factor_(std::move(pair_factor)) {
  for (const auto& [name, tensor] : checkpoint) {
    if (!checkpoint_.emplace(as_llama_spells(name), tensor).second) {
      fail("{}: tensor {} is there under two names", folder_, name);
    }
  }
}

const StoredTensor& TensorPlanner::find(const std::string& source) const {
  if (!has(source)) fail("{}: tensor {} is missing", folder_, source);
  return checkpoint_.at(source);
}

int64_t TensorPlanner::length(const std::string& source, size_t axis) const {
  const Shape& shape = find(source).shape;
  return axis < shape.size() ? shape[axis] : 1;
}

bool TensorPlanner::are_equal(const std::string& source, const std::string& other) const {
  return has(source) && std::ranges::equal(find(source).data, find(other).data);
}

const StoredTensor& TensorPlanner::take(const std::string& source, const Shape& shape) {
  const StoredTensor& found = find(source);
  if (found.shape != shape) {
    fail("{}: tensor {} has the shape [{}], but config.json implies [{}]", found.file, found.name,
         fmt::join(found.shape, ", "), fmt::join(shape, ", "));
  }
  used_.insert(source);
  return found;
}

// GGUF has the contiguous axis first, and leaves out a convolution kernel's middle axis of 1.
void TensorPlanner::plan(const std::string& source, std::string name, const Shape& shape,
                         const Change& change) {
  if (is_adapter() && !name.ends_with(".lora_a") && !name.ends_with(".lora_b")) return;
  const StoredTensor& from = take(source, shape);
  const bool is_vector = shape.size() == 1;
  const int64_t rows = change.row_count > 0 ? change.row_count : shape.front();
  SourceTensor& tensor = planned_.emplace_back(
      described(from, std::move(name), is_vector ? shape : Shape{shape.back(), rows}));
  tensor.read = [from, row_order = is_vector ? Order() : change.rows,
                 column_order = is_vector ? change.rows : change.columns,
                 changed = change.values](int64_t row, std::span<float> values) {
    read_values(from, (row_order ? row_order(row) : row) * std::ssize(values), values);
    if (column_order) {
      const std::vector<float> stored(values.begin(), values.end());
      for (size_t i = 0; i < values.size(); ++i) values[i] = stored[column_order(int64_t(i))];
    }
    if (changed) std::ranges::transform(values, values.begin(), changed);
  };
}

void TensorPlanner::plan_b(const std::string& source, const std::string& name, int64_t rows,
                           int64_t rank, const Change& change) {
  plan(source, name + ".weight.lora_b", {rows, rank},
       {.rows = change.rows,
        .row_count = change.row_count,
        .values = [factor = float(pair_factor_(rank))](float x) { return factor * x; }});
}

void TensorPlanner::plan_matrix(const std::string& source, const std::string& name, int64_t rows,
                                int64_t columns, const Change& change) {
  if (!is_adapter()) return plan(source + ".weight", name + ".weight", {rows, columns}, change);
  pass_over(source + ".base_layer.weight");  // PEFT saves a copy of some that it adapts.
  const std::string a = source + ".lora_A.weight";
  if (!has(a)) return;
  plan(a, name + ".weight.lora_a", {length(a, 0), columns}, {.columns = change.columns});
  plan_b(source + ".lora_B.weight", name, rows, length(a, 0), change);
}

void TensorPlanner::plan_embedding(const std::string& source, const std::string& name, int64_t rows,
                                   int64_t columns) {
  plan_matrix(source, name, rows, columns);
  const std::string a = source + ".lora_embedding_A";
  if (!is_adapter() || !has(a)) return;
  const int64_t rank = length(a, 0);
  const StoredTensor& from = take(a, {rank, rows});
  planned_.emplace_back(described(from, name + ".weight.lora_a", {rank, rows})).read =
      [from, rows](int64_t token, std::span<float> values) {
        read_values(from, token, values, rows);
      };
  plan_b(source + ".lora_embedding_B", name, columns, rank, {});
}

// The source has, for each expert, `parts` matrices of the shape `each`, one below the other.
void TensorPlanner::plan_joined_experts(const std::string& source, std::string name,
                                        const Shape& each, int64_t count, int parts, int part,
                                        bool is_transposed) {
  const int64_t rows = each[0], columns = each[1], all_rows = parts * rows;
  const StoredTensor& from = take(
      source, is_transposed ? Shape{count, columns, all_rows} : Shape{count, all_rows, columns});
  planned_.emplace_back(described(from, std::move(name), {columns, rows, count})).read =
      [=](int64_t row, std::span<float> values) {
        const int64_t start = row / rows * all_rows * columns, own = part * rows + row % rows;
        read_values(from, start + (is_transposed ? own : own * columns), values,
                    is_transposed ? all_rows : 1);
      };
}

// Each expert has tensors of its own, or all share two. Qwen3-VL stores those transposed.
int64_t TensorPlanner::plan_experts(const std::string& source, const std::string& prefix,
                                    int64_t count, int64_t width) {
  if (const std::string both = source + "gate_up_proj", down = source + "down_proj"; has(both)) {
    const bool is_transposed = length(both, 2) != width || length(down, 1) != width;
    const int64_t hidden = length(down, is_transposed ? 1 : 2);
    for (const int part : {0, 1}) {
      plan_joined_experts(both, prefix + (part == 0 ? "ffn_gate" : "ffn_up") + "_exps.weight",
                          {hidden, width}, count, 2, part, is_transposed);
    }
    plan_joined_experts(down, prefix + "ffn_down_exps.weight", {width, hidden}, count, 1, 0,
                        is_transposed);
    return hidden;
  }
  const int64_t hidden = length(source + "0.gate_proj.weight", 0);
  for (const std::string_view kind : {"gate", "up", "down"}) {
    const Shape each = kind == "down" ? Shape{width, hidden} : Shape{hidden, width};
    std::vector<StoredTensor> experts;
    for (int64_t i = 0; i < count; ++i) {
      experts.push_back(take(fmt::format("{}{}.{}_proj.weight", source, i, kind), each));
    }
    SourceTensor& stack = planned_.emplace_back(described(
        experts[0], fmt::format("{}ffn_{}_exps.weight", prefix, kind), {each[1], each[0], count}));
    stack.origin += ", or that of another expert,";
    stack.read = [experts, rows = each[0]](int64_t row, std::span<float> values) {
      read_values(experts[row / rows], row % rows * std::ssize(values), values);
    };
    stack.release = [experts] {
      for (const StoredTensor& expert : experts) expert.mapping->release(expert.data);
    };
  }
  return hidden;
}

std::vector<SourceTensor> TensorPlanner::finish(std::string_view architecture) {
  for (const auto& [name, tensor] : checkpoint_) {
    if (used_.contains(name) || is_of_no_use(name)) continue;
    fail("{}: tensor {} has no place in a {} {}", tensor.file, tensor.name, architecture,
         is_adapter() ? "adapter: merge that into its model" : "model");
  }
  if (planned_.empty()) fail("{}: it adapts nothing of the language model", folder_);
  return std::move(planned_);
}

}  // namespace gannet::convert
