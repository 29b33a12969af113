// What rank 0 asks of the others, each of which lends it one device. All ranks are one build of
// gannet, so structs travel as their bytes. A buffer, a weight or a plan is known by the address of
// its stand-in on rank 0.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <string>
#include <type_traits>

#include "engine/ranks/channel.h"
#include "kernels/base/error.h"
#include "kernels/device.h"

namespace gannet::ranks {

// Only those marked so are answered, so rank 0 runs ahead, and the ranks work at once.
enum class Request {
  Quit,
  Open,  // Answered.
  Close,
  Allocate,
  Upload,
  Drop,
  Write,
  Read,  // Answered, to the rank that it names.
  Receive,
  Copy,
  Clear,
  UploadBytes,  // Answered.
  Supports,     // Answered.
  Compile,
  Run,
  Profile,  // Answered.
};

// Raise the first number when a message changes.
constexpr uint64_t protocol = 5 << 16 | sizeof(Command);

class Message {
 public:
  template <typename... Parts>
  void start(const Parts&... parts) {
    bytes_.clear();
    (put(parts), ...);
  }
  void send(Channel& channel, int to) const { channel.send(to, bytes_); }
  void receive(Channel& channel, int from) {
    channel.receive(from, bytes_);
    taken_ = 0;
  }

  template <typename T>
  requires std::is_trivially_copyable_v<T>
  void put(const T& value) { append(std::as_bytes(std::span(&value, 1))); }
  template <typename T>
  void put(const std::span<T>& values) {
    put(values.size());
    append(std::as_bytes(values));
  }
  void put(const std::string& text) { put(std::span(text)); }
  void put(const Command& command);
  void put(const Step& step);  // Without its `cancel`.

  template <typename T>
  T take() {
    std::array<std::byte, sizeof(T)> value{};
    std::ranges::copy(next(sizeof(T)), value.begin());
    return std::bit_cast<T>(value);
  }
  template <typename T>
  std::vector<T> take_all() {
    std::vector<T> values;
    for (auto left = take<size_t>(); left > 0; --left) values.push_back(take<T>());
    return values;
  }
  std::span<const std::byte> take_bytes() { return next(take<size_t>()); }
  std::string take_text();
  Command take_command();  // Its pointers are still rank 0's.

 private:
  void append(std::span<const std::byte> bytes) {
    bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
  }
  std::span<const std::byte> next(size_t bytes);

  std::vector<std::byte> bytes_;
  size_t taken_ = 0;
};

// A step from a message, with the tokens and tables that it points into.
class ReceivedStep {
 public:
  explicit ReceivedStep(Message& message);
  ReceivedStep(const ReceivedStep&) = delete;

  Step step() const { return {tokens_, segments_}; }

 private:
  std::vector<Token> tokens_;
  std::vector<Segment> segments_;
  std::deque<std::vector<int32_t>> tables_;
};

}  // namespace gannet::ranks
