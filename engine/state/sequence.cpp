#include "engine/state/sequence.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <istream>
#include <ostream>

#include "engine/files/fingerprint.h"
#include "kernels/base/arithmetic.h"
#include "kernels/base/hash.h"
#include "kernels/operands.h"

namespace gannet {
namespace {

constexpr size_t recent_snapshots = 3;  // Eviction spares the oldest snapshot and the newest three.

// A saved sequence, in the host's byte order: the header, the snapshots' lengths, the tokens, the
// rings' floor if there are any, a hash of all that, the buffers in the device's own layouts, and a
// hash of everything.
struct SavedHeader {
  std::array<char, 12> magic{"gannet-seq\n"};
  uint32_t version = 2;  // Also counts changes to any device's layout of a cache or a state.
  uint64_t identity = 0;
  uint32_t snapshots = 0;
  uint32_t tokens = 0;
};

struct HashingWriter {
  std::ostream& to;
  uint64_t hash = 0;

  template <typename T>
  void write(std::span<T> values) {
    to.write(reinterpret_cast<const char*>(values.data()), std::streamsize(values.size_bytes()));
    hash = hash_bytes(std::as_bytes(values), hash);
  }
  void write_hash() {
    const uint64_t so_far = hash;
    write(std::span(&so_far, 1));
  }
};

struct HashingReader {
  std::istream& from;
  uint64_t hash = 0;

  template <typename T>
  void read(std::span<T> values) {
    if (!from.read(reinterpret_cast<char*>(values.data()), std::streamsize(values.size_bytes()))) {
      fail("the saved session is cut short");
    }
    hash = hash_bytes(std::as_bytes(values), hash);
  }
  void check_hash() {
    [[maybe_unused]] const uint64_t so_far = hash;
    uint64_t stored = 0;
    read(std::span(&stored, 1));
#ifndef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION  // A fuzzer cannot forge a hash, but a person can.
    if (stored != so_far) fail("the saved session is damaged");
#endif
  }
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
  return info(format).row_bytes(cache.width) * round_up<size_t>(positions, KvCache::granule);
}

Sequence::Sequence(const Model& model, const SessionOptions& options)
    : model_(model),
      options_(options),
      context_(options.context > 0 ? options.context : model.info().trained_context),
      caches_(model.graph().caches().size()),
      rings_(model, caches_, options.batch),
      states_(allocate_states()) {
  check_cache_format(model.graph(), options.key_cache);
  check_cache_format(model.graph(), options.value_cache);
}

Sequence::Buffers Sequence::allocate_states() const {
  Buffers states;
  for (const Placeholder& state : model_.graph().states()) {
    states.push_back(
        model_.device_of(state).allocate(state.width * sizeof(float), Device::Reader::Device));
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
  for (const auto& state : states_) memory.recurrent += state->bytes() * (1 + snapshots_.size());
  for (const auto& state : backup_) memory.recurrent += state->bytes();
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
    const bool is_ring = model_.graph().caches()[placeholder(all.cache->keys).index].kept > 0;
    const bool wraps = is_ring && capacity_ > rings_.size();
    *all.cache = {
        bound_cache(all.cache->keys), bound_cache(all.cache->values),    options_.key_cache,
        options_.value_cache,         wraps ? rings_.size() : capacity_, wraps};
  }
  return bound;
}

void Sequence::grow(int needed) {
  // A quarter more keeps copies and new plans rare, and idle memory small.
  const int64_t wanted = std::min<int64_t>(int64_t(needed) + needed / 4, context_);
  const auto capacity = int(round_up(wanted, KvCache::granule));
  for (size_t i = 0; i < caches_.size(); ++i) {
    // A growth that ran out of memory leaves some caches longer than the rest.
    if (caches_[i] && caches_[i]->bytes() >= cache_bytes(i, capacity)) continue;
    auto longer = cache_device(i).allocate(cache_bytes(i, capacity), Device::Reader::Device);
    if (caches_[i] && !tokens_.empty()) cache_device(i).copy(*caches_[i], *longer);
    caches_[i] = std::move(longer);
  }
  tokens_.reserve(capacity);
  capacity_ = capacity;
}

void Sequence::begin_step(int count) { rings_.advance(length(), length() + count); }

void Sequence::append(std::span<const Token> tokens) {
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
}

// Drops the snapshot whose loss leaves the shortest gap.
Sequence::Buffers Sequence::evict_snapshot() {
  const auto gap = [](auto at) { return at[1].length - at[-1].length; };
  auto victim = snapshots_.begin() + 1;
  for (auto other = victim; other != snapshots_.end() - recent_snapshots; ++other) {
    if (gap(other) < gap(victim)) victim = other;
  }
  Buffers states = std::move(victim->states);
  snapshots_.erase(victim);
  return states;
}

void Sequence::snapshot() {
  rings_.mark(length());
  const int marked = snapshots_.empty() ? 0 : snapshots_.back().length;
  if (states_.empty() || marked == length()) return;
  Buffers copies = snapshots_.size() < max_snapshots ? allocate_states() : evict_snapshot();
  copy_states(states_, copies);
  snapshots_.push_back({length(), std::move(copies)});
}

void Sequence::rewind(int length) {
  if (length >= this->length()) return;
  length = rings_.rewind(std::max(length, 0));
  tokens_.resize(length);
  std::erase_if(snapshots_, [&](const Snapshot& snapshot) { return snapshot.length > length; });
  recover();
}

void Sequence::back_up_states() {
  if (backup_.empty()) backup_ = allocate_states();
  copy_states(states_, backup_);
}

void Sequence::return_to_backup(int length) {
  tokens_.resize(rings_.rewind(length));
  copy_states(backup_, states_);
}

void Sequence::recover() {
  if (states_.empty()) return;
  tokens_.resize(snapshots_.empty() ? 0 : snapshots_.back().length);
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
  const auto visit_states = [&](const Buffers& states) {
    for (size_t i = 0; i < states.size(); ++i)
      visit_part(state_device(i), *states[i], states[i]->bytes());
  };
  for (size_t i = 0; i < caches_.size(); ++i)
    visit_part(cache_device(i), *caches_[i], cache_bytes(i, length()));
  visit_states(states_);
  for (const Snapshot& snapshot : snapshots_) visit_states(snapshot.states);
}

void Sequence::save(std::ostream& to) const {
  const SavedHeader header{.identity = identity(),
                           .snapshots = uint32_t(snapshots_.size()),
                           .tokens = uint32_t(length())};
  std::array<int, max_snapshots> lengths{};
  std::ranges::transform(snapshots_, lengths.begin(), &Snapshot::length);
  HashingWriter writer{to};
  writer.write(std::span(&header, 1));
  writer.write(std::span<int>(lengths));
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
  std::array<int, max_snapshots> lengths{};
  std::vector<Token> tokens(header.tokens);
  reader.read(std::span<int>(lengths));
  reader.read(std::span(tokens));
  int floor = 0;
  if (rings_.size() > 0) reader.read(std::span(&floor, 1));
  reader.check_hash();

  rewind(0);
  if (int(tokens.size()) > capacity_) grow(int(tokens.size()));
  append(tokens);
  rings_.reset(floor);
  for (size_t i = 0; i < std::min<size_t>(header.snapshots, max_snapshots); ++i) {
    snapshots_.push_back({std::clamp(lengths[i], 0, length()), allocate_states()});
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
