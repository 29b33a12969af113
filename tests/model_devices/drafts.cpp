#include "tests/model_devices/drafts.h"

#include <algorithm>
#include <numeric>

#include "engine/execution/runner.h"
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
    drafting.sequence().take_back(rows - kept);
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

// Sequences that share a page or a state, and then part, must each get the bits that they would
// alone.
void shares_steps_exactly(Device& device, const std::string& architecture) {
  const bool is_brief = device.info().kind == DeviceInfo::Kind::Software;
  const auto model = ModelFile({architecture, Format::Q4_K}).load(device);
  Runner runner(*model, {});
  std::vector<Sequence> together(1, Sequence(runner.pool()));
  runner.evaluate(together[0], some_tokens(is_brief ? 1 : 245), 1, nullptr);
  const std::vector<Token> tokens = some_tokens(is_brief ? 3 : small_step_rows, 2);
  for (size_t i = 1; i < tokens.size(); ++i) {
    together.push_back(together.back());
    runner.evaluate(together.back(), {&tokens[i], 1}, 1, nullptr);
  }
  std::vector<Sequence> alone = together;
  std::vector<Extension> extensions;
  for (size_t i = 0; i < tokens.size(); ++i) extensions.push_back({&together[i], {&tokens[i], 1}});
  for (int step = 0; step < 2; ++step) {
    runner.evaluate_each(extensions);
    const std::vector<float> all(runner.logits().all().begin(), runner.logits().all().end());
    for (size_t i = 0; i < tokens.size(); ++i) {
      runner.evaluate(alone[i], {&tokens[i], 1}, 1, nullptr);
      const std::span<const float> row = runner.logits().row(0);
      ASSERT_TRUE(std::ranges::equal(row, std::span(all).subspan(i * row.size(), row.size())))
          << "sequence " << i;
    }
  }
}

// Steps that need not be exact take other kernels, and are held only to the reference.
std::vector<float> wide_step(const Model& model, int rows) {
  Runner runner(model, {});
  const std::vector<Token> tokens = some_tokens(rows);
  std::vector<Sequence> sequences(tokens.size(), Sequence(runner.pool()));
  for (const size_t first : {0, 1, 2}) {
    std::vector<Extension> extensions;
    for (size_t i = 0; i < tokens.size(); ++i) {
      extensions.push_back({&sequences[i], {&tokens[(first + i) % tokens.size()], 1}});
    }
    runner.evaluate_each(extensions, false);
  }
  return {runner.logits().all().begin(), runner.logits().all().end()};
}

void takes_wide_steps(Device& device, const std::string& architecture, int rows) {
  const ModelFile file({architecture, Format::F16});
  const auto reference = open_reference_device();
  EXPECT_LE(
      relative_error(wide_step(*file.load(device), rows), wide_step(*file.load(*reference), rows)),
      1e-2);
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
  for (const std::string name : {"qwen3moe", "qwen35", "lfm2", "gemma4"}) {
    tests.push_back({"together_" + name, [=](Device& d) { shares_steps_exactly(d, name); }});
    tests.push_back({"wide_" + name, [=](Device& d) { takes_wide_steps(d, name, 21); }});
  }
  tests.push_back({"wide_small", [](Device& d) { takes_wide_steps(d, "qwen35", 11); }});
  tests.push_back({"shortlists", shortlists_change_no_bit});
  add("unfused", {"qwen35", Format::Q8_0}, {.fuse = false});
  add("quantized_cache", {"qwen3", Format::Q8_0},
      {.key_cache = Format::Q8_0, .value_cache = Format::Q4_0});
}

}  // namespace gannet::test
