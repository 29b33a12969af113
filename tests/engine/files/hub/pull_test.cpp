#include "tests/engine/files/hub/mock_hub.h"

namespace gannet::hub {
namespace {

using enum Pulled::Outcome;
using test::read_file;
using test::write_file;
using testing::IsEmpty;

TEST_F(Hub, PullNoticesANewerUpload) {
  const Pulled first = pull(settings, "me/m");
  EXPECT_EQ(first.outcome, Fetched);
  commit = std::string(40, 'd');
  files["README.md"] = "Only this is new.";
  downloads.clear();
  EXPECT_EQ(pull(settings, "me/m").outcome, Unchanged);
  EXPECT_THAT(downloads, IsEmpty());

  commit = std::string(40, 'e');
  files["m-Q4_K_M.gguf"] = "newer";
  EXPECT_EQ(content(), weights);
  EXPECT_EQ(pull(settings, "me/m").outcome, Updated);
  EXPECT_EQ(content(), "newer");
  EXPECT_EQ(read_file(first.path), weights);  // A saved chat may name it.
}

TEST_F(Hub, PullRepairsACutOrDamagedFile) {
  pull(settings, "me/m");
  for (const std::string& damage : {weights.substr(0, 9), std::string(weights.size(), 'x')}) {
    for (const char letter : {commit[0], char(commit[0] == 'c' ? 'd' : 'e')}) {
      std::ofstream(blob, std::ios::binary) << damage;
      commit = std::string(40, letter);
      EXPECT_EQ(pull(settings, "me/m").outcome, Repaired);
      EXPECT_EQ(content(), weights);
    }
  }
}

TEST_F(Hub, PullKeepsWhatItHasIfTheHubFails) {
  pull(settings, "me/m");
  commit = std::string(40, 'd');
  files["m-Q4_K_M.gguf"] = "newer";
  faults.assign(9, replace_with({404}));
  EXPECT_THROW(pull(settings, "me/m"), Error);
  EXPECT_EQ(content(), weights);
}

TEST_F(Hub, PullConvertsAgainOnlyWhatHasChangedOrIsDamaged) {
  publish_checkpoint();
  const fs::path made = pull(settings, "me/m").path;
  std::string whole = read_file(made), damaged = whole;
  damaged.back() ^= 1;
  write_file(made, damaged);
  EXPECT_EQ(pull(settings, "me/m").outcome, Repaired);
  EXPECT_EQ(read_file(made), whole);

  if (!test::is_windows) fs::remove_all(repository / "blobs");  // Its links still name them.
  commit = std::string(40, 'd');
  EXPECT_EQ(pull(settings, "me/m").outcome, Unchanged);
  files["config.json"] += "\n";
  const Pulled updated = pull(settings, "me/m");
  EXPECT_EQ(updated.outcome, Updated);
  EXPECT_NE(updated.path, made);
  EXPECT_EQ(fetch(settings, "me/m"), updated.path);
}

TEST_F(Hub, RemovesEveryUploadOfAModelButNoContentThatIsShared) {
  files["m-F16.gguf"] = weights;
  pull(settings, "me/m");
  pull(settings, "me/m:F16");
  commit = std::string(40, 'd');
  files["m-Q4_K_M.gguf"] = "newer";
  pull(settings, "me/m");
  EXPECT_EQ(remove_model(settings, cached_models(settings).at(1)), weights.size());
  ASSERT_EQ(cached_models(settings).size(), 1u);
  EXPECT_EQ(content("me/m:F16"), weights);
  EXPECT_EQ(remove_model(settings, cached_models(settings).at(0)), 0u);
  EXPECT_FALSE(fs::exists(repository));
}

}  // namespace
}  // namespace gannet::hub
