#include "tests/support/file_forms.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "tests/support/random.h"

namespace gannet::test {
namespace {

void join(TinyModel& model, const std::string& whole, const std::vector<std::string>& parts,
          const std::string& ending) {
  for (int layer = 0; model.tensors.contains(fmt::format("blk.{}.attn_norm.weight", layer));
       ++layer) {
    const auto name = [&](const std::string& of) {
      return fmt::format("blk.{}.{}.{}", layer, of, ending);
    };
    const auto has = [&](const std::string& part) { return model.tensors.contains(name(part)); };
    if (!std::ranges::all_of(parts, has)) continue;
    TinyModel::Tensor joined = model.tensors.extract(name(parts[0])).mapped();
    for (const std::string& part : std::span(parts).subspan(1)) {
      const TinyModel::Tensor next = model.tensors.extract(name(part)).mapped();
      joined.shape.back() += next.shape.back();
      joined.data.insert(joined.data.end(), next.data.begin(), next.data.end());
    }
    model.tensors[name(whole)] = joined;
  }
}

// Head b * key_heads + a goes to place a * each + b.
std::vector<float> grouped(std::span<const float> row, size_t heads) {
  constexpr size_t key_heads = 2;
  const size_t size = row.size() / heads, each = heads / key_heads;
  std::vector<float> moved(row.size());
  for (size_t head = 0; head < heads; ++head) {
    std::ranges::copy(row.subspan(head * size, size),
                      &moved[(head % key_heads * each + head / key_heads) * size]);
  }
  return moved;
}

// The transform is orthogonal, so a row and an input that both pass through it keep their product.
void fold_rows(TinyModel::Tensor& tensor, const std::vector<int32_t>& signs, size_t block_size,
               int value_heads) {
  const std::span all(reinterpret_cast<float*>(tensor.data.data()), tensor.data.size() / 4);
  for (size_t first = 0; first < all.size(); first += signs.size()) {
    const std::span<float> row = all.subspan(first, signs.size());
    const std::vector<float> plain =
        value_heads > 0 ? grouped(row, value_heads) : std::vector(row.begin(), row.end());
    for (size_t i = 0; i < row.size(); ++i) {
      double sum = 0;
      for (size_t start = i - i % block_size, j = 0; j < block_size; ++j) {
        const int sign = std::popcount(i % block_size & j) % 2 == 0 ? 1 : -1;
        sum += double(plain[start + j]) * sign * signs[start + j];
      }
      row[i] = float(sum / std::sqrt(block_size));
    }
  }
}

bool is_foldable(const std::string& name, const TinyModel::Tensor& tensor) {
  const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
  return tensor.shape.size() > 1 &&
         std::ranges::none_of(std::vector{"gate_inp", "ssm_alpha", "ssm_beta", "conv1d"}, has);
}

}  // namespace

void join_qkv(TinyModel& model, const std::string& ending) {
  join(model, "attn_qkv", {"attn_q", "attn_k", "attn_v"}, ending);
}

void fuse_qkv(TinyModel& model) {
  join_qkv(model, "weight");
  join_qkv(model, "bias");
}

void fuse_delta_nets(TinyModel& model) {
  join(model, "attn_qkv_gate", {"attn_qkv", "attn_gate"}, "weight");
  join(model, "ssm_beta_alpha", {"ssm_beta", "ssm_alpha"}, "weight");
}

void add_draft_layer(TinyModel& model) {
  model.keys.set("qwen35.block_count", 4u);
  model.keys.set("qwen35.nextn_predict_layers", 1u);
  for (const auto& [name, tensor] : std::map(model.tensors)) {
    if (name.starts_with("blk.1.")) model.tensors["blk.3." + name.substr(6)] = tensor;
  }
  model.tensors["blk.3.nextn.eh_proj.weight"] = model.tensors["blk.1.ffn_down.weight"];
  model.tensors["blk.3.nextn.enorm.weight"] = model.tensors["blk.1.attn_norm.weight"];
}

TinyModel split_off_head(TinyModel& model) {
  const auto projection = std::ranges::find_if(
      model.tensors, [](const auto& each) { return each.first.ends_with("eh_proj.weight"); });
  const std::string prefix = projection->first.substr(0, projection->first.find("nextn"));
  TinyModel head = model;
  std::erase_if(model.tensors, [&](const auto& each) { return each.first.starts_with(prefix); });
  std::erase_if(head.tensors, [&](const auto& each) {
    return each.first.starts_with("blk.") && !each.first.starts_with(prefix);
  });
  return head;
}

void fold(TinyModel& model, const FoldOptions& options) {
  Random random;
  std::map<int64_t, std::vector<int32_t>> signs;
  std::vector<std::string> names;
  for (auto& [name, tensor] : model.tensors) {
    if (!is_foldable(name, tensor)) continue;
    std::vector<int32_t>& own = signs[tensor.shape[0]];
    while (std::ssize(own) < tensor.shape[0]) {
      own.push_back(options.has_signs ? 2 * random.below(2) - 1 : 1);
    }
    fold_rows(tensor, own, options.block_size,
              name.ends_with("ssm_out.weight") ? options.value_heads : 0);
    if (name != "token_embd.weight") names.push_back(name);
  }
  const auto set = [&](const std::string& key, const auto& value) {
    model.keys.set("prism.hadamard." + key, value);
  };
  const bool tied = !model.tensors.contains("output.weight");
  set("version", tied ? 2u : 1u);
  if (tied) set("tied_output", true);
  set("block_size", options.block_size);
  set("transform", "normalized-sylvester-walsh-hadamard");
  set("axis", "input-last-dimension");
  set("weight_names", names);
  set("inverse_weight_names", std::vector<std::string>{"token_embd.weight"});
  if (options.value_heads > 0) set("gdn_v_grouped", true);
  set("sign_mode", options.has_signs ? "explicit" : "identity");
  if (!options.has_signs) return;
  std::vector<int32_t> widths, values;
  for (const auto& [width, run] : signs) {
    widths.push_back(int32_t(width));
    values.insert(values.end(), run.begin(), run.end());
  }
  set("sign_widths", widths);
  set("sign_values", values);
}

}  // namespace gannet::test
