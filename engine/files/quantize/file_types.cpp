#include "engine/files/quantize/file_types.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "kernels/base/strings.h"

namespace gannet::quantizing {
namespace {

using enum Format;

constexpr FileType file_types[] = {
    {"Q2_K", 10, Q2_K, "Q2_K - Medium"},
    {"Q2_K_S", 21, Q2_K, "Q2_K - Small"},
    {"Q3_K_S", 11, Q3_K, "Q3_K - Small"},
    {"Q3_K_M", 12, Q3_K, "Q3_K - Medium"},
    {"Q3_K_L", 13, Q3_K, "Q3_K - Large"},
    {"IQ4_XS", 30, IQ4_XS, "IQ4_XS - 4.25 bpw"},
    {"IQ4_NL", 25, IQ4_NL, "IQ4_NL - 4.5 bpw"},
    {"Q4_0", 2, Q4_0},
    {"Q4_1", 3, Q4_1},
    {"Q4_K_S", 14, Q4_K, "Q4_K - Small"},
    {"Q4_K_M", 15, Q4_K, "Q4_K - Medium"},
    {"Q5_0", 8, Q5_0},
    {"Q5_1", 9, Q5_1},
    {"Q5_K_S", 16, Q5_K, "Q5_K - Small"},
    {"Q5_K_M", 17, Q5_K, "Q5_K - Medium"},
    {"Q6_K", 18, Q6_K},
    {"Q8_0", 7, Q8_0},
    {"F16", 1, F16},
    {"BF16", 32, BF16},
    {"F32", 0, F32, "all F32"},
};

// The matrices whose errors do the most harm.
enum Role { Output, Values, Keys, AttentionOutput, Down, Other };

// A matrix's place among those of its role, from the first layer up.
struct Place {
  int index;
  int count;
  const ModelTraits& model;
};

using Condition = bool (*)(const Place&);

bool always(const Place&) { return true; }
template <int count>
bool first(const Place& place) {
  return place.index < count;
}
template <int parts>
bool first_part_of(const Place& place) {
  return place.index < place.count / parts;
}
// The first and last eighths, and every third one between them: about half.
bool spread_out(const Place& place) {
  const int past_start = place.index - place.count / 8;
  return past_start < 0 || past_start % 3 == 2 || place.index >= 7 * place.count / 8;
}
template <bool is_calibrated>
bool first_eighth_if_calibrated(const Place& place) {
  return place.model.is_calibrated == is_calibrated && first_part_of<8>(place);
}
// In these three, attention is so small a part of the file that more bits for it cost little.
bool shares_values(const Place& place) { return place.model.queries_a_kv_head >= 4; }
bool is_70b(const Place& place) {
  return place.model.blocks == 80 && place.model.queries_a_kv_head > 1;
}
bool is_mixtral(const Place& place) { return place.model.experts == 8; }

struct Exception {
  std::string_view types;  // Their names, each between spaces. Empty for all that are quantized.
  Role role;
  Condition holds;
  Format format;
};

// The first that applies gives the format.
constexpr Exception exceptions[] = {
    {" Q8_0 ", Output, always, Q8_0},
    {"", Output, always, Q6_K},

    {"", Keys, is_mixtral, Q8_0},
    {"", Values, is_mixtral, Q8_0},
    {" Q4_K_M Q5_K_M ", Values, spread_out, Q6_K},
    {" Q2_K Q2_K_S Q3_K_S Q3_K_M Q4_K_S Q4_K_M ", Values, is_70b, Q5_K},
    {" Q2_K Q2_K_S ", Values, shares_values, Q4_K},
    {" Q2_K ", Values, always, Q3_K},
    {" Q3_K_M ", Values, first<2>, Q5_K},
    {" Q3_K_M ", Values, always, Q4_K},
    {" Q3_K_L ", Values, always, Q5_K},
    {" IQ4_XS IQ4_NL ", Values, shares_values, Q5_K},
    {" Q4_K_S ", Values, first<4>, Q5_K},

    {" Q2_K Q3_K_S Q3_K_M IQ4_XS IQ4_NL Q4_K_S Q4_K_M ", AttentionOutput, is_mixtral, Q5_K},
    {" Q3_K_L ", AttentionOutput, is_mixtral, Q3_K},
    {" Q2_K ", AttentionOutput, always, Q3_K},
    {" Q3_K_M ", AttentionOutput, always, Q4_K},
    {" Q3_K_L ", AttentionOutput, always, Q5_K},

    {" Q2_K ", Down, always, Q3_K},
    {" Q2_K_S ", Down, first_part_of<8>, Q4_K},
    {" Q3_K_M ", Down, first_part_of<16>, Q5_K},
    {" Q3_K_M ", Down, always, Q4_K},
    {" Q3_K_L ", Down, always, Q5_K},
    {" IQ4_XS IQ4_NL ", Down, first_eighth_if_calibrated<false>, Q5_K},
    {" Q4_0 ", Down, first_eighth_if_calibrated<true>, Q4_1},
    {" Q5_0 ", Down, first_eighth_if_calibrated<true>, Q5_1},
    {" Q4_K_S ", Down, first_part_of<8>, Q5_K},
    {" Q4_K_M Q5_K_M ", Down, spread_out, Q6_K},
};

// For rows that are no multiple of 256.
constexpr std::pair<Format, Format> with_shorter_blocks[] = {
    {Q2_K, Q4_0}, {Q3_K, Q4_0}, {IQ4_XS, IQ4_NL}, {Q4_K, Q5_0}, {Q5_K, Q5_1}, {Q6_K, Q8_0}};

bool matches_any(std::string_view name, std::initializer_list<const char*> patterns) {
  return std::ranges::any_of(patterns,
                             [&](const char* pattern) { return matches_stars(name, pattern); });
}

Role role_of(std::string_view name, bool is_tied) {
  if (name == "output.weight" || (is_tied && name.ends_with("token_embd.weight"))) return Output;
  if (matches_any(name, {"*.attn_v.*", "*.attn_qkv.*", "*.attn_qkv_gate.*"})) return Values;
  if (name.ends_with(".attn_k.weight")) return Keys;
  if (name.ends_with(".attn_output.weight")) return AttentionOutput;
  return matches_any(name, {"*.ffn_down*"}) ? Down : Other;
}

int layer_of(std::string_view name) {
  int layer = 0;
  if (name.starts_with("blk.")) std::from_chars(name.data() + 4, name.data() + name.size(), layer);
  return layer;
}

Format wanted_format(const FileType& type, Role role, const Place& place) {
  if (!info(type.usual).quantized()) return type.usual;
  const std::string word = " " + std::string(type.name) + " ";
  for (const Exception& exception : exceptions) {
    const bool is_listed = exception.types.empty() || exception.types.find(word) != word.npos;
    if (is_listed && exception.role == role && exception.holds(place)) return exception.format;
  }
  return type.usual;
}

Format fitting_format(Format format, int64_t columns) {
  for (const auto& [from, to] : with_shorter_blocks) {
    if (format == from && columns % info(format).block_size != 0) format = to;
  }
  return columns % info(format).block_size == 0 ? format : F16;
}

}  // namespace

std::span<const FileType> all_file_types() { return file_types; }

const FileType* find_file_type(std::string_view name) {
  std::string upper(name);
  for (char& letter : upper) letter = char(std::toupper(static_cast<unsigned char>(letter)));
  const FileType* found = std::ranges::find_if(file_types, [&](const FileType& type) {
    return type.name == upper || type.name == upper + "_M" || std::to_string(type.id) == upper;
  });
  return found == std::end(file_types) ? nullptr : found;
}

bool is_quantizable(const TensorShape& tensor) {
  return tensor.shape.size() >= 2 && tensor.shape[1] > 1 && tensor.name.ends_with(".weight") &&
         !matches_any(tensor.name, {"*_norm.weight", "*.ffn_gate_inp.*", "*.ssm_conv1d.*",
                                    "*.shortconv.conv.*", "per_layer_model_proj.*", "v.*", "a.*",
                                    "mm.*"});  // These are for vision and audio.
}

std::vector<Format> choose_formats(const FileType& type, const ModelTraits& model,
                                   std::span<const TensorShape> tensors) {
  const bool is_tied = std::ranges::count(tensors, "output.weight", &TensorShape::name) == 0;
  std::set<int> with_values;  // Layers.
  for (const TensorShape& tensor : tensors) {
    if (role_of(tensor.name, is_tied) == Values) with_values.insert(layer_of(tensor.name));
  }
  std::vector<Format> formats;
  for (const TensorShape& tensor : tensors) {
    const Role role = role_of(tensor.name, is_tied);
    Place place{layer_of(tensor.name), model.blocks, model};
    if (role == Values) {
      place.index = int(std::distance(with_values.begin(), with_values.find(place.index)));
      place.count = int(with_values.size());
    }
    formats.push_back(fitting_format(wanted_format(type, role, place), tensor.shape[0]));
  }
  return formats;
}

}  // namespace gannet::quantizing
