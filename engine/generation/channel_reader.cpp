#include "engine/generation/channel_reader.h"

#include <utility>

#include "engine/text/tools/call_format.h"

namespace gannet {
namespace {

constexpr std::string_view channel = "<|channel|>", message = "<|message|>";
constexpr std::string_view recipient = "to=functions.";
constexpr size_t longest_header = 120;  // In bytes. Only a model that has lost its way writes more.

}  // namespace

bool ChannelReader::suits(const Tokenizer& tokenizer) {
  return tokenizer.find_special(channel) && tokenizer.find_special(message) &&
         tokenizer.find_special("<|call|>");
}

std::string ChannelReader::correction(std::string_view part) const {
  const bool has_channel = header_.find(channel) != header_.npos;
  const std::string opening(has_channel ? "" : channel);
  if (header_.size() > longest_header) return std::string(message);
  if (calls_ == Calls::Forbidden && part.starts_with(" to")) {
    return opening + (has_channel ? "" : "final") + std::string(message);
  }
  if (!header_.ends_with(channel) || (may_reason_ && part.starts_with("anal"))) return "";
  if (calls_ == Calls::Required) return std::string(harmony_opener.substr(channel.size()));
  if (part.starts_with("final")) return "";
  if (calls_ == Calls::Forbidden) return "final" + std::string(message);
  return part.starts_with("comment") ? "" : "commentary";
}

std::string ChannelReader::read(std::string_view spelling, std::string text) {
  if (state_ == State::Call) return text;
  if (state_ != State::Header) {
    if (spelling != tags.end) return text;
    return std::exchange(state_, State::Header) == State::Reasoning ? std::string(tags.end) : "";
  }
  header_ += spelling;
  if (const size_t at = header_.find(recipient); at != header_.npos) {
    state_ = State::Call;
    return std::string(harmony_opener) + header_.substr(at + recipient.size());
  }
  if (spelling != message) return "";
  const bool reasons =
      std::exchange(may_reason_, false) && header_.find("analysis") != header_.npos;
  header_.clear();
  state_ = reasons ? State::Reasoning : State::Answer;
  return std::string(reasons ? tags.start : "");
}

}  // namespace gannet
