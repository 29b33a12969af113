#include <cstring>

#include "engine/files/gguf/writer.h"
#include "tests/engine/files/hub/mock_hub.h"

namespace gannet::hub {
namespace {

using test::HttpReply;
using test::read_file;
using testing::ElementsAre;
using testing::HasSubstr;

// A file with a header of 300 KB and a megabyte of weights, which is one of `parts`.
std::string gguf_bytes(uint16_t part = 0, uint16_t parts = 1) {
  const test::TempFolder folder;
  gguf::Writer writer;
  writer.set("vocabulary", std::string(300'000, 'v'));
  writer.set("split.no", part);
  writer.set("split.count", parts);
  const std::vector<float> values(1 << 18, 5);
  writer.add_tensor(fmt::format("matrix{}", part), Format::F32, {512, 512},
                    std::as_bytes(std::span(values)));
  writer.add_tensor(fmt::format("vector{}", part), Format::F32, {4},
                    std::as_bytes(std::span(values).first(4)));
  writer.write(folder / "m.gguf");
  return read_file(folder / "m.gguf");
}

TEST_F(Hub, AModelIsCheckedFromTheHeadersOfAllItsParts) {
  const std::string first = "m-00001-of-00002.gguf", second = "m-00002-of-00002.gguf";
  files = {{first, gguf_bytes(0, 2)}, {second, gguf_bytes(1, 2)}};
  callbacks.check = [](const gguf::File& file) {
    ASSERT_EQ(file.tensors().size(), 4u);
    EXPECT_EQ(file.find("matrix1")->shape, std::vector<int64_t>({512, 512}));
    float divisor = 0;
    std::memcpy(&divisor, file.find("vector1")->data.data() + 12, sizeof divisor);
    EXPECT_EQ(divisor, 1);
    fail("{}: no", file.name());
  };
  EXPECT_EQ(refusal(), "me/m: " + first + ": no");
  EXPECT_THAT(downloads,
              ElementsAre(first + "bytes=0-131071", first + "bytes=131072-262143",
                          first + "bytes=262144-524287", second + "bytes=0-131071",
                          second + "bytes=131072-262143", second + "bytes=262144-524287"));
  EXPECT_TRUE(fs::is_empty(folder.path()));

  callbacks.check = [](const gguf::File&) {};
  EXPECT_TRUE(content() == files[first]);
  EXPECT_EQ(downloads.back(), second + "bytes=524288-");
}

TEST_F(Hub, AFileThatIsNoModelIsRefusedFromItsStart) {
  callbacks.check = [](const gguf::File&) {};
  files = {{"m.gguf", "<html>" + std::string(1 << 20, ' ')}};
  EXPECT_EQ(refusal(), "me/m: m.gguf: this is a web page, not a GGUF file");
  EXPECT_THAT(downloads, ElementsAre("m.ggufbytes=0-131071"));
  files = {{"m.gguf", gguf_bytes().substr(0, 200'000)}};
  EXPECT_THAT(refusal(), HasSubstr("me/m: m.gguf: the file is cut short"));
}

TEST_F(Hub, AServerWithoutRangesSendsTheWeightsOnce) {
  const std::string model = gguf_bytes();
  files = {{"m.gguf", model}};
  callbacks.check = [](const gguf::File&) {};
  HttpReply start_only{200, model};
  start_only.drop_after = model.size() * 3 / 4;  // To read past this would take another request.
  faults = {replace_with(start_only), replace_with({200, model})};
  EXPECT_TRUE(content() == model);
  EXPECT_EQ(downloads.size(), 2u);
}

}  // namespace
}  // namespace gannet::hub
