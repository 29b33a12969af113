// A saved sequence, in the host's byte order: the header, the snapshots' lengths and replays, the
// tokens, the ring's floor, a hash of all that, its pages and states in the devices' own layouts,
// and a hash of everything.
#include <algorithm>
#include <array>

#include "engine/state/hashing_streams.h"
#include "engine/state/sequence.h"

namespace gannet {
namespace {

struct SavedHeader {
  std::array<char, 12> magic{"gannet-seq\n"};
  uint32_t version = 4;  // Also counts changes to any device's layout of a cache or a state.
  uint64_t identity = 0;
  uint16_t snapshots = 0;
  uint16_t replay = 0;
  uint32_t tokens = 0;
};

}  // namespace

// Calls `visit` with each layer's part of each item: where it is, and a vector of its size.
template <typename Visit>
void Sequence::for_each_saved_part(Visit visit) const {
  std::vector<std::byte> bytes;
  const auto visit_item = [&](const Shelf& shelf, const Shelf::Lease& item) {
    for (const Shelf::Part& part : shelf.parts()) {
      bytes.resize(part.item_bytes);
      visit(*part.device, *part.buffer, *item * part.item_bytes, std::span(bytes));
    }
  };
  // A step that was cancelled may have left pages past the end.
  const auto visit_pages = [&](const Shelf& shelf, std::span<const Shelf::Lease> pages) {
    pages = pages.first(std::min<size_t>(pages.size(), pages_for(length())));
    for (const Shelf::Lease& page : pages) visit_item(shelf, page);
  };
  if (tokens_.empty()) return;
  visit_pages(pool_->pages, pages_);
  visit_pages(pool_->window_pages, ring_.pages);
  visit_item(pool_->states, state_);
  for (const Snapshot& snapshot : snapshots_) visit_item(pool_->states, snapshot.state);
}

void Sequence::save(std::ostream& to) const {
  const SavedHeader header{.identity = pool_->identity(),
                           .snapshots = uint16_t(snapshots_.size()),
                           .replay = uint16_t(replay_),
                           .tokens = uint32_t(length())};
  std::array<int, max_snapshots> lengths{}, replays{};
  std::ranges::transform(snapshots_, lengths.begin(), &Snapshot::length);
  std::ranges::transform(snapshots_, replays.begin(), &Snapshot::replay);
  const int floor = ring_.floor();
  HashingWriter writer{to};
  writer.write(std::span(&header, 1));
  writer.write(std::span<int>(lengths));
  writer.write(std::span<int>(replays));
  writer.write(tokens());
  writer.write(std::span(&floor, 1));
  writer.write_hash();
  for_each_saved_part([&](Device& device, Buffer& buffer, size_t at, std::span<std::byte> bytes) {
    device.read(buffer, at, bytes);
    writer.write(bytes);
  });
  writer.write_hash();
}

bool Sequence::load(std::istream& from) try {
  HashingReader reader{from};
  SavedHeader header;
  reader.read(std::span(&header, 1));
  if (header.magic != SavedHeader().magic) fail("this is not a saved session");
  if (header.version != SavedHeader().version || header.identity != pool_->identity() ||
      header.tokens > uint32_t(pool_->context())) {
    return false;
  }
  std::array<int, max_snapshots> lengths{}, replays{};
  std::vector<Token> tokens(header.tokens);
  int floor = 0;
  reader.read(std::span<int>(lengths));
  reader.read(std::span<int>(replays));
  reader.read(std::span(tokens));
  reader.read(std::span(&floor, 1));
  reader.check_hash();

  clear();
  if (!tokens.empty()) {
    begin_step(int(tokens.size()), 0);
    append(tokens, std::min<int>(header.replay, most_drafts));
    ring_.set_floor(ring_.size() > 0 ? std::clamp(floor, 0, length()) : 0);
  }
  for (int i = 0; state_ && i < std::min<int>(header.snapshots, max_snapshots); ++i) {
    const int least = snapshots_.empty() ? 1 : snapshots_.back().length;
    snapshots_.push_back({std::clamp(lengths[i], least, length()),
                          std::clamp(replays[i], 0, most_drafts), pool_->states.take()});
  }
  for_each_saved_part([&](Device& device, Buffer& buffer, size_t at, std::span<std::byte> bytes) {
    reader.read(bytes);
    device.write(buffer, at, bytes);
  });
  reader.check_hash();
  return true;
} catch (...) {
  pool_->distrust();
  clear();
  throw;
}

}  // namespace gannet
