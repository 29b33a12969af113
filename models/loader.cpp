#include "models/loader.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>

#include "kernels/reference/blocks.h"
#include "models/unread_keys.h"

namespace gannet {
namespace {

constexpr int64_t max_count = 1 << 30;  // Sums and products of two fit 64 bits.

// Axes of length one may be missing at the end of either.
bool fits(std::vector<int64_t> found, std::vector<int64_t> expected) {
  const size_t axes = std::max(found.size(), expected.size());
  found.resize(axes, 1);
  expected.resize(axes, 1);
  return std::ranges::equal(found, expected, [](int64_t length, int64_t wanted) {
    return length >= 1 && length <= max_count && (length == wanted || wanted == Loader::any);
  });
}

std::string shape_text(const std::vector<int64_t>& shape) {
  std::string text;
  for (const int64_t length : shape) {
    text += (text.empty() ? "" : ", ") + (length == Loader::any ? "any" : std::to_string(length));
  }
  return "[" + text + "]";
}

}  // namespace

Loader::Loader(const gguf::File& file, std::string_view architecture, const gguf::File* head_file)
    : file_(file),
      head_file_(head_file),
      blueprint_{{.file = file.name(), .architecture = std::string(architecture)}} {
  experts_ = count("expert_count", 0, 0);
  if (count("attention.causal", 1, 0) == 0) fail("this is an encoder, which writes no text");
  draft_layers_ = count("nextn_predict_layers", 0, 0);
  const int blocks = count("block_count", {}, draft_layers_ + 1);
  if (!is_draft_layer(blocks - 1)) draft_layers_ = 0;
  info_.layers = blocks - draft_layers_;
  info_.trained_context = count("context_length");
  if (draft_layers_ > 0 && !has("blk.0.attn_norm.weight")) {
    fail("this file holds only a model's draft layers");
  }
}

// A file that has lost its draft layer may still have the key, whether or not it counts the block.
bool Loader::is_draft_layer(int block) const {
  const std::string prefix = fmt::format("blk.{}.", block);
  return !has(prefix + "attn_norm.weight") ||
         std::ranges::any_of(file_.tensors(), [&](const gguf::Tensor& tensor) {
           return tensor.name.starts_with(prefix + "nextn.");
         });
}

const gguf::Tensor* Loader::find(std::string_view tensor) const {
  return (blueprint_.head && tensor.starts_with("blk.") ? *head_file_ : file_).find(tensor);
}

std::string Loader::full_key(std::string_view key) const {
  return fmt::format("{}.{}", info_.architecture, key);
}

int Loader::checked_count(std::string_view key, std::optional<int64_t> value, int least) {
  if (!value) fail("key {} is missing", full_key(key));
  if (*value < least || *value > max_count) {
    fail("key {} is {}, and should be from {} to {}", full_key(key), *value, least, max_count);
  }
  return int(*value);
}

int Loader::count(std::string_view key, std::optional<int> fallback, int least) {
  const std::optional<int64_t> value = file_.metadata().integer(obey(full_key(key)));
  return checked_count(key, value ? value : std::optional<int64_t>(fallback), least);
}

int Loader::count_in_layer(std::string_view key, int layer, std::optional<int> fallback,
                           int least) {
  const gguf::Value* value = file_.metadata().find(full_key(key));
  if (value == nullptr || !value->is_array) return count(key, fallback, least);
  const std::span<const int64_t> counts = file_.metadata().integers(obey(full_key(key)));
  if (counts.size() < size_t(layers())) {
    fail("key {} has {} values for {} layers", full_key(key), counts.size(), layers());
  }
  // A list may leave the draft head out. That has attention and experts, if any layer has.
  const bool is_listed = size_t(layer) < counts.size();
  return checked_count(key, is_listed ? counts[layer] : std::ranges::max(counts), least);
}

float Loader::real(std::string_view key, std::optional<float> fallback) {
  const std::optional<double> stored = file_.metadata().real(obey(full_key(key)));
  if (!stored && !fallback) fail("key {} is missing", full_key(key));
  const auto value = float(stored.value_or(fallback.value_or(0)));
  if (!std::isfinite(value) || value < 0) fail("key {} cannot be {}", full_key(key), value);
  return value;
}

std::string_view Loader::text(std::string_view key, std::string_view fallback) {
  return file_.metadata().string(obey(full_key(key))).value_or(fallback);
}

const gguf::Tensor& Loader::open(std::string_view name, const std::vector<int64_t>& shape) {
  const gguf::Tensor* tensor = find(name);
  if (tensor == nullptr && embedding_file_ != nullptr) tensor = embedding_file_->find(name);
  if (tensor == nullptr) fail("tensor {} is missing", name);
  if (!fits(tensor->shape, shape)) {
    fail("tensor {} has the shape {}, not {}", name, shape_text(tensor->shape), shape_text(shape));
  }
  if (!is_runnable(tensor->format)) {
    fail("tensor {} is {}, a format that gannet does not run", name, info(tensor->format).name);
  }
  if (opened_.insert(tensor).second) {
    counted().parameters += tensor->element_count();
    counted().weight_bytes += tensor->data.size();
  }
  return *tensor;
}

StoredMatrix Loader::matrix(std::string_view name, int64_t columns, int64_t rows, int64_t count) {
  std::vector shape{columns, rows};
  if (count != 1) shape.push_back(count);
  const gguf::Tensor& tensor = open(name, shape);
  const auto width = int(tensor.shape[0]);
  if (width % 32 != 0) {
    fail("tensor {} has rows of {} values, and gannet needs a multiple of 32", name, width);
  }
  const auto height = int(tensor.element_count() / width / count);
  if (height * count > max_count) fail("tensor {} has too many rows", name);
  return {.matrix = {tensor.format, height, width, tensor.data, tensor.mapping, int(count),
                     tensor.data.size() / count},
          .source = &tensor,
          .names = {{std::string(name), height, 0}}};
}

StoredMatrix Loader::scaled_matrix(const std::string& name, int64_t columns, int64_t rows,
                                   int64_t count) {
  StoredMatrix stored = matrix(name + ".weight", columns, rows, count);
  if (const gguf::Tensor* scale = find(name + ".scale")) {
    std::vector<float>& scales = stored.matrix.scales;
    scales = values(scale->name, {scale->element_count() == 1 ? 1 : count});
    scales.resize(count, scales[0]);
  }
  return stored;
}

StoredMatrix Loader::layer_embedding(int64_t columns, int64_t rows) {
  constexpr std::string_view name = "per_layer_token_embd.weight";
  std::filesystem::path path = file_.name();
  if (const std::string own = path.filename().string(); !has(name) && own.starts_with("no-ple-")) {
    path.replace_filename(own.substr(3));
    if (!exists(path)) fail("tensor {} is in {}, which is missing", name, path.string());
    embedding_file_ = &open_beside(path);
  }
  return matrix(name, columns, rows);
}

const gguf::File& Loader::open_beside(const std::filesystem::path& path) {
  return *blueprint_.other_files.emplace_back(std::make_unique<gguf::File>(path));
}

void Loader::pass_over(std::string_view tensor) {
  if (const gguf::Tensor* found = file_.find(tensor)) opened_.insert(found);
}

std::vector<float> Loader::values(std::string_view name, const std::vector<int64_t>& shape) {
  const gguf::Tensor& tensor = open(name, shape);
  std::vector<float> values(tensor.element_count());
  dequantize(tensor.format, tensor.data, values);
  counted().bytes_per_token += tensor.data.size();
  return values;
}

const Weight& Loader::add(const StoredMatrix& stored, Device::Use use) {
  return add(stored, use, stored.matrix.count);
}

const Weight& Loader::add_experts(const StoredMatrix& stored, int used) {
  return add(stored, Device::Use::Product, used);
}

const Weight& Loader::add(const StoredMatrix& stored, Device::Use use, int used) {
  auto& weight = *blueprint_.matrices.emplace_back(std::make_unique<Blueprint::Matrix>(stored));
  weight.stored.matrix.number = blueprint_.matrices.size() - 1;
  counted().quantized |= info(weight.format).quantized();
  if (use != Device::Use::Lookup) count_product(weight, used);
  return weight;
}

void Loader::count_product(const Weight& weight, int used) {
  counted().bytes_per_token += info(weight.format).row_bytes(weight.columns) * weight.rows * used;
  counted().flops_per_token += 2 * int64_t(weight.rows) * weight.columns * used;
}

Vector Loader::add(std::span<const float> values) {
  return {blueprint_.vectors.emplace_back(std::make_unique<Blueprint::Values>(values)).get()};
}

// Vision, audio, the drafting of tokens, and the scaling of activations and caches in 4 or 8 bits.
bool Loader::is_for_another_task(std::string_view tensor) const {
  for (const std::string_view prefix : {"v.", "a.", "mm.", "mtp."}) {
    if (tensor.starts_with(prefix)) return true;
  }
  for (const std::string_view suffix : {".input_scale", ".k_scale", ".v_scale"}) {
    if (tensor.ends_with(suffix)) return true;
  }
  int layer = -1;
  if (tensor.starts_with("blk."))
    std::from_chars(tensor.data() + 4, tensor.data() + tensor.size(), layer);
  return layer >= layers() && layer < layers() + draft_layers_;
}

void Loader::begin_head(Graph model) {
  const gguf::Metadata& keys = head_file_->metadata();
  if (const auto own = keys.string("general.architecture"); own != info_.architecture) {
    fail("the draft head is for {}, not {}", own.value_or("no architecture"), info_.architecture);
  }
  const auto tokens = keys.strings("tokenizer.ggml.tokens");
  if (!tokens.empty() && tokens.size() != metadata().strings("tokenizer.ggml.tokens").size()) {
    fail("the draft head is for another vocabulary, of {} tokens", tokens.size());
  }
  ModelInfo head{.file = head_file_->name(),
                 .architecture = info_.architecture,
                 .layers = 1,
                 .vocabulary_size = model.logits().width,
                 .trained_context = info_.trained_context};
  if (head_file_ != &file_) head.parts = head_file_->parts();
  blueprint_.graph = std::move(model);
  blueprint_.head = {std::move(head)};
}

Blueprint Loader::finish(Graph last) {
  (blueprint_.head ? blueprint_.head->graph : blueprint_.graph) = std::move(last);
  const Graph& graph = blueprint_.graph;
  refuse_unread_keys(metadata(), info_.architecture, read_keys_);
  for (const gguf::Tensor& tensor : file_.tensors()) {
    if (!opened_.contains(&tensor) && !is_for_another_task(tensor.name)) {
      fail("tensor {} is no part of a {} model that gannet knows", tensor.name, info_.architecture);
    }
    tensor.mapping->release(tensor.data);  // Reading one tensor maps its neighbours' pages too.
  }
  info_.parts = file_.parts();
  for (const auto& other : blueprint_.other_files) {
    std::ranges::copy(other->parts(), std::back_inserter(info_.parts));
  }
  note_change(metadata().overrides());
  info_.vocabulary_size = graph.logits().width;
  info_.recurrent =
      !graph.states().empty() ||
      std::ranges::any_of(graph.caches(), [](const auto& cache) { return cache.kept > 0; });
  const size_t tokens = file_.metadata().strings("tokenizer.ggml.tokens").size();
  if (tokens > size_t(info_.vocabulary_size)) {
    fail("the tokenizer has {} tokens, but the model only {}", tokens, info_.vocabulary_size);
  }
  return std::move(blueprint_);
}

}  // namespace gannet
