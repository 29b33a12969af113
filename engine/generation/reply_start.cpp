#include "engine/generation/reply_start.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/generation/channel_reader.h"

namespace gannet {
namespace {

// Any model may write <think>. These count only where the vocabulary has a token for the end tag.
constexpr ReasoningTags tags_of_families[] = {
    {"<|channel>thought", "<channel|>"},         // Gemma 4
    {"[THINK]", "[/THINK]"},                     // Mistral
    {"<seed:think>", "</seed:think>"},           // Seed
    {"<|START_THINKING|>", "<|END_THINKING|>"},  // Command
};

std::vector<ReasoningTags> reasoning_tags(const Tokenizer& tokenizer) {
  std::vector<ReasoningTags> all = {{}};
  std::ranges::copy_if(tags_of_families, std::back_inserter(all), [&](const ReasoningTags& tags) {
    return tokenizer.find_special(tags.end).has_value();
  });
  return all;
}

bool names_tag(std::string_view grammar, std::string_view tag, const Tokenizer& tokenizer) {
  const std::optional<Token> token = tokenizer.find_special(tag);
  return grammar.find(tag) != std::string_view::npos ||
         (token && grammar.find(fmt::format("<[{}]>", *token)) != std::string_view::npos);
}

}  // namespace

ReplyStart reply_start(const MarkedText& prompt, const Tokenizer& tokenizer,
                       const ReplySettings& settings) {
  if (ChannelReader::suits(tokenizer))
    return {ReplyParser::Start::Undecided, {ChannelReader::tags}};
  const std::string_view bytes = prompt.bytes();
  const std::string_view text = bytes.substr(0, bytes.find_last_not_of(" \n") + 1);
  const std::vector<ReasoningTags> all = reasoning_tags(tokenizer);
  for (const ReasoningTags& tags : all) {
    if (text.ends_with(tags.start) && !prompt.any_quoted(text.size() - 1, 1)) {
      return {ReplyParser::Start::Reasoning, {tags}};
    }
  }
  // A grammar that has a start tag in it describes the whole reply.
  const bool has_tag = settings.schema.empty() && std::ranges::any_of(all, [&](const auto& tags) {
                         return names_tag(settings.grammar, tags.start, tokenizer);
                       });
  if (has_tag || (!settings.grammar.empty() && settings.reasoning_budget == 0)) return {};
  return {ReplyParser::Start::Undecided, all};
}

}  // namespace gannet
