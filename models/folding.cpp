#include "models/folding.h"

#include <algorithm>

namespace gannet {
namespace {

constexpr std::string_view embedding = "token_embd.weight";

std::string key(std::string_view name) { return fmt::format("prism.hadamard.{}", name); }

}  // namespace

Folding::Folding(Loader& file, Graph& graph) : file_(file), graph_(graph) {
  const gguf::Metadata& keys = file.metadata();
  const std::optional<int64_t> version = keys.integer(file.obey(key("version")));
  if (!version) return;  // Any other of its keys is then unread, and so refused.
  const bool tied_output = keys.flag(file.obey(key("tied_output"))).value_or(false);
  if (*version != (tied_output ? 2 : 1)) {
    fail("key {} is {}, and gannet runs 1, or 2 with tied_output", key("version"), *version);
  }
  for (const auto& [name, wanted] : {std::pair{"transform", "normalized-sylvester-walsh-hadamard"},
                                     {"axis", "input-last-dimension"}}) {
    if (keys.string(file.obey(key(name))) != wanted) fail("key {} is not {}", key(name), wanted);
  }
  const int64_t size = keys.integer(file.obey(key("block_size"))).value_or(0);
  if (size > Hadamard::max_block_size || size < 1 || (size & (size - 1)) != 0) {
    fail("key {} is not a power of two up to {}", key("block_size"), Hadamard::max_block_size);
  }
  block_size_ = int(size);
  groups_value_heads_ = keys.flag(file.obey(key("gdn_v_grouped"))).value_or(false);
  read_names(tied_output);
  read_signs();
}

void Folding::read_names(bool tied_output) {
  const gguf::Metadata& keys = file_.metadata();
  const auto names = keys.strings(file_.obey(key("weight_names")));
  if (names.empty()) fail("key {} names no matrix", key("weight_names"));
  folded_ = {names.begin(), names.end()};
  if (folded_.contains(embedding)) fail("key {} cannot name {}", key("weight_names"), embedding);
  for (const std::string_view name : keys.strings(file_.obey(key("inverse_weight_names")))) {
    if (name != embedding) fail("key {} cannot name {}", key("inverse_weight_names"), name);
    folds_embedding_ = true;
  }
  if (tied_output != (folds_embedding_ && !file_.has("output.weight"))) {
    fail("key {} should be true just when a folded {} is the output matrix too", key("tied_output"),
         embedding);
  }
  if (!tied_output) return;
  folded_.erase("output.weight");
  folded_.insert(embedding);
}

void Folding::read_signs() {
  const gguf::Metadata& keys = file_.metadata();
  const auto mode = keys.string(file_.obey(key("sign_mode")));
  const auto widths = keys.integers(file_.obey(key("sign_widths")));
  auto signs = keys.integers(file_.obey(key("sign_values")));
  if (mode == "identity") return;
  if (mode != "explicit") fail("key {} is neither identity nor explicit", key("sign_mode"));
  has_signs_ = true;
  bool fits = std::ranges::all_of(signs, [](int64_t sign) { return sign == 1 || sign == -1; });
  for (const int64_t width : widths) {
    fits = fits && width > 0 && size_t(width) <= signs.size() && !signs_.contains(width);
    if (!fits) break;
    signs_[width] = file_.add(std::vector<float>(signs.begin(), signs.begin() + width));
    signs = signs.subspan(width);
  }
  if (!fits || !signs.empty()) {
    fail("key {} is not one run of 1 and -1 for each of sign_widths", key("sign_values"));
  }
}

Vector Folding::signs_for(int width) {
  if (width % block_size_ != 0) {
    fail("key {} is {}, which does not divide rows of {}", key("block_size"), block_size_, width);
  }
  Vector& signs = signs_[width];
  if (!signs && has_signs_) fail("key {} lacks the width {}", key("sign_widths"), width);
  if (!signs) signs = file_.add(std::vector<float>(width, 1));
  return signs;
}

Value Folding::input_for(const Weight& weight, Value input) {
  const std::string_view name = Blueprint::stored(&weight).source->name;
  if (!folded_.contains(name)) return input;
  used_.insert(name);
  Value& made = inputs_[{input.buffer, input.offset, input.width, weight.columns}];
  if (!made) made = graph_.hadamard(input, signs_for(weight.columns), block_size_, false);
  return made;
}

Value Folding::unfold_embedding(Value rows) {
  return folds_embedding_ ? graph_.hadamard(rows, signs_for(rows.width), block_size_, true) : rows;
}

void Folding::refuse_unused_names() const {
  for (const std::string_view name : folded_) {
    if (used_.contains(name) || file_.is_for_another_task(name)) continue;
    fail("key {} names {}, which is no matrix of the model", key("weight_names"), name);
  }
}

}  // namespace gannet
