#include "app/model_maker.h"

#include <fmt/format.h>

#include "app/cli/options/llama_flags.h"
#include "app/cli/values.h"
#include "app/input.h"
#include "app/layout.h"
#include "app/terminal/output.h"
#include "app/terminal/signals.h"
#include "engine/execution/calibration.h"
#include "engine/files/convert/convert.h"
#include "engine/text/tokenizer/tokenizer.h"

namespace gannet::app {
namespace {

namespace fs = std::filesystem;

constexpr int chunk_size = 512;

std::string default_output(const MakerOptions& options) {
  const fs::path input = fs::weakly_canonical(fs::absolute(options.input) / "");
  fs::path name = (input.has_filename() ? input : input.parent_path()).filename();
  if (name.extension() == ".gguf") name = name.stem();
  std::string type(options.type->name);
  for (char& letter : type) letter = char(std::tolower(letter));
  std::string output = fmt::format("{}-{}.gguf", name.string(), type);
  if (fs::exists(output)) fail("{}: it exists; name it with -o to replace it", output);
  return output;
}

void check_output(const MakerOptions& options) {
  for (const std::string& source : {options.input, options.importance}) {
    std::error_code is_absent;
    if (!fs::equivalent(source, options.output, is_absent)) continue;
    fail("{}: the new file would take the place of one that it is made from", options.output);
  }
  check_writable(options.output, gguf::file_kind);
}

// A long text gives chunks from all along it.
quantizing::Importance calibrate(const gguf::File& file, const std::string& text,
                                 MakerOptions options, const ProgressCallback& progress) {
  const Tokenizer tokenizer(file.metadata());
  std::vector<Token> tokens = tokenizer.encode(text, {});
  const size_t bos = tokenizer.adds_bos() && tokenizer.bos() ? 1 : 0, size = chunk_size - bos;
  if (tokens.size() < size) {
    fail("{}: it has {} tokens, and calibration needs at least {}", options.calibration_text,
         tokens.size(), size);
  }
  options.compute.session.context = chunk_size;
  Layout layout(file, options.compute);
  const std::unique_ptr<Model> model = layout.load();
  const size_t chunks = std::min(tokens.size() / size, size_t(options.chunks));
  note(fmt::format("Calibrating on {} chunks of {} tokens, on {}", chunks, chunk_size,
                   describe(layout.first_device())));
  Calibration calibration(*model, options.compute.session_options());
  for (size_t i = 0; i < chunks; ++i) {
    std::vector<Token> chunk(bos, tokenizer.bos().value_or(0));
    const auto first = tokens.begin() + ptrdiff_t(i * tokens.size() / chunks);
    chunk.insert(chunk.end(), first, first + ptrdiff_t(size));
    calibration.read(chunk);
    progress(
        {"Calibrating on", options.calibration_text, (i + 1) * text.size() / chunks, text.size()});
  }
  return calibration.result();
}

// A checkpoint must be a GGUF file to run. That is gone from its folder as soon as it is open.
gguf::File runnable_copy(const MakerOptions& options, const quantizing::Options& settings) {
  const fs::path output = options.output;
  const fs::path path = output.parent_path() / ("." + output.filename().string() + ".calibrating");
  convert::write_gguf(options.input, path,
                      {.threads = settings.threads, .progress = settings.progress});
  const std::shared_ptr<void> remover(nullptr, [&](void*) { fs::remove(path); });
  return gguf::File(path);
}

}  // namespace

const quantizing::FileType* parse_file_type(const std::string& name) {
  if (const quantizing::FileType* type = quantizing::find_file_type(name)) return type;
  std::vector<std::string_view> names;
  for (const quantizing::FileType& type : quantizing::all_file_types()) names.push_back(type.name);
  fail("expected one of {}, not '{}'", fmt::join(names, ", "), name);
}

void declare_maker_flags(Flags& flags, MakerOptions& options) {
  flags.add("--imatrix FILE", "An importance matrix, as llama-imatrix writes it",
            store(options.importance));
  flags.add("--calibrate TEXT", "Gather one first, by running the model on this file",
            store(options.calibration_text));
  flags.add("--chunks N", "The most chunks of 512 tokens to take from it (default: 128)",
            store(options.chunks, 1));
  declare_compute_flags(flags, options.compute);
  declare_output_flags(flags);
}

ExitCode make_model(MakerOptions options) {
  const bool is_adapter = convert::is_adapter(options.input);
  const bool is_folder = fs::is_directory(options.input);
  const bool calibrates = !options.calibration_text.empty();
  if (options.type == nullptr) options.type = parse_file_type(is_adapter ? "F32" : "Q8_0");
  if (calibrates && !options.importance.empty())
    throw UsageError("give --imatrix or --calibrate, not both");
  if (is_adapter && (calibrates || options.type->usual != Format::F32)) {
    throw UsageError("an adapter is written as F32, and is not calibrated");
  }
  if (!is_adapter && !options.base.empty()) throw UsageError("--base is for an adapter's folder");
  if (options.output.empty()) options.output = default_output(options);
  check_output(options);
  const std::string text = calibrates ? read_text(options.calibration_text) : "";

  const InterruptScope interrupt;  // So that the draft is removed.
  ProgressBar bar;
  quantizing::Options settings{.type = *options.type,
                               .threads = options.compute.device.threads,
                               .may_requantize = options.may_requantize,
                               .progress = [&](const Progress& progress) {
                                 interrupt.exit_if_raised();
                                 show_progress(bar, progress);
                               }};
  std::optional<gguf::File> file;
  if (!is_folder) read_blueprint(file.emplace(options.input));  // Only a whole model will do.
  quantizing::Importance importance;
  if (!options.importance.empty()) importance = quantizing::read_importance(options.importance);
  if (calibrates) {
    importance = calibrate(file ? *file : runnable_copy(options, settings), text, options,
                           settings.progress);
  }
  if (!importance.source.empty()) settings.importance = &importance;

  if (file) {
    quantizing::quantize_file(*file, options.output, settings);
  } else if (is_adapter) {
    convert::write_adapter(options.input, options.base, options.output, settings);
  } else {
    convert::write_gguf(options.input, options.output, settings);
  }
  print(options.output + "\n");
  return ExitCode::Success;
}

}  // namespace gannet::app
