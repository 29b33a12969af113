#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "app/cli/values.h"
#include "app/commands/commands.h"
#include "app/draft_files.h"
#include "app/terminal/output.h"
#include "app/terminal/table.h"
#include "engine/files/gguf/file.h"
#include "kernels/reference/blocks.h"

namespace gannet::app {
namespace {

using enum Table::Align;

struct Options {
  ComputeOptions compute;
  bool fit = false;
  ModelSource model;
  HubOptions hub;
  std::string other, key, tensor;
  int count = 0;
};

size_t element_count(const gguf::Value& value) {
  return std::visit([](const auto& elements) { return elements.size(); }, value.elements);
}

std::string element_text(const gguf::Value& value, size_t i) {
  if (const auto* reals = std::get_if<std::vector<double>>(&value.elements)) {
    const double real = (*reals)[i];
    return value.type == gguf::ValueType::F32 ? fmt::to_string(float(real)) : fmt::to_string(real);
  }
  if (const auto* integers = std::get_if<std::vector<int64_t>>(&value.elements)) {
    const int64_t integer = (*integers)[i];
    if (value.type == gguf::ValueType::Bool) return fmt::to_string(integer != 0);
    return value.type == gguf::ValueType::U64 ? fmt::to_string(uint64_t(integer))
                                              : fmt::to_string(integer);
  }
  return std::string(std::get<std::vector<std::string_view>>(value.elements)[i]);
}

std::string type_text(const gguf::Value& value) {
  const std::string_view name = type_name(value.type);
  return value.is_array ? fmt::format("{}[{}]", name, element_count(value)) : std::string(name);
}

std::string brief_text(const gguf::Value& value) {
  constexpr int width = 60;
  std::string text;
  for (size_t i = 0; i < element_count(value) && text.size() <= width * 4; ++i) {
    text += (i > 0 ? ", " : "") + element_text(value, i);
  }
  return display_width(text) <= width ? text : clip(text, width - 3) + "...";
}

std::string layout_text(const gguf::Tensor& tensor) {
  return fmt::format("{} [{}]", info(tensor.format).name, fmt::join(tensor.shape, ", "));
}

// Decodes the tensor's next values from `start`, which is a multiple of any block's size.
std::vector<float> decode_run(const gguf::Tensor& tensor, int64_t start) {
  constexpr int64_t run = 1 << 16;
  std::vector<float> values(std::min(run, tensor.element_count() - start));
  const FormatInfo& format = info(tensor.format);
  dequantize(tensor.format,
             tensor.data.subspan(format.row_bytes(start), format.row_bytes(values.size())), values);
  return values;
}

void print_summary(const gguf::File& file) {
  Table keys({{"key"}, {"type"}, {"value"}});
  for (const auto& [key, value] : file.metadata().entries()) {
    keys.add({std::string(key), type_text(value), brief_text(value)});
  }
  Table tensors({{"tensor"}, {"format and shape"}, {"bytes", Right}});
  double parameters = 0, bytes = 0;
  for (const gguf::Tensor& tensor : file.tensors()) {
    tensors.add(
        {std::string(tensor.name), layout_text(tensor), std::to_string(tensor.data.size())});
    parameters += double(tensor.element_count());
    bytes += double(tensor.data.size());
  }
  print(fmt::format("{}: GGUF version {}, {} keys, {} tensors, {} parameters, {}\n\n{}\n{}",
                    file.name(), file.version(), file.metadata().entries().size(),
                    file.tensors().size(), format_count(parameters), format_bytes(bytes),
                    keys.text(), tensors.text()));
}

void print_key(const gguf::File& file, const std::string& key) {
  const gguf::Value* value = file.metadata().find(key);
  if (value == nullptr) fail("{}: there is no key {}", file.name(), key);
  std::string text;
  for (size_t i = 0; i < element_count(*value); ++i) text += element_text(*value, i) + "\n";
  print(text);
}

// A line for each row.
void print_tensor(const gguf::File& file, const std::string& name, int most) {
  const gguf::Tensor* tensor = file.find(name);
  if (tensor == nullptr) fail("{}: there is no tensor {}", file.name(), name);
  if (!is_runnable(tensor->format)) {
    fail("{}: {} is {}, which gannet cannot decode", file.name(), name, info(tensor->format).name);
  }
  const int64_t count = std::min<int64_t>(tensor->element_count(), most > 0 ? most : INT64_MAX);
  for (int64_t done = 0; done < count;) {
    std::string text;
    for (const float value : decode_run(*tensor, done)) {
      if (done == count) break;
      ++done;
      text +=
          fmt::format("{}{}", value, done % tensor->shape[0] == 0 || done == count ? '\n' : ' ');
    }
    print(text);
  }
}

std::string value_difference(const gguf::Tensor& a, const gguf::Tensor& b) {
  if (a.shape != b.shape) return "the shapes differ";
  if (!is_runnable(a.format) || !is_runnable(b.format)) return "the bytes differ";
  double error = 0, norm = 0, largest = 0;
  for (int64_t done = 0; done < a.element_count();) {
    const std::vector<float> left = decode_run(a, done), right = decode_run(b, done);
    for (size_t i = 0; i < left.size(); ++i, ++done) {
      const double difference = double(left[i]) - right[i];
      error += difference * difference;
      norm += double(left[i]) * left[i];
      largest = std::max(largest, std::abs(difference));
    }
  }
  return fmt::format("relative L2 {:.3e}, largest {:.3e}", error == 0 ? 0 : std::sqrt(error / norm),
                     largest);
}

ExitCode print_difference(const gguf::File& a, const gguf::File& b) {
  std::set<std::string_view> keys, names;
  for (const gguf::File* file : {&a, &b}) {
    for (const auto& entry : file->metadata().entries()) keys.insert(entry.first);
    for (const gguf::Tensor& tensor : file->tensors()) names.insert(tensor.name);
  }
  std::vector<Table::Row> rows;
  for (const std::string_view key : keys) {
    const gguf::Value *left = a.metadata().find(key), *right = b.metadata().find(key);
    if (left && right && type_text(*left) == type_text(*right) && left->elements == right->elements)
      continue;
    const auto text = [](const gguf::Value* value) {
      return value ? type_text(*value) + " " + brief_text(*value) : "absent";
    };
    rows.push_back({std::string(key), text(left), text(right), ""});
  }
  for (const std::string_view name : names) {
    const gguf::Tensor *left = a.find(name), *right = b.find(name);
    const bool both = left != nullptr && right != nullptr;
    if (both && layout_text(*left) == layout_text(*right) &&
        std::ranges::equal(left->data, right->data))
      continue;
    const auto text = [](const gguf::Tensor* tensor) {
      return tensor ? layout_text(*tensor) : "absent";
    };
    rows.push_back(
        {std::string(name), text(left), text(right), both ? value_difference(*left, *right) : ""});
  }

  Table table({{"key or tensor"}, {"first file"}, {"second file"}, {"difference"}});
  for (const Table::Row& row : rows) table.add(row);
  print(rows.empty() ? "The files have the same keys and tensors.\n" : table.text());
  return rows.empty() ? ExitCode::Success : ExitCode::Mismatch;
}

ExitCode inspect(const Options& options) {
  if (options.model.path.empty() && options.model.repository.empty()) {
    throw UsageError("name a GGUF file: see gannet inspect --help");
  }
  if (int(!options.other.empty()) + int(!options.key.empty()) + int(!options.tensor.empty()) +
          int(options.fit) >
      1) {
    throw UsageError("give only one of --fit, --key, --tensor and a second file");
  }
  const gguf::File file =
      open_model(options.model, options.hub, options.compute.changes, Needs::File);
  if (!options.other.empty()) return print_difference(file, gguf::File(options.other));
  if (options.fit) {
    const DraftFiles drafters(file, {}, options.hub);  // A chat would load the draft head.
    ComputeOptions compute = options.compute;
    compute.proves_gpus = false;  // The file may be a header with no weights.
    print(Layout(file, compute, drafters.head()).text() + "\n");
  } else if (!options.key.empty()) {
    print_key(file, options.key);
  } else if (!options.tensor.empty()) {
    print_tensor(file, options.tensor, options.count);
  } else {
    print_summary(file);
  }
  return ExitCode::Success;
}

}  // namespace

Subcommand inspect_command() {
  const auto options = std::make_shared<Options>();
  Flags flags;
  flags.add("[FILE]", "A GGUF file; or use -m or -hf",
            [&model = options->model](const std::string& path) { model = {.path = path}; });
  flags.add("[OTHER]", "A second file: list what differs", store(options->other));
  flags.add("--key NAME", "Print this key's whole value", store(options->key));
  flags.add("--tensor NAME", "Print this tensor's values, a line for each row",
            store(options->tensor));
  flags.add("-n --count N", "The most values to print (default: 0, all)", store(options->count, 0));
  flags.add("--fit", "Show where the layers would go, without loading them",
            assign(options->fit, true));
  declare_context_flag(flags, options->compute, "For --fit, the tokens to leave room for");
  declare_model_flags(flags, options->model, options->hub);
  declare_compute_flags(flags, options->compute);
  declare_kernel_flags(flags, options->compute);
  return {.name = "inspect",
          .summary = "Show a file's keys and tensors, or how two files differ",
          .examples = {"gannet inspect model.gguf",
                       "gannet inspect model.gguf --tensor output_norm.weight -n 8",
                       "gannet inspect model.gguf --fit --device-memory 4G",
                       "gannet inspect model-f16.gguf model-q8_0.gguf"},
          .flags = std::move(flags),
          .run = [options] { return inspect(*options); }};
}

}  // namespace gannet::app
