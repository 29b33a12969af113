#include <array>
#include <cstring>
#include <fstream>

#include "engine/chat/prompt_cache.h"
#include "engine/chat/saved_chat.h"
#include "engine/files/convert/convert.h"
#include "kernels/devices.h"
#include "tests/fuzz/targets.h"
#include "tests/support/loaded_model.h"

namespace gannet::test {
namespace {

namespace fs = std::filesystem;

fs::path scratch(std::string_view name) {
  static const TempFolder folder;
  return folder / name;
}

// The one set of kernels that the sanitizers watch.
Device& cpu() {
  static const auto device = open_device("CPU", {.threads = 1, .cpu_isa = "portable"});
  return *device;
}

// Inputs are only headers, so that no mutation is spent on a weight. This supplies the weights,
// with a byte that makes a small positive number in every float format.
void append_weights(const fs::path& path, size_t bytes) {
  std::ofstream(path, std::ios::binary | std::ios::app) << std::string(bytes, 0x20);
}

Seeds gguf_seeds() {
  Seeds seeds;
  for (const std::string& architecture : architectures) {
    const ModelFile model({.architecture = architecture, .format = Format::Q4_0});
    const gguf::Tensor& first = model.file().tensors().front();
    seeds.emplace_back(first.mapping->text().data(),
                       first.data.data() - first.mapping->bytes().data());
  }
  return seeds;
}

void run_gguf(std::string_view input) {
  const fs::path path = write_file(scratch("model.gguf"), input);
  error_of([&] { const gguf::File cut(path); });
  append_weights(path, 4 << 20);
  const gguf::File file(path);
  const Tokenizer tokenizer(file.metadata());
  const std::vector<Token> tokens = tokenizer.encode("thé<think>", {true, true});
  for (const Token token : tokens) tokenizer.piece(token, true);
  const std::unique_ptr<Model> model = load_model(file, cpu());
  Session session(*model, {.context = 64});
  session.evaluate(tokens);
  session.evaluate(std::array<Token, 1>{0});
}

constexpr std::array checkpoints = {"lfm2", "llama2", "qwen2", "qwen3"};
constexpr std::array checkpoint_files = {"model.safetensors", "config.json", "tokenizer.json",
                                         "tokenizer_config.json"};

fs::path checkpoint_file(size_t choice) {
  return fs::path("tests/engine/files/convert/data") / checkpoints[choice % checkpoints.size()] /
         checkpoint_files[choice / checkpoints.size() % checkpoint_files.size()];
}

// An input's first byte chooses a file of a checkpoint, and the rest replaces that file.
Seeds safetensors_seeds() {
  Seeds seeds;
  for (size_t choice = 0; choice < checkpoints.size() * checkpoint_files.size(); ++choice) {
    std::string bytes = read_file(checkpoint_file(choice));
    if (checkpoint_file(choice).extension() == ".safetensors") {
      uint64_t header_bytes = 0;
      std::memcpy(&header_bytes, bytes.data(), sizeof header_bytes);
      bytes.resize(sizeof header_bytes + header_bytes);
    }
    seeds.push_back(char(choice) + bytes);
  }
  return seeds;
}

void run_safetensors(std::string_view input) {
  if (input.empty()) return;
  const fs::path original = checkpoint_file(uint8_t(input[0])), folder = scratch("checkpoint");
  fs::remove_all(folder);
  fs::copy(original.parent_path(), folder);
  const fs::path replaced = write_file(folder / original.filename(), input.substr(1));
  if (replaced.extension() == ".safetensors") append_weights(replaced, 1 << 20);
  convert::write_gguf(folder, scratch("converted.gguf"));
  const gguf::File converted(scratch("converted.gguf"));
  const Tokenizer tokenizer(converted.metadata());
  read_blueprint(converted);
}

Seeds saved_chat_seeds() {
  const Transcript transcript{"Be brief.",
                              {{"user", "Hé\n"}, {"assistant", "\"Yes\"", "Hmm"}},
                              {true, R"({"tools": [{"n": 1.5}, null]})"}};
  const ReplyRules rules{
      .schema = SourceText{"{}"}, .max_tokens = 9, .stops = {"END"}, .biases = {{3, 0.5f}}};
  return {format_saved_chat({"model.gguf", {{"temp", "0.5"}}, transcript, rules})};
}

void run_saved_chat(std::string_view input) {
  const SavedChat chat = parse_saved_chat(input, "input");
  try {
    const SavedChat copy = parse_saved_chat(format_saved_chat(chat), "copy");
    if (copy.transcript.messages != chat.transcript.messages) {
      fail("its messages changed");
    }
  } catch (const Error& error) {
    throw std::logic_error(fmt::format("a chat that opened cannot be saved: {}", error.what()));
  }
}

// One with recurrent state, and one whose cache is a ring.
std::unique_ptr<Session> session_of(bool recurrent) {
  static const auto hybrid = ModelFile({.architecture = "lfm2"}).load(cpu());
  static const auto windowed = ModelFile({.architecture = "gemma4"}).load(cpu());
  return std::make_unique<Session>(recurrent ? *hybrid : *windowed, SessionOptions{.batch = 8});
}

Seeds prompt_cache_seeds() {
  Seeds seeds;
  for (const bool recurrent : {true, false}) {
    const std::unique_ptr<Session> session = session_of(recurrent);
    for (int i = 0; i < 2; ++i) {
      session->evaluate(some_tokens(6));
      session->snapshot();
    }
    save_prompt_cache(scratch("prompt.cache"), *session);
    seeds.push_back(read_file(scratch("prompt.cache")));
  }
  return seeds;
}

void run_prompt_cache(std::string_view input) {
  const fs::path path = write_file(scratch("prompt.cache"), input);
  for (const bool recurrent : {true, false}) {
    const std::unique_ptr<Session> session = session_of(recurrent);
    if (load_prompt_cache(path, *session) != CacheStatus::Loaded) continue;
    for (const int length : {11, 7, 0}) {
      session->evaluate(some_tokens(1));
      session->snapshot();
      session->rewind(length);
    }
    return;
  }
  fail("it is neither model's cache");
}

}  // namespace

std::vector<FuzzTarget> file_targets() {
  return {{"gguf", gguf_seeds, run_gguf},
          {"safetensors", safetensors_seeds, run_safetensors},
          {"saved_chat", saved_chat_seeds, run_saved_chat},
          {"prompt_cache", prompt_cache_seeds, run_prompt_cache}};
}

}  // namespace gannet::test
