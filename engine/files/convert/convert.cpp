#include "engine/files/convert/convert.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "engine/files/convert/architecture.h"
#include "engine/files/convert/vocabulary.h"
#include "kernels/reference/blocks.h"

namespace gannet::convert {
namespace {

namespace fs = std::filesystem;

// GGUF's general.file_type, which is numbered apart from its tensor types.
std::optional<uint32_t> file_type(Format format) {
  switch (format) {
    case Format::F32:
      return 0;
    case Format::F16:
      return 1;
    case Format::Q8_0:
      return 7;
    case Format::BF16:
      return 32;
    default:
      return std::nullopt;
  }
}

// Vectors and convolution kernels stay F32.
Format stored_format(const StoredTensor& source, Format wanted) {
  if (source.shape.size() != 2) return Format::F32;
  return source.shape[1] % info(wanted).block_size == 0 ? wanted : Format::F16;
}

// The contiguous axis first, and without a convolution kernel's middle axis of 1.
std::vector<int64_t> stored_shape(const StoredTensor& source) {
  if (source.shape.size() == 1) return source.shape;
  return {source.shape.back(), source.shape.front()};
}

void encode(Format format, std::span<const float> values, std::span<std::byte> to) {
  if (format != Format::BF16) return quantize(format, values, to);
  for (size_t i = 0; i < values.size(); ++i) {
    const auto bits = std::bit_cast<uint32_t>(values[i]);
    const uint16_t rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;  // Ties to even.
    std::memcpy(&to[2 * i], &rounded, 2);
  }
}

float largest_value(Format format) {
  constexpr float largest_half = 65504;
  if (format == Format::Q8_0) return 127 * largest_half;
  return format == Format::F16 ? largest_half : std::numeric_limits<float>::max();
}

void convert_rows(const PlannedTensor& tensor, Format format, std::span<std::byte> to) {
  const StoredTensor& source = tensor.source;
  const size_t rows = source.shape.front();
  const size_t source_bytes = source.data.size() / rows;
  const size_t bytes = to.size() / rows;
  const size_t head = tensor.interleaved_head_size;
  const float largest = largest_value(format);
  std::vector<float> values(source_bytes / info(source.format).block_bytes);
  for (size_t row = 0; row < rows; ++row) {
    const size_t from = head == 0 ? row : row - row % head + row % head / 2 + row % 2 * head / 2;
    dequantize(source.format, source.data.subspan(from * source_bytes, source_bytes), values);
    for (const float value : values) {
      if (!(std::abs(value) <= largest)) {
        fail("{}: tensor {} holds {}, which {} cannot store", source.file, tensor.source_name,
             value, info(format).name);
      }
    }
    encode(format, values, to.subspan(row * bytes, bytes));
  }
  source.mapping->release(source.data);
}

void check_arguments(const fs::path& folder, const fs::path& output, Format format) {
  if (!can_write(format)) {
    fail("{}: cannot convert to {}, only to q8_0, f16, bf16 or f32", folder.string(),
         info(format).name);
  }
  if (!fs::is_directory(folder)) {
    fail("{}: {}", folder.string(),
         fs::exists(folder) ? "give the model's folder, not a file" : "no such folder");
  }
  check_writable(output, gguf::file_kind);
}

}  // namespace

bool can_write(Format format) { return file_type(format).has_value(); }

bool is_input(std::string_view name) {
  constexpr std::string_view settings[] = {
      "config.json",           "generation_config.json",  "tokenizer.json",
      "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
      "chat_template.jinja",   "chat_template.json",      "model.safetensors.index.json"};
  return std::ranges::count(settings, name) > 0 ||
         (name.starts_with("model") && name.ends_with(".safetensors") &&
          name.find('/') == std::string_view::npos);
}

void check_config(const fs::path& folder) { check_supported(Node::read(folder / "config.json")); }

void check_vocabulary(const fs::path& folder) {
  const Node config = Node::read(folder / "config.json");
  gguf::Writer unused;
  convert_vocabulary(folder, config, {config["model_type"].string(), config["vocab_size"].count()},
                     unused);
}

void write_gguf(const fs::path& folder, const fs::path& output, const Options& options) {
  check_arguments(folder, output, options.format);
  const std::string name =
      options.name.empty() ? fs::canonical(folder).filename().string() : options.name;
  gguf::Writer writer;
  writer.set("general.name", name);
  writer.set("general.type", "model");
  writer.set("general.file_type", *file_type(options.format));
  writer.set("general.quantization_version", uint32_t{2});
  writer.set("gannet.converter.version", format_version);

  const Node config = Node::read(folder / "config.json");
  const Architecture architecture = convert_architecture(folder, config, writer);
  convert_vocabulary(folder, config, architecture, writer);

  Progress progress{.action = "Converting", .name = name};
  for (const PlannedTensor& tensor : architecture.tensors) {
    progress.total += tensor.source.data.size();
    const Format format = stored_format(tensor.source, options.format);
    writer.add_tensor(tensor.name, format, stored_shape(tensor.source),
                      [&, format](std::span<std::byte> to) {
                        convert_rows(tensor, format, to);
                        progress.done += tensor.source.data.size();
                        if (options.progress) options.progress(progress);
                      });
  }
  if (options.progress) options.progress(progress);
  writer.write(output);
}

}  // namespace gannet::convert
