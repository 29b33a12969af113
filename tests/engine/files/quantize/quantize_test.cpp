#include "engine/files/quantize/quantize.h"

#include <gmock/gmock.h>

#include <cmath>

#include "engine/files/quantize/encoders.h"
#include "engine/files/quantize/error_weights.h"
#include "kernels/cpu/isa.h"
#include "kernels/reference/blocks.h"
#include "kernels/reference/checked_device.h"
#include "tests/support/loaded_model.h"
#include "tests/support/model_layout.h"

namespace gannet::quantizing {
namespace {

using enum Format;
using test::error_of;
using testing::HasSubstr;

constexpr Format searched[] = {Q2_K, Q3_K, IQ4_XS, IQ4_NL, Q4_0, Q4_1,
                               Q4_K, Q5_0, Q5_1,   Q5_K,   Q6_K};

std::vector<float> bell_curve(size_t count) {
  test::Random random;
  std::vector<float> values(count);
  for (float& value : values) {
    for (int i = 0; i < 12; ++i) value += random.between(-0.01f, 0.01f);
  }
  return values;
}

std::vector<float> round_trip(Format format, std::vector<float> values,
                              std::vector<float> weights = {}) {
  weights.resize(values.size(), 1);
  std::vector<std::byte> blocks(info(format).row_bytes(values.size()));
  encode(format, values, weights, blocks);
  dequantize(format, blocks, values);
  return values;
}

// The bound is that of the best evenly spaced levels for the whole curve (Max, 1960), which scales
// for each group should beat. A misplaced bit, or a poor search, would not.
TEST(Encode, BeatsTheBestFixedLevels) {
  const std::map<Format, double> bounds = {{Q2_K, 0.1188},    {Q3_K, 0.03744}, {IQ4_XS, 0.01154},
                                           {IQ4_NL, 0.01154}, {Q4_0, 0.01154}, {Q4_1, 0.01154},
                                           {Q4_K, 0.01154},   {Q5_0, 0.00349}, {Q5_1, 0.00349},
                                           {Q5_K, 0.00349},   {Q6_K, 0.00104}};
  const std::vector<float> values = bell_curve(256 * 37);
  for (const Format format : searched) {
    EXPECT_LT(std::pow(relative_error(round_trip(format, values), values), 2),
              0.75 * bounds.at(format))
        << info(format).name;
  }
}

TEST(Encode, SpendsItsBitsOnWhatIsImportant) {
  const std::vector<float> values = bell_curve(256 * 16);
  std::vector<float> weights(values.size(), 1);
  for (size_t i = 0; i < weights.size(); i += 16) weights[i] = 1000;
  const auto error_there = [&](const std::vector<float>& found) {
    double sum = 0;
    for (size_t i = 0; i < values.size(); i += 16) sum += std::pow(found[i] - values[i], 2);
    return sum;
  };
  for (const Format format : searched) {
    EXPECT_LT(error_there(round_trip(format, values, weights)),
              error_there(round_trip(format, values)) / 2)
        << info(format).name;
  }
}

TEST(Encode, TakesBlocksWithNoSpreadOrAnExtremeOne) {
  for (const Format format : searched) {
    const float largest = largest_value(format);
    for (const float value : {0.0f, 1e-30f, 0.5f, -0.5f, largest, -largest}) {
      std::vector<float> lone(256), alternating(256, value);
      lone[100] = value;
      for (size_t i = 0; i < 256; i += 2) alternating[i] = -value;
      for (const std::vector<float>& values : {std::vector(256, value), lone, alternating}) {
        EXPECT_THAT(round_trip(format, values),
                    testing::Pointwise(testing::FloatNear(0.2f * std::abs(value) + 1e-9f), values))
            << info(format).name << " " << value;
      }
    }
  }
}

TEST(Encode, AnOutlierOfEnormousImportanceDoesNotDragItsNeighbours) {
  for (const Format format : searched) {
    for (const float outlier : {1.0f, -1.0f}) {
      std::vector<float> values = bell_curve(256), weights(256, 1);
      values[100] = outlier;
      weights[100] = 1e9f;
      EXPECT_THAT(round_trip(format, values, weights),
                  testing::Pointwise(testing::FloatNear(0.2f), values))
          << info(format).name << " " << outlier;
    }
  }
}

TEST(Encode, EveryInstructionSetFindsTheSameBlocks) {
  constexpr int count = 37;
  const std::vector<float> values = bell_curve(256 * count);
  const std::vector<float> weights = test::Random().values(values.size(), 0.01f, 10);
  for (const Grid& grid : {Grid{1, 32, 32}, Grid{1, 32, 16, true}, Grid{8, 32, 16, false, 64, true},
                           Grid{8, 32, 16, true, 64}, Grid{16, 16, 64, false, 256}}) {
    const auto fitted_by = [&](const cpu::Isa& isa) {
      std::vector<FittedBlock> blocks(count);
      isa.kernels.fit_blocks(grid, values.data(), weights.data(), count, blocks.data());
      return std::string(reinterpret_cast<const char*>(blocks.data()), count * sizeof(FittedBlock));
    };
    const std::string expected = fitted_by(cpu::choose_isa("portable"));
    for (const cpu::Isa& isa : cpu::all_isas()) {
      EXPECT_TRUE(!isa.usable || fitted_by(isa) == expected) << isa.name;
    }
  }
}

// Every value is 0, so that llama-quantize takes little time over them.
test::TinyModel empty_model(const test::ModelShape& shape) {
  test::TinyModel model;
  model.keys = {};
  model.tensors.clear();
  const auto add = [&](const std::string& name, const test::TensorSink::Shape& lengths, auto...) {
    int64_t count = 1;
    for (const int64_t length : lengths) count *= length;
    model.set_values(name, lengths, std::vector<float>(count));
  };
  lay_out_model(shape, model.keys, {add, add});
  return model;
}

test::TinyModel even_importance(const test::TinyModel& model) {
  test::TinyModel file = model;
  file.keys = {};
  file.keys.set("general.type", "imatrix");
  file.keys.set("imatrix.datasets", std::vector<std::string>{"none"});
  file.keys.set("imatrix.chunk_count", 1u);
  file.keys.set("imatrix.chunk_size", 512u);
  file.tensors.clear();
  for (const auto& [name, tensor] : model.tensors) {
    if (!is_quantizable({name, tensor.shape})) continue;
    const int64_t count = tensor.shape.size() > 2 ? tensor.shape[2] : 1;
    file.set_values(name + ".in_sum2", {tensor.shape[0], count},
                    std::vector(tensor.shape[0] * count, 6.0f));
    file.set_values(name + ".counts", {1, count}, std::vector(count, 2.0f));
  }
  return file;
}

TEST(FileType, GivesEachTensorItsFormatAsLlamaCppChooses) {
  const auto shape = [](const char* architecture, uint32_t layers, uint32_t width,
                        uint32_t kv_heads) {
    return test::ModelShape{architecture, layers, width, 256, 4, kv_heads, 64, 263};
  };
  std::map<std::string, test::ModelShape> shapes = {{"grouped", shape("llama", 17, 256, 1)},
                                                    {"narrow", shape("qwen3", 8, 96, 2)},
                                                    {"mixtral", shape("llama", 2, 256, 2)},
                                                    {"hybrid", shape("qwen35", 8, 256, 2)},
                                                    {"lfm2", shape("lfm2", 3, 256, 1)}};
  shapes["grouped"].tied = false;
  shapes["hybrid"].delta_heads = 4;
  shapes["mixtral"].experts = 8;
  shapes["mixtral"].experts_used = 2;
  shapes["mixtral"].expert_hidden = 32;
  std::map<std::string, test::TinyModel> models;
  for (const auto& [name, own] : shapes) {
    const test::TinyModel& model = models.emplace(name, empty_model(own)).first->second;
    if (const char* folder = std::getenv("GANNET_KEEP_MODELS")) {
      model.write(fmt::format("{}/{}.gguf", folder, name));
      even_importance(model).write(fmt::format("{}/{}.imatrix", folder, name));
    }
  }

  std::ifstream pinned("tests/engine/files/quantize/formats.txt");
  int lines = 0;
  bool is_calibrated = false;
  for (std::string name, type, expected; pinned >> name >> type >> is_calibrated >> expected;
       ++lines) {
    const test::ModelShape& own = shapes.at(name);
    std::vector<TensorShape> matrices;
    for (const auto& [tensor, stored] : models.at(name).tensors) {
      if (is_quantizable({tensor, stored.shape})) matrices.push_back({tensor, stored.shape});
    }
    const int sharing = name == "lfm2" ? 0 : int(own.heads / own.kv_heads);
    std::string found;
    for (const Format format :
         choose_formats(*find_file_type(type),
                        {int(own.layers), sharing, int(own.experts), is_calibrated}, matrices)) {
      found += char('A' + int(format));
    }
    std::erase(expected, 'A');  // These stayed F32.
    EXPECT_EQ(found, expected) << name << " " << type << " " << is_calibrated;
  }
  EXPECT_EQ(lines, 100);
}

class Quantize : public testing::Test {
 protected:
  gguf::File quantized(const test::TinyModel& source, const char* type,
                       Options options = {}) const {
    options.type = *find_file_type(type);
    quantize_file(gguf::File(source.write(folder / "source.gguf")), output, options);
    return gguf::File(output);
  }

  test::TempFolder folder;
  const std::filesystem::path output = folder / "output.gguf";
  test::TinyModel model{{.architecture = "qwen35moe"}};
};

TEST_F(Quantize, KeepsEveryKeyAndWhatIsNoMatrix) {
  model.keys.set("some.small", int8_t{-3});
  model.keys.set("some.reals", std::vector{0.1, 2.0});
  model.keys.set("general.file_type", 0u);
  model.keys.set("general.quantization_version", 2u);
  quantized(model, "F32");
  EXPECT_TRUE(test::read_file(output) == test::read_file(folder / "source.gguf"));
  const gguf::File file = quantized(model, "q4_k");
  EXPECT_EQ(file.metadata().integer("general.file_type"), 15);
  EXPECT_EQ(file.find("blk.0.ffn_gate_up_exps.weight")->format, Q5_0);
  for (const char* name : {"blk.0.ffn_gate_inp.weight", "blk.0.ssm_conv1d.weight"}) {
    EXPECT_TRUE(std::ranges::equal(file.find(name)->data, model.tensors.at(name).data));
  }
  EXPECT_EQ(read_blueprint(file).info.layers, 3);
}

TEST_F(Quantize, TheThreadsChangeNoByte) {
  quantized(model, "Q4_0", {.threads = 1});
  const std::string alone = test::read_file(output);
  quantized(model, "Q4_0", {.threads = 3});
  EXPECT_TRUE(test::read_file(output) == alone);
}

TEST_F(Quantize, EachExpertHasItsOwnImportance) {
  const std::string name = "blk.0.ffn_down_exps.weight";
  const auto experts = [&](const Importance* importance) {
    const gguf::File file = quantized(model, "Q4_0", {.importance = importance});
    const std::span<const std::byte> data = file.find(name)->data;
    return std::vector(data.begin(), data.end());
  };
  Importance importance{"made up", {{name, std::vector(8 * 64, 0.0f)}}};
  const auto plain = experts(&importance);
  importance.mean_squares[name][7 * 64 + 3] = 5;
  const auto weighed = experts(&importance);
  EXPECT_EQ(size_t(std::ranges::mismatch(plain, weighed).in1 - plain.begin()) / (plain.size() / 8),
            7);
}

SourceTensor tensor_of(std::string name, std::vector<int64_t> shape,
                       const std::vector<float>& values) {
  const auto read = [values](int64_t row, std::span<float> to) {
    std::copy_n(&values[row * to.size()], to.size(), to.begin());
  };
  return {.name = std::move(name), .shape = std::move(shape), .read = read, .release = [] {}};
}

std::array<float, 4> guessed_weights(const SourceTensor& tensor, int row,
                                     std::array<float, 4> values = {}) {
  const std::vector<SourceTensor> all = {tensor_of("blk.7.ffn_norm.weight", {4}, {-3, 1, 0, NAN})};
  std::array<float, 4> weights{};
  ErrorWeights(tensor, all, nullptr, 2).of_row(row, values, weights.data());
  return weights;
}

auto is_about(const std::vector<float>& expected) {
  return testing::Pointwise(testing::FloatNear(1e-4), expected);
}

TEST(ErrorWeights, UnlessMeasuredTheyGrowWithTheNormAndTheValue) {
  const std::vector<float> even(8, 1);
  EXPECT_THAT(guessed_weights(tensor_of("blk.7.ffn_up.weight", {4, 2}, even), 1),
              is_about({3.001, 1.001, 0.001, 0.001}));
  EXPECT_THAT(guessed_weights(tensor_of("blk.7.ffn_down.weight", {4, 2}, even), 1, {0, -4, 0, 0}),
              is_about({1.001, 1.001 * 2.32, 1.001, 1.001}));
}

// An outlier is three times the mean peak, so its column counts nine times.
TEST(ErrorWeights, UnlessMeasuredAnOutlierRaisesItsColumnInItsOwnMatrix) {
  const SourceTensor stack = tensor_of("blk.7.ffn_down_exps.weight", {4, 2, 2},
                                       {1, 1, 1, 1, 1, -9, 1, 1, 1, 1, 1, 9, 1, 1, 1, 1});
  EXPECT_THAT(guessed_weights(stack, 0), is_about({0.3343, 3.001, 0.3343, 0.3343}));
  EXPECT_THAT(guessed_weights(stack, 3), is_about({0.3343, 0.3343, 0.3343, 3.001}));
}

TEST_F(Quantize, ReadsBothFormsOfAnImportanceMatrix) {
  const Importance newer = read_importance(even_importance(model).write(folder / "new"));
  EXPECT_EQ(newer.mean_squares.at("blk.0.ffn_down_exps.weight"), std::vector(8 * 64, 3.0f));
  const std::string older("\1\0\0\0\1\0\0\0w\2\0\0\0\1\0\0\0\0\0\xc0\x40", 21);
  EXPECT_EQ(read_importance(test::write_file(folder / "old", older)).mean_squares.at("w"),
            std::vector{3.0f});
  for (size_t length = 0; length < older.size(); ++length) {
    EXPECT_THAT(error_of([&] {
                  read_importance(test::write_file(folder / "cut", older.substr(0, length)));
                }),
                HasSubstr("cut: this is no importance matrix, or one that is cut short"));
  }
}

TEST_F(Quantize, RefusesBadInputByNameAndLeavesNoFile) {
  const auto refusal = [&](const test::TinyModel& source, const test::TinyModel& matrix) {
    std::string message = error_of([&] {
      const Importance importance = read_importance(matrix.write(folder / "matrix"));
      quantized(source, "Q4_0", {.importance = &importance});
    });
    EXPECT_FALSE(std::filesystem::exists(output) ||
                 std::filesystem::exists(folder / ".output.gguf.gannet-draft"));
    return message;
  };
  test::TinyModel matrix = even_importance(model), damaged = model;
  EXPECT_THAT(refusal(model, model), HasSubstr("matrix: this is no importance matrix"));
  damaged.set_values("output.weight", {128, 263}, std::vector(128 * 263, NAN));
  EXPECT_THAT(refusal(damaged, matrix), HasSubstr("source.gguf: tensor output.weight holds nan"));
  EXPECT_THAT(refusal(test::TinyModel({"qwen35moe", Q8_0}), matrix),
              HasSubstr("--allow-requantize"));
  matrix.set_values("output.weight.in_sum2", {64}, std::vector(64, 1.0f));
  EXPECT_THAT(refusal(model, matrix), HasSubstr("it has 64 values for output.weight, not 128"));
  matrix.set_values("output.weight.in_sum2", {128}, std::vector(128, -1.0f));
  EXPECT_THAT(refusal(model, matrix), HasSubstr("the entry for output.weight is damaged"));
  matrix.tensors.clear();
  EXPECT_THAT(refusal(model, matrix), HasSubstr("matrix: it names no matrix of this model"));
}

}  // namespace
}  // namespace gannet::quantizing
