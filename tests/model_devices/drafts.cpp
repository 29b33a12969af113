#include "tests/model_devices/drafts.h"

#include <algorithm>
#include <numeric>

#include "kernels/reference/checked_device.h"
#include "kernels/reference/reference_device.h"
#include "tests/support/head_drafts.h"

namespace gannet::test {
namespace {

// Steps of every size, with some drafts wrong, must give the bits of single steps. They cross a
// page, where attention cuts its spans anew. A software GPU takes long to build each size's
// kernels, so it gets few, and no prompt.
void speculates_exactly(Device& device, const TinyOptions& options,
                        const SessionOptions& settings = {}) {
  const bool is_brief = device.info().kind == DeviceInfo::Kind::Software;
  std::vector<int> sizes = {3, 4, 3, 3, 4, 3};
  if (!is_brief) {
    sizes.resize(most_drafts);
    std::iota(sizes.begin(), sizes.end(), 2);
  }
  const ModelFile file(options);
  const auto model = file.load(device);
  const std::vector<Token> all = some_tokens(330);
  Session plain(*model, settings), drafting(*model, settings);
  for (Session* session : {&plain, &drafting})
    session->evaluate(std::span(all).first(is_brief ? 1 : 215));
  Random random;
  for (const int rows : sizes) {
    const auto next = std::span(all).subspan(plain.tokens().size(), rows);
    const int kept = rows % 4 == 0 ? rows : 1 + random.below(rows - 1);
    std::vector<Token> tokens(next.begin(), next.end());
    std::fill(tokens.begin() + kept, tokens.end(), 7);
    drafting.evaluate_drafts(tokens);
    drafting.take_back(rows - kept);
    for (int row = 0; row < kept; ++row) {
      plain.evaluate(next.subspan(row, 1));
      const size_t width = plain.logits().size();
      ASSERT_TRUE(std::ranges::equal(plain.logits(), drafting.logits().subspan(row * width, width)))
          << "row " << row << " of " << rows;
    }
  }
  EXPECT_TRUE(is_brief || plain.tokens().size() > KvCache::page_positions + 16);
  EXPECT_TRUE(std::ranges::equal(plain.tokens(), drafting.tokens()));
}

// Quantized products round differently in a large step, so a row that took one would show.
void head_changes_no_bit(Device& device, const std::string& architecture) {
  const ModelFile file({.architecture = architecture, .format = Format::Q4_0, .has_head = true});
  EXPECT_EQ(converse(*file.load_with_head(device)), converse(*file.load(device)));
}

void head_drafts_as_the_reference(Device& device, const std::string& architecture) {
  const ModelFile file({.architecture = architecture, .format = Format::F16, .has_head = true});
  const auto reference = open_reference_device();
  EXPECT_LE(relative_error(converse_with_head(*file.load_with_head(device)),
                           converse_with_head(*file.load_with_head(*reference))),
            1e-2);
}

void shortlists_change_no_bit(Device& device) {
  const auto model = ModelFile({.format = Format::Q4_0, .extra_tokens = 8000}).load(device);
  Session session(*model, {});
  session.want_shortlists(true);
  const std::vector<float> logits = finish(session, some_tokens(9), 3);
  const std::span<const float> shortlist = session.logit_row(2).shortlist();
  if (shortlist.empty()) GTEST_SKIP() << "this device makes no shortlists";
  EXPECT_EQ(logits, logits_of(*model, some_tokens(9), {}, 3));
  EXPECT_EQ(std::ranges::max(session.logit_row(2).whole()), [&] {
    float greatest = shortlist[0];
    for (size_t i = 0; i < shortlist.size(); i += 2) greatest = std::max(greatest, shortlist[i]);
    return greatest;
  }());
}

}  // namespace

void add_speculation_tests(std::vector<DeviceTest>& tests) {
  const auto add = [&](const std::string& name, const TinyOptions& model,
                       const SessionOptions& settings = {}) {
    tests.push_back({"drafts_" + name, [=](Device& d) { speculates_exactly(d, model, settings); }});
  };
  for (const std::string& name : architectures) add(name, {name, Format::Q4_K});
  for (const std::string name : {"qwen35", "deepseek2"}) {
    tests.push_back({"head_bits_" + name, [=](Device& d) { head_changes_no_bit(d, name); }});
    tests.push_back({"head_" + name, [=](Device& d) { head_drafts_as_the_reference(d, name); }});
  }
  tests.push_back({"shortlists", shortlists_change_no_bit});
  add("unfused", {"qwen35", Format::Q8_0}, {.fuse = false});
  add("quantized_cache", {"qwen3", Format::Q8_0},
      {.key_cache = Format::Q8_0, .value_cache = Format::Q4_0});
}

}  // namespace gannet::test
