// What every system must do alike. `scripts/test --windows` runs these under Wine too.
#include <gmock/gmock.h>

#include "kernels/base/strings.h"
#include "kernels/platform/mapped_file.h"
#include "kernels/platform/system.h"
#include "tests/support/files.h"

namespace gannet::test {
namespace {

using testing::ElementsAre;
using testing::EndsWith;

constexpr OpenFile::Access appending{.appends = true};

TEST(OpenFile, AppendsAndReadsBytesUnchangedUnderAnyName) {
  const TempFolder folder;
  const std::string path = (folder / "d\xC3\xA9j\xC3\xA0 \xE4\xBD\xA0.txt").string();
  write_file(path, "one\r\n");
  OpenFile(path, appending).append("\x1Atwo\n");
  std::string bytes(99, 0);
  bytes.resize(OpenFile(path, OpenFile::Access{}).read(bytes).value_or(0));
  EXPECT_EQ(bytes, "one\r\n\x1Atwo\n");
  EXPECT_EQ(MappedFile(path).text(), bytes);
}

TEST(OpenFile, ALockStopsOtherWritersAndNoReader) {
  const TempFolder folder;
  std::optional<OpenFile> first(std::in_place, write_file(folder / "a", "text"), appending);
  OpenFile second(folder / "a", appending);
  EXPECT_TRUE(first->try_lock());
  EXPECT_FALSE(second.try_lock());
  EXPECT_EQ(MappedFile(folder / "a").text(), "text");
  first.reset();
  EXPECT_TRUE(second.try_lock());
}

TEST(OpenFile, KnowsWhetherItStillHasItsName) {
  const TempFolder folder;
  const OpenFile file(folder / "a", appending);
  EXPECT_TRUE(file.is_at(folder / "a"));
  std::filesystem::rename(folder / "a", folder / "b");
  EXPECT_FALSE(file.is_at(folder / "a"));
  EXPECT_FALSE(file.is_at(write_file(folder / "a", "")));
}

TEST(OpenFile, ANamelessOneMayBeLargerThanFourGibibytes) {
  constexpr uint64_t far = uint64_t{5} << 30;
  const auto file = std::make_shared<OpenFile>(far + 4, "nameless");
  file->write_at(far + 1, "ab");
  EXPECT_EQ(MappedFile(file).text().substr(far), std::string_view("\0ab\0", 4));
}

TEST(MappedFile, SaysWhatIsWrongWithAPath) {
  const TempFolder folder;
  EXPECT_THAT(error_of([&] { MappedFile(folder / "a"); }),
              EndsWith("a: No such file or directory"));
  EXPECT_THAT(error_of([&] { MappedFile(folder.path()); }), EndsWith("is a folder, not a file"));
}

TEST(Patterns, MatchNamesInEachFolderButNoHiddenOnes) {
  const TempFolder folder;
  for (const char* name : {"a/x.h", "b/y.h", "b/y.c", "b/.z.h"}) write_file(folder / name, "");
  EXPECT_THAT(expand_pattern(folder.path().generic_string() + "/?/*.h"),
              ElementsAre(EndsWith("/a/x.h"), EndsWith("/b/y.h")));
}

TEST(Strings, StarsStandForAnyRun) {
  for (const char* pattern : {"*", "a.b.a", "a*", "*a", "a*a", "*.b.*", "a**b*a", "a.b.a*"}) {
    EXPECT_TRUE(matches_stars("a.b.a", pattern)) << pattern;
  }
  for (const char* pattern : {"", "a", "b*", "*b", "a.b*b.a", "*b*b*"}) {
    EXPECT_FALSE(matches_stars("a.b.a", pattern)) << pattern;
  }
}

TEST(Strings, ANumberIsTheWholeTextAndFits) {
  EXPECT_EQ(parse_number<double>("-1.5e3"), -1500);
  EXPECT_EQ(parse_number<int>("-7"), -7);
  for (const char* text : {"", " 1", "+1", "1 ", "0x10", "1e999", "1,5"}) {
    EXPECT_EQ(parse_number<double>(text), std::nullopt) << text;
    EXPECT_EQ(parse_number<int>(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace gannet::test
