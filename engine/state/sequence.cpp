#include "engine/state/sequence.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <numeric>

#include "engine/files/fingerprint.h"
#include "engine/state/hashing_streams.h"
#include "kernels/base/arithmetic.h"
#include "kernels/base/hash.h"
#include "kernels/operands.h"

namespace gannet {
namespace {

constexpr size_t recent_snapshots = 3;  // Eviction spares the oldest snapshot and the newest three.

// A saved sequence, in the host's byte order: the header, the snapshots' lengths and replays, the
// tokens, the rings' floor if there are any, a hash of all that, the buffers in the device's own
// layouts, and a hash of everything.
struct SavedHeader {
  std::array<char, 12> magic{"gannet-seq\n"};
  uint32_t version = 3;  // Also counts changes to any device's layout of a cache or a state.
  uint64_t identity = 0;
  uint16_t snapshots = 0;
  uint16_t replay = 0;
  uint32_t tokens = 0;
};

void check_cache_format(const Graph& graph, Format format) {
  const FormatInfo& layout = info(format);
  if (!is_cache_format(format)) {
    fail("a KV cache can be f32, f16, q8_0 or q4_0, but not {}", layout.name);
  }
  for (const Command& command : graph.commands()) {
    const auto* attention = std::get_if<Attention>(&command);
    if (attention == nullptr || attention->head_size % layout.block_size == 0) continue;
    fail("a {} KV cache needs a head size that is a multiple of {}, and this model's is {}",
         layout.name, layout.block_size, attention->head_size);
  }
}

}  // namespace

size_t cache_bytes(const CachePlaceholder& cache, const SessionOptions& options, int ring,
                   int positions) {
  const Format format = cache.holds_keys ? options.key_cache : options.value_cache;
  if (cache.kept > 0) positions = std::min(positions, ring);
  return info(format).row_bytes(cache.width) * round_up<size_t>(positions, KvCache::page_positions);
}

Sequence::Sequence(const Model& model, const SessionOptions& options)
    : model_(model),
      options_(options),
      context_(options.context > 0 ? options.context : model.info().trained_context),
      caches_(model.graph().caches().size()),
      rings_(model, caches_, options.batch),
      states_(allocate_states(true)) {
  check_cache_format(model.graph(), options.key_cache);
  check_cache_format(model.graph(), options.value_cache);
}

size_t Sequence::state_bytes(size_t state, bool with_log) const {
  const StatePlaceholder& sizes = model_.graph().states()[state];
  return sizeof(float) * (sizes.width - (with_log ? 0 : sizes.log_floats));
}

Sequence::Buffers Sequence::allocate_states(bool with_logs) const {
  Buffers states(model_.graph().states().size());
  for (size_t i = 0; i < states.size(); ++i) {
    states[i] = state_device(i).allocate(state_bytes(i, with_logs), Device::Reader::Device);
  }
  return states;
}

void Sequence::copy_states(const Buffers& from, const Buffers& to) const {
  for (size_t i = 0; i < from.size(); ++i) state_device(i).copy(*from[i], *to[i]);
}

size_t Sequence::cache_bytes(size_t cache, int positions) const {
  return gannet::cache_bytes(model_.graph().caches()[cache], options_, rings_.size(), positions);
}

SessionMemory Sequence::memory() const {
  SessionMemory memory{.recurrent = rings_.copy_bytes()};
  for (const auto& cache : caches_) memory.cache += cache ? cache->bytes() : 0;
  for (const auto& state : states_) memory.recurrent += state->bytes();
  for (const Snapshot& snapshot : snapshots_) {
    for (const auto& state : snapshot.states) memory.recurrent += state->bytes();
  }
  return memory;
}

std::vector<Command> Sequence::commands() const {
  const std::span<const Command> unbound = model_.stages().commands();
  std::vector<Command> bound(unbound.begin(), unbound.end());
  for (Command& command : bound) {
    const Operands all = operands(command);
    for (Buffer** state : all.states) *state = states_[placeholder(*state).index].get();
    if (all.cache == nullptr) continue;
    const auto bound_cache = [&](const Buffer* cache) {
      return cache != nullptr ? caches_[placeholder(cache).index].get() : nullptr;
    };
    *all.cache = {bound_cache(all.cache->keys), bound_cache(all.cache->values), options_.key_cache,
                  options_.value_cache, all.cache->slides};
  }
  return bound;
}

int Sequence::capacity_for(int needed) const {
  if (needed <= capacity_) return capacity_;
  // A quarter more keeps copies and new plans rare, and idle memory small.
  const int64_t wanted = std::min<int64_t>(int64_t(needed) + needed / 4, context_);
  return int(round_up(wanted, KvCache::page_positions));
}

int Sequence::draft_room() const {
  const int first = length() + 1;
  const int end =
      rings_.size() > 0 ? round_up(first, KvCache::page_positions) : capacity_for(first);
  return std::max(std::min(end, context_) - first, 0);
}

void Sequence::grow(int needed) {
  const int capacity = capacity_for(needed);
  for (size_t i = 0; i < caches_.size(); ++i) {
    // A growth that ran out of memory leaves some caches longer than the rest.
    if (caches_[i] && caches_[i]->bytes() >= cache_bytes(i, capacity)) continue;
    auto longer = cache_device(i).allocate(cache_bytes(i, capacity), Device::Reader::Device);
    if (caches_[i] && !tokens_.empty()) cache_device(i).copy(*caches_[i], *longer);
    caches_[i] = std::move(longer);
  }
  tokens_.reserve(capacity);
  const auto is_full = [](const CachePlaceholder& cache) { return cache.kept == 0; };
  const int pages = capacity / KvCache::page_positions;
  pages_.resize(std::ranges::any_of(model_.graph().caches(), is_full) ? pages : 0);
  std::iota(pages_.begin(), pages_.end(), 0);
  const int ring_pages = rings_.size() / KvCache::page_positions;
  window_pages_.resize(ring_pages > 0 ? pages : 0);
  for (int i = 0; i < int(window_pages_.size()); ++i) window_pages_[i] = i % ring_pages;
  capacity_ = capacity;
}

Segment Sequence::begin_step(int rows, int drafts) {
  // A small step claims the rest of its page, so that how far back the rings can go does not depend
  // on drafts that were taken back.
  const int end = length() + rows;
  rings_.advance(length(), rows <= small_step_rows ? round_up(end, KvCache::page_positions) : end);
  const auto in_use = [&](std::span<const int32_t> table) {
    return table.empty() ? table : table.first(divide_up(length() + rows, KvCache::page_positions));
  };
  return {.position = length(),
          .rows = rows,
          .drafts = drafts,
          .replay = replay_,
          .pages = in_use(pages_),
          .window_pages = in_use(window_pages_)};
}

void Sequence::append(std::span<const Token> tokens, int drafts) {
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  replay_ = drafts;
}

void Sequence::take_back(int count) {
  assert(count >= 0 && count <= replay_);
  replay_ -= count;
  shorten(length() - count);
}

void Sequence::shorten(int length) {
  length = rings_.rewind(length);
  tokens_.resize(length);
  std::erase_if(snapshots_, [&](const Snapshot& snapshot) { return snapshot.length > length; });
}

// Drops the snapshot whose loss leaves the shortest gap.
Sequence::Snapshot Sequence::evict_snapshot() {
  const auto gap = [](auto at) { return at[1].length - at[-1].length; };
  auto victim = snapshots_.begin() + 1;
  for (auto other = victim; other != snapshots_.end() - recent_snapshots; ++other) {
    if (gap(other) < gap(victim)) victim = other;
  }
  Snapshot evicted = std::move(*victim);
  snapshots_.erase(victim);
  return evicted;
}

void Sequence::snapshot() {
  rings_.mark(length());
  const int marked = snapshots_.empty() ? 0 : snapshots_.back().length;
  if (states_.empty() || marked == length()) return;
  Snapshot spare = snapshots_.size() < max_snapshots ? Snapshot{} : evict_snapshot();
  if ((spare.replay > 0) != (replay_ > 0)) spare.states.clear();
  if (spare.states.empty()) spare.states = allocate_states(replay_ > 0);
  copy_states(states_, spare.states);
  snapshots_.push_back({length(), replay_, std::move(spare.states)});
}

// Even if it could take back drafts, it goes to a snapshot. Otherwise how much of the next prompt
// is read again, and so its rounding, would depend on speculation.
void Sequence::rewind(int length) {
  if (length >= this->length()) return;
  shorten(std::max(length, 0));
  recover();
}

void Sequence::recover() {
  replay_ = 0;
  if (states_.empty()) return;
  tokens_.resize(snapshots_.empty() ? 0 : snapshots_.back().length);
  if (!snapshots_.empty()) replay_ = snapshots_.back().replay;
  for (size_t i = 0; i < states_.size(); ++i) {
    if (snapshots_.empty()) {
      state_device(i).clear(*states_[i]);
    } else {
      state_device(i).copy(*snapshots_.back().states[i], *states_[i]);
    }
  }
}

void Sequence::clear() {
  tokens_.clear();
  snapshots_.clear();
  rings_.reset();
  recover();
  for (size_t i = 0; i < caches_.size(); ++i) {
    if (caches_[i]) cache_device(i).clear(*caches_[i]);
  }
}

uint64_t Sequence::identity() const {
  // Each cache and state is laid out by its own device.
  std::vector<std::string> layouts;
  const auto add = [&](const Device& device) {
    layouts.push_back(fmt::format("{}/{}", device.info().backend, device.info().features));
  };
  for (size_t i = 0; i < caches_.size(); ++i) add(cache_device(i));
  for (size_t i = 0; i < states_.size(); ++i) add(state_device(i));
  if (std::ranges::adjacent_find(layouts, std::not_equal_to()) == layouts.end()) layouts.resize(1);
  std::string settings =
      fmt::format("{}/{}/{}/{}", fmt::join(layouts, "/"), info(options_.key_cache).name,
                  info(options_.value_cache).name, options_.fuse);
  if (rings_.size() > 0) settings += fmt::format("/{}", rings_.size());
  return hash_text(settings, fingerprint(model_.info().parts));
}

// Calls `visit` with each buffer and its device, and a vector as long as the part of it that is in
// use.
template <typename Visit>
void Sequence::for_each_saved_buffer(Visit visit) const {
  if (tokens_.empty()) return;
  std::vector<std::byte> bytes;
  const auto visit_part = [&](Device& device, Buffer& buffer, size_t size) {
    bytes.resize(size);
    visit(device, buffer, std::span(bytes));
  };
  const auto visit_states = [&](const Buffers& states, int replay) {
    for (size_t i = 0; i < states.size(); ++i)
      visit_part(state_device(i), *states[i], state_bytes(i, replay > 0));
  };
  for (size_t i = 0; i < caches_.size(); ++i)
    visit_part(cache_device(i), *caches_[i], cache_bytes(i, length()));
  visit_states(states_, replay_);
  for (const Snapshot& snapshot : snapshots_) visit_states(snapshot.states, snapshot.replay);
}

void Sequence::save(std::ostream& to) const {
  const SavedHeader header{.identity = identity(),
                           .snapshots = uint16_t(snapshots_.size()),
                           .replay = uint16_t(replay_),
                           .tokens = uint32_t(length())};
  std::array<int, max_snapshots> lengths{}, replays{};
  std::ranges::transform(snapshots_, lengths.begin(), &Snapshot::length);
  std::ranges::transform(snapshots_, replays.begin(), &Snapshot::replay);
  HashingWriter writer{to};
  writer.write(std::span(&header, 1));
  writer.write(std::span<int>(lengths));
  writer.write(std::span<int>(replays));
  writer.write(tokens());
  const int floor = rings_.floor();
  if (rings_.size() > 0) writer.write(std::span(&floor, 1));
  writer.write_hash();
  for_each_saved_buffer([&](Device& device, const Buffer& buffer, std::span<std::byte> bytes) {
    device.read(buffer, 0, bytes);
    writer.write(bytes);
  });
  writer.write_hash();
}

bool Sequence::load(std::istream& from) try {
  HashingReader reader{from};
  SavedHeader header;
  reader.read(std::span(&header, 1));
  if (header.magic != SavedHeader().magic) fail("this is not a saved session");
  if (header.version != SavedHeader().version || header.identity != identity() ||
      header.tokens > uint32_t(context_)) {
    return false;
  }
  std::array<int, max_snapshots> lengths{}, replays{};
  std::vector<Token> tokens(header.tokens);
  reader.read(std::span<int>(lengths));
  reader.read(std::span<int>(replays));
  reader.read(std::span(tokens));
  int floor = 0;
  if (rings_.size() > 0) reader.read(std::span(&floor, 1));
  reader.check_hash();

  rewind(0);
  if (int(tokens.size()) > capacity_) grow(int(tokens.size()));
  append(tokens, std::min<int>(header.replay, most_drafts));
  rings_.reset(floor);
  for (size_t i = 0; i < std::min<size_t>(header.snapshots, max_snapshots); ++i) {
    const int replay = std::clamp(replays[i], 0, most_drafts);
    snapshots_.push_back(
        {std::clamp(lengths[i], 0, length()), replay, allocate_states(replay > 0)});
  }
  for_each_saved_buffer([&](Device& device, Buffer& buffer, std::span<std::byte> bytes) {
    reader.read(bytes);
    device.write(buffer, 0, bytes);
  });
  reader.check_hash();
  return true;
} catch (...) {
  clear();
  throw;
}

}  // namespace gannet
