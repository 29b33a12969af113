// For tests that run tiny models. Link `gannet_models` and `gannet_tiny_model`.
#pragma once

#include <span>
#include <vector>

#include "engine/execution/check.h"
#include "engine/execution/session.h"
#include "models/registry.h"
#include "tests/support/files.h"
#include "tests/support/random.h"
#include "tests/support/tiny_model.h"

namespace gannet::test {

class ModelFile {
 public:
  explicit ModelFile(const TinyModel& model) : file_(model.write(folder_ / "tiny.gguf")) {}
  explicit ModelFile(const TinyOptions& options) : ModelFile(TinyModel(options)) {}

  const gguf::File& file() const { return file_; }
  std::unique_ptr<Model> load(Device& device) const { return load_model(file_, device); }
  Blueprint blueprint_with_head() const { return read_blueprint(file_, &file_); }
  std::unique_ptr<Model> load_with_head(Device& device) const {
    return std::make_unique<Model>(blueprint_with_head(), std::vector{&device}, Placement{});
  }
  std::vector<CheckPass> check(Device& device, const CheckOptions& options = {}) const {
    return check_device([&](Device& target) { return load(target); }, device, options);
  }

 private:
  TempFolder folder_;
  gguf::File file_;
};

inline std::vector<Token> some_tokens(int count, uint32_t seed = 1) {
  Random random(seed);
  std::vector<Token> tokens(count);
  for (Token& token : tokens) token = random.below(TinyModel::vocabulary_size);
  return tokens;
}

// Goes on from the tokens that the session has to the end of `all`, and returns the logits.
inline std::vector<float> finish(Session& session, std::span<const Token> all, int outputs = 1) {
  session.evaluate(all.subspan(session.tokens().size()), outputs);
  return {session.logits().begin(), session.logits().end()};
}

inline std::vector<float> logits_of(const Model& model, std::span<const Token> tokens,
                                    const SessionOptions& options = {}, int outputs = 1) {
  Session session(model, options);
  return finish(session, tokens, outputs);
}

}  // namespace gannet::test
