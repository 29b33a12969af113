#include <gmock/gmock.h>
#include <sys/stat.h>

#include <cstring>
#include <random>
#include <thread>

#include "engine/files/atomic_file.h"
#include "engine/files/gguf/file.h"
#include "engine/files/gguf/writer.h"
#include "tests/support/files.h"

namespace gannet::gguf {
namespace {

namespace fs = std::filesystem;
using test::error_of;
using test::read_file;
using test::write_file;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

const fs::path data = "tests/engine/files/gguf/data";

template <typename T>
std::vector<T> values(const Tensor& tensor) {
  std::vector<T> result(tensor.data.size() / sizeof(T));
  std::memcpy(result.data(), tensor.data.data(), tensor.data.size());
  return result;
}

std::string refusal(const fs::path& path) {
  return error_of([&] { const File file(path); });
}

void expect_sample_keys(const Metadata& keys) {
  const std::pair<const char*, int64_t> integers[] = {
      {"u8", 200},        {"i8", -100},           {"u16", 60'000},
      {"i16", -30'000},   {"u32", 4'000'000'000}, {"i32", -2'000'000'000},
      {"u64", 1LL << 40}, {"i64", -(1LL << 40)},
  };
  for (const auto& [key, value] : integers) {
    EXPECT_EQ(keys.integer(key), value) << key;
    EXPECT_EQ(type_name(keys.find(key)->type), key);
  }
  EXPECT_EQ(keys.real("f32"), 0.25);
  EXPECT_EQ(keys.real("f64"), 0.1);
  EXPECT_EQ(keys.flag("bool"), true);
  EXPECT_EQ(keys.string("string"), "塘鹅");
  EXPECT_THAT(keys.integers("integers"), ElementsAre(3, -1, 4));
  EXPECT_THAT(keys.reals("reals"), ElementsAre(0.5, -2.0));
  EXPECT_THAT(keys.strings("strings"), ElementsAre("a", "", "b c"));
}

void expect_sample(const File& file) {
  expect_sample_keys(file.metadata());
  ASSERT_EQ(file.tensors().size(), 3u);
  EXPECT_THAT(file.find("matrix")->shape, ElementsAre(3, 2));
  EXPECT_THAT(values<float>(*file.find("matrix")), ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_THAT(values<uint16_t>(*file.find("halves")), ElementsAre(0x3c00, 0xc000));
  const Tensor& blocks = *file.find("blocks");
  EXPECT_EQ(blocks.format, Format::Q8_0);
  ASSERT_EQ(blocks.data.size(), 68u);
  EXPECT_EQ(values<int8_t>(blocks)[36], 96);
  EXPECT_EQ(file.find("absent"), nullptr);
}

class Gguf : public testing::Test {
 protected:
  // The sample, with the bytes at `distance` past the end of `marker` replaced.
  template <typename T>
  fs::path patched(std::string_view marker, size_t distance, T value) const {
    std::string bytes = sample;
    std::memcpy(&bytes.at(bytes.find(marker) + marker.size() + distance), &value, sizeof(T));
    return write_file(path, bytes);
  }

  fs::path part(int number) const {
    return folder / fmt::format("split-{:05}-of-00003.gguf", number);
  }
  void copy_parts() const { fs::copy(data, folder.path()); }

  test::TempFolder folder;
  const fs::path path = folder / "model.gguf";
  const std::string sample = read_file(data / "sample.gguf");
};

TEST_F(Gguf, ReadsWhatThePythonPackageWrites) { expect_sample(File(data / "sample.gguf")); }

TEST_F(Gguf, ReadsVersionTwo) { expect_sample(File(patched("GGUF", 0, uint32_t{2}))); }

TEST_F(Gguf, ReadsWhatItWrites) {
  const File original(data / "sample.gguf");
  Writer writer;
  writer.set("u8", uint8_t{200});
  writer.set("i8", int8_t{-100});
  writer.set("u16", uint16_t{60'000});
  writer.set("i16", int16_t{-30'000});
  writer.set("u32", uint32_t{4'000'000'000});
  writer.set("i32", int32_t{-2'000'000'000});
  writer.set("u64", uint64_t{1} << 40);
  writer.set("i64", -(int64_t{1} << 40));
  writer.set("f32", 0.25f);
  writer.set("f64", 0.1);
  writer.set("bool", true);
  writer.set("string", "replaced");
  writer.set("string", "塘鹅");
  writer.set("integers", std::vector{3, -1, 4});
  writer.set("reals", std::vector{0.5f, -2.0f});
  writer.set("strings", std::vector<std::string>{"a", "", "b c"});
  for (const Tensor& tensor : original.tensors()) {
    writer.add_tensor(std::string(tensor.name), tensor.format, tensor.shape, tensor.data);
  }
  writer.write(path);
  expect_sample(File(path));
}

TEST_F(Gguf, AKeyOfTheWrongTypeIsAnErrorAndAnAbsentOneIsNot) {
  const File file(data / "sample.gguf");
  const Metadata& keys = file.metadata();
  EXPECT_THAT(error_of([&] { keys.integer("string"); }),
              HasSubstr("sample.gguf: key string should hold an integer"));
  EXPECT_THAT(error_of([&] { keys.integer("integers"); }), HasSubstr("not an array"));
  EXPECT_EQ(keys.real("u8"), 200);
  EXPECT_THAT(keys.integers("u8"), ElementsAre(200));
  EXPECT_EQ(keys.integer("absent"), std::nullopt);
  EXPECT_TRUE(keys.strings("absent").empty());
}

TEST_F(Gguf, EveryCutIsRefused) {
  const size_t padding = 2 * 64 - 68;  // After the last tensor.
  for (size_t length = 0; length < sample.size() - padding; ++length) {
    write_file(path, sample.substr(0, length));
    ASSERT_THAT(refusal(path), AllOf(StartsWith(path.string() + ": "),
                                     HasSubstr(length < 4 ? "file" : "cut short")))
        << length;
  }
  expect_sample(File(write_file(path, sample.substr(0, sample.size() - padding))));
}

TEST_F(Gguf, EveryLengthIsChecked) {
  struct Field {
    const char* marker;
    size_t distance;
  };
  constexpr Field fields[] = {
      {"GGUF", 4},    {"GGUF", 12},    {"GGUF", 20},  {"string", 4},  {"integers", 8}, {"reals", 8},
      {"strings", 8}, {"strings", 16}, {"matrix", 4}, {"matrix", 12}, {"matrix", 24},
  };
  for (const auto& [marker, distance] : fields) {
    for (const uint64_t length : {1ULL << 20, 1ULL << 32, 1ULL << 62, 1ULL << 63, ~0ULL << 6}) {
      EXPECT_THAT(refusal(patched(marker, distance, length)), StartsWith(path.string() + ": "))
          << marker << " + " << distance << " = " << length;
    }
  }
}

TEST_F(Gguf, DamageIsNamed) {
  struct Case {
    const char* marker;
    size_t distance;
    uint32_t value;
    const char* cause;
  };
  constexpr Case cases[] = {
      {"GGUF", 0, 1, "version 1 is not supported"},
      {"GGUF", 0, 0x03000000, "big-endian"},
      {"general.alignment", 4, 48, "not a power of two"},
      {"general.alignment", 4, 0, "not a power of two"},
      {"bool", 0, 13, "key bool has the unknown type 13"},
      {"reals", 4, 9, "nested arrays"},
      {"matrix", 0, 5, "tensor matrix has 5 axes"},
      {"matrix", 20, 4, "tensor matrix has the unknown format 4"},
      {"matrix", 20, 8, "rows of 3, not a multiple of q8_0's block of 32"},
      {"matrix", 24, 32, "tensor matrix is not aligned"},
  };
  for (const Case& c : cases) {
    EXPECT_THAT(refusal(patched(c.marker, c.distance, c.value)), HasSubstr(c.cause));
  }
  const auto renamed = [&](std::string_view from, std::string_view to) {
    return write_file(path, std::string(sample).replace(sample.find(from), from.size(), to));
  };
  EXPECT_THAT(refusal(renamed("i16", "u16")), HasSubstr("key u16 occurs twice"));
  EXPECT_THAT(refusal(renamed("halves", "matrix")), HasSubstr("tensor matrix occurs twice"));
}

TEST_F(Gguf, RandomDamageIsRefusedOrStaysInsideTheFile) {
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string bytes = sample;
    for (int i = 0; i <= trial % 3; ++i) bytes[random() % bytes.size()] = char(random());
    try {
      const File file(write_file(path, bytes));
      for (const Tensor& tensor : file.tensors()) {
        const auto whole = tensor.mapping->bytes();
        ASSERT_GE(tensor.data.data(), whole.data());
        ASSERT_LE(tensor.data.size(), size_t(whole.data() + whole.size() - tensor.data.data()));
      }
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 500);
}

TEST_F(Gguf, SaysWhatAWrongFileIs) {
  EXPECT_THAT(refusal(path), HasSubstr("model.gguf: No such file"));
  EXPECT_THAT(refusal(folder.path()), HasSubstr("is a folder"));
  EXPECT_THAT(refusal(write_file(path, "")), HasSubstr("empty"));
  EXPECT_THAT(refusal(write_file(path, "<!DOCTYPE html>")), HasSubstr("web page"));
  EXPECT_THAT(refusal(write_file(path, "version https://git-lfs.github.com/spec/v1\n")),
              HasSubstr("git lfs pull"));
  EXPECT_THAT(refusal(write_file(path, std::string(8, '\0') + R"({"a":1})")),
              HasSubstr("gannet convert"));
#ifndef _WIN32
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_THAT(refusal(folder / "pipe"), HasSubstr("not a regular file"));
#endif
}

TEST_F(Gguf, JoinsTheParts) {
  copy_parts();
  expect_sample(File(part(1)));
}

TEST_F(Gguf, NamesThePartThatIsWrong) {
  copy_parts();
  EXPECT_THAT(refusal(part(2)), HasSubstr("give the first, named *-00001-of-00003.gguf"));
  const std::string third = read_file(part(3));
  fs::remove(part(3));
  EXPECT_EQ(refusal(part(1)), part(3).string() + ": this part of the split model is missing");
  write_file(part(3), third.substr(0, third.size() - 40));
  EXPECT_THAT(refusal(part(1)), StartsWith(part(3).string() + ": the file is cut short"));
  fs::rename(part(2), part(3));
  write_file(part(2), third);
  EXPECT_EQ(refusal(part(1)), part(2).string() + ": this is not part 2 of 3");
}

TEST_F(Gguf, AFailedWriteLeavesTheOldFile) {
  write_file(path, "GGUF of old");
  Writer writer;
  writer.add_tensor("t", Format::F32, {8},
                    [](int64_t, std::span<std::byte>) { fail("cancelled"); });
  EXPECT_EQ(error_of([&] { writer.write(path); }), "cancelled");
  EXPECT_EQ(read_file(path), "GGUF of old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
  EXPECT_THAT(error_of([&] { writer.write(folder / "absent/x"); }), HasSubstr("x: cannot write"));
}

TEST_F(Gguf, ReplacingAFileKeepsItsLinkAndItsPermissions) {
  if (test::is_windows) GTEST_SKIP() << "Windows has neither";
  fs::permissions(write_file(path, "old"), fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(path, folder / "link");
  write_atomically(folder / "link", cache_entry, "new");
  EXPECT_EQ(read_file(path), "new");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Gguf, AWriteReplacesNoOtherKindOfFileNorAProtectedOne) {
  write_file(path, "Years of work");
  EXPECT_THAT(error_of([&] { Writer().write(path); }), HasSubstr("it is not a GGUF file"));
  fs::permissions(write_file(path, "GGUF"), fs::perms::owner_read);
  EXPECT_THAT(error_of([&] { Writer().write(path); }), HasSubstr("write-protected"));
  fs::permissions(path, fs::perms::owner_write);
  fs::remove(path);
  AtomicFile late(path, file_kind);
  write_file(path, "It came meanwhile");
  EXPECT_THAT(error_of([&] { late.commit(); }), HasSubstr("it is not a GGUF file"));
}

TEST_F(Gguf, WritersOfOnePathDoNotMix) {
  std::vector<std::jthread> writers;
  for (const char letter : {'a', 'b', 'c'}) {
    writers.emplace_back([this, letter] {
      AtomicFile file(path, cache_entry);
      for (int i = 0; i < 100; ++i) {
        file.write(std::string(1, letter));
        std::this_thread::yield();
      }
      file.commit();
    });
  }
  writers.clear();
  const std::string text = read_file(path);
  EXPECT_EQ(text, std::string(100, text.at(0)));
}

}  // namespace
}  // namespace gannet::gguf
