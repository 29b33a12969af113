#include "engine/files/quantize/quantize.h"

#include <algorithm>
#include <cmath>

#include "engine/files/quantize/encoders.h"
#include "engine/files/quantize/error_weights.h"
#include "kernels/base/arithmetic.h"
#include "kernels/base/error.h"
#include "kernels/base/parallel.h"
#include "kernels/platform/processor.h"
#include "kernels/reference/blocks.h"

namespace gannet::quantizing {
namespace {

void check_range(const SourceTensor& tensor, Format format, std::span<const float> values) {
  const auto is_too_large = [largest = largest_value(format)](float x) {
    return !(std::abs(x) <= largest);
  };
  // Unlike a search, a count takes a vector at a time.
  int count = 0;
  for (const float value : values) count += int(is_too_large(value));
  if (count == 0) return;
  fail("{} holds {}, which {} cannot store", tensor.origin,
       *std::ranges::find_if(values, is_too_large), info(format).name);
}

// Fills `to` with rows of the tensor, from `first_row` on.
void encode_rows(const SourceTensor& tensor, Format format,
                 const std::optional<ErrorWeights>& weights, int64_t first_row,
                 std::span<std::byte> to, int threads) {
  const size_t columns = tensor.shape[0], row_bytes = info(format).row_bytes(columns);
  const size_t rows = to.size() / row_bytes, task_rows = divide_up(size_t{1} << 15, columns);
  run_in_parallel(int(divide_up(rows, task_rows)), threads, [&](int task) {
    const size_t first = task * task_rows, count = std::min(task_rows, rows - first);
    std::vector<float> values(count * columns), importance(count * columns);
    for (size_t i = 0; i < count; ++i) {
      const auto row = int64_t(first_row + first + i);
      const std::span own = std::span(values).subspan(i * columns, columns);
      tensor.read(row, own);
      if (weights) weights->of_row(row, own, &importance[i * columns]);
    }
    check_range(tensor, format, values);
    encode(format, values, importance, to.subspan(first * row_bytes, count * row_bytes));
  });
}

std::vector<Format> formats_of(std::span<const SourceTensor> tensors, const ModelTraits& traits,
                               const FileType& type) {
  std::vector<TensorShape> matrices;
  for (const SourceTensor& tensor : tensors) {
    if (const TensorShape own{tensor.name, tensor.shape}; is_quantizable(own)) {
      matrices.push_back(own);
    }
  }
  const std::vector<Format> chosen = choose_formats(type, traits, matrices);
  std::vector<Format> formats;
  for (auto next = chosen.begin(); const SourceTensor& tensor : tensors) {
    formats.push_back(is_quantizable({tensor.name, tensor.shape}) ? *next++ : tensor.format);
  }
  return formats;
}

void refuse_foreign(const Importance& importance, std::span<const SourceTensor> tensors) {
  for (const auto& [name, means] : importance.mean_squares) {
    const auto tensor = std::ranges::find(tensors, name, &SourceTensor::name);
    if (tensor == tensors.end()) continue;  // The file that it was gathered on may be unfused.
    if (is_quantizable({tensor->name, tensor->shape})) return;
  }
  fail("{}: it names no matrix of this model", importance.source);
}

ModelTraits traits_of(const gguf::Metadata& keys) {
  const std::string prefix = fmt::format("{}.", keys.string("general.architecture").value_or(""));
  const auto in_first_layer = [&](const char* key, int absent) {
    const std::span<const int64_t> values = keys.integers(prefix + key);
    return values.empty() ? absent : int(values[0]);
  };
  const int heads = in_first_layer("attention.head_count", 0);
  const int kv_heads = in_first_layer("attention.head_count_kv", heads);
  return {.blocks = in_first_layer("block_count", 0),
          .queries_a_kv_head = kv_heads > 0 ? heads / kv_heads : 0,
          .experts = in_first_layer("expert_count", 0)};
}

SourceTensor source_of(const gguf::File& file, const gguf::Tensor& tensor) {
  const size_t row_bytes = info(tensor.format).row_bytes(tensor.shape[0]);
  return {.name = std::string(tensor.name),
          .shape = tensor.shape,
          .origin = fmt::format("{}: tensor {}", file.name(), tensor.name),
          .read =
              [&tensor, row_bytes](int64_t row, std::span<float> values) {
                dequantize(tensor.format, tensor.data.subspan(row * row_bytes, row_bytes), values);
              },
          .release =
              [&tensor] {
                tensor.mapping->release(tensor.data);
                tensor.mapping->check_unchanged();
              },
          .format = tensor.format,
          .stored = tensor.data};
}

}  // namespace

int64_t SourceTensor::count_from(int axis) const {
  return gguf::element_count(std::span(shape).subspan(axis));
}

void write_model(gguf::Writer& writer, std::span<const SourceTensor> tensors, ModelTraits traits,
                 std::string_view model_name, const std::filesystem::path& output,
                 const Options& options) {
  writer.set("general.file_type", options.type.id);
  writer.set("general.quantization_version", uint32_t{2});
  traits.is_calibrated = options.importance != nullptr;
  if (traits.is_calibrated) refuse_foreign(*options.importance, tensors);
  const std::vector<Format> formats = formats_of(tensors, traits, options.type);
  const int threads = choose_threads(options.threads);
  Progress progress{.action = "Converting", .name = model_name};
  std::optional<ErrorWeights> weights;  // Of the tensor that is being written.

  for (size_t i = 0; i < tensors.size(); ++i) {
    const SourceTensor& tensor = tensors[i];
    const Format format = formats[i];
    const bool is_copied = format == tensor.format && !tensor.stored.empty();
    if (!is_copied && !is_runnable(tensor.format)) {
      fail("{} is {}, which gannet cannot read", tensor.origin, info(tensor.format).name);
    }
    if (!is_copied && info(tensor.format).quantized() && !options.may_requantize) {
      fail(
          "{} is {} already, and would be rounded twice: start from the original weights, or give "
          "--allow-requantize",
          tensor.origin, info(tensor.format).name);
    }
    const size_t row_bytes = info(format).row_bytes(tensor.shape[0]);
    progress.total += info(format).row_bytes(tensor.count_from(0));
    if (traits.is_calibrated) check_importance(tensor, *options.importance);
    auto fill = [&, format, is_copied, row_bytes](int64_t first_row, std::span<std::byte> to) {
      if (is_copied) {
        std::ranges::copy(tensor.stored.subspan(first_row * row_bytes, to.size()), to.begin());
      } else {
        if (!heeds_importance(format)) {
          weights.reset();
        } else if (first_row == 0) {
          weights.emplace(tensor, tensors, options.importance, threads);
        }
        encode_rows(tensor, format, weights, first_row, to, threads);
      }
      tensor.release();
      progress.done += to.size();
      if (options.progress) options.progress(progress);
    };
    writer.add_tensor(tensor.name, format, tensor.shape, std::move(fill));
  }
  if (options.progress) options.progress(progress);
  writer.write(output);
}

void quantize_file(const gguf::File& file, const std::filesystem::path& output,
                   const Options& options) {
  gguf::Writer writer;
  for (const auto& [key, value] : file.metadata().entries()) {
    // These would be untrue of the new file.
    if (key.starts_with("split.") || key.starts_with("quantize.") || key == "general.alignment") {
      continue;
    }
    writer.copy(key, value);
  }
  std::vector<SourceTensor> tensors;
  for (const gguf::Tensor& tensor : file.tensors()) tensors.push_back(source_of(file, tensor));
  write_model(writer, tensors, traits_of(file.metadata()),
              std::filesystem::path(file.name()).filename().string(), output, options);
}

}  // namespace gannet::quantizing
