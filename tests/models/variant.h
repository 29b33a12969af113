// A tiny model with one change.
#pragma once

#include <functional>

#include "kernels/reference/reference_device.h"
#include "tests/support/loaded_model.h"

namespace gannet::test {

struct Variant {
  std::string name;
  std::string architecture;
  std::function<void(TinyModel&)> change = [](TinyModel&) {};
  std::string error;

  TinyModel make() const {
    TinyModel model({.architecture = architecture});
    change(model);
    return model;
  }
};

template <typename T>
auto set_key(const char* key, T value) {
  return [=](TinyModel& model) { model.keys.set(key, value); };
}

inline auto set_tensor(const char* name, const std::vector<int64_t>& shape, float low = 1,
                       float high = 1) {
  return [=](TinyModel& model) {
    model.set_values(name, shape, Random().values(shape[0] * shape[1], low, high));
  };
}

inline void rename(TinyModel& model, const std::string& from, const std::string& to) {
  model.tensors[to] = model.tensors.at(from);
  model.tensors.erase(from);
}

inline std::vector<float> last_logits(const TinyModel& model, std::span<const Token> tokens) {
  const auto device = open_reference_device();
  return logits_of(*ModelFile(model).load(*device), tokens,
                   {.key_cache = Format::F32, .value_cache = Format::F32});
}

// The message with which a model is refused before its weights load, after the file's name.
inline std::string refusal(const TinyModel& model) {
  const ModelFile written(model);
  const std::string message = error_of([&] { read_blueprint(written.file()); });
  const std::string prefix = written.file().name() + ": ";
  return message.starts_with(prefix) ? message.substr(prefix.size()) : message;
}

}  // namespace gannet::test
