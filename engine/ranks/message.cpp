#include "engine/ranks/message.h"

namespace gannet::ranks {
namespace {

template <size_t Kind = 0>
Command take_kind(Message& message, size_t kind) {
  if constexpr (Kind == std::variant_size_v<Command>) {
    fail("rank 0 sent an unknown command");
  } else if (kind != Kind) {
    return take_kind<Kind + 1>(message, kind);
  } else if constexpr (std::is_same_v<std::variant_alternative_t<Kind, Command>, Linear>) {
    return Linear{message.take<View>(), message.take_all<Linear::Product>(),
                  message.take<std::optional<Norm>>()};
  } else {
    return message.take<std::variant_alternative_t<Kind, Command>>();
  }
}

}  // namespace

void Message::put(const Command& command) {
  put(command.index());
  std::visit(
      [&]<typename Op>(const Op& op) {
        if constexpr (std::is_same_v<Op, Linear>) {
          put(op.input);
          put(std::span(op.products));
          put(op.norm);
        } else {
          put(op);
        }
      },
      command);
}

void Message::put(const Step& step) {
  put(step.tokens);
  put(step.segments);
  for (const Segment& segment : step.segments) {
    put(segment.pages);
    put(segment.window_pages);
  }
}

ReceivedStep::ReceivedStep(Message& message)
    : tokens_(message.take_all<Token>()), segments_(message.take_all<Segment>()) {
  for (Segment& segment : segments_) {
    segment.pages = tables_.emplace_back(message.take_all<int32_t>());
    segment.window_pages = tables_.emplace_back(message.take_all<int32_t>());
  }
}

Command Message::take_command() { return take_kind(*this, take<size_t>()); }

std::string Message::take_text() {
  const std::span<const std::byte> bytes = take_bytes();
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::span<const std::byte> Message::next(size_t bytes) {
  if (bytes > bytes_.size() - taken_) fail("a message from another rank is cut short");
  taken_ += bytes;
  return std::span(bytes_).subspan(taken_ - bytes, bytes);
}

}  // namespace gannet::ranks
