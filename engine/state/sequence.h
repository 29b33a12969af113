#pragma once

#include <iosfwd>
#include <memory>
#include <span>
#include <vector>

#include "engine/execution/model.h"
#include "engine/execution/session.h"
#include "engine/state/rings.h"

namespace gannet {

constexpr size_t max_snapshots = 8;

// `ring` is ring_size().
size_t cache_bytes(const CachePlaceholder& cache, const SessionOptions& options, int ring,
                   int positions);

// Tokens, and what a model remembers of them: KV caches, recurrent state and snapshots of it.
// Session says what the functions that it passes on do.
class Sequence {
 public:
  Sequence(const Model& model, const SessionOptions& options);

  int context() const { return context_; }
  int length() const { return int(tokens_.size()); }
  std::span<const Token> tokens() const { return tokens_; }
  SessionMemory memory() const;

  // The graph's commands with this sequence's buffers. They are good until the caches grow.
  std::vector<Command> commands() const;
  int capacity() const { return capacity_; }
  // How many drafts may follow the next token, and leave no trace on the caches' size or the rings.
  int draft_room() const;
  void grow(int needed);

  // The segment of a step that is about to run. It is good until the caches grow.
  Segment begin_step(int rows, int drafts);
  void append(std::span<const Token> tokens, int drafts);  // Which that step has run.
  void take_back(int count);
  void snapshot();
  void rewind(int length);
  void recover();  // From a step that stopped halfway.
  void clear();    // Even of what the caches hold past the end.

  void save(std::ostream& to) const;
  bool load(std::istream& from);

 private:
  using Buffers = std::vector<std::unique_ptr<Buffer>>;
  struct Snapshot {
    int length = 0;
    int replay = 0;
    Buffers states;  // Without their logs, if there is nothing to replay.
  };

  size_t state_bytes(size_t state, bool with_log) const;
  Buffers allocate_states(bool with_logs) const;
  void copy_states(const Buffers& from, const Buffers& to) const;
  Snapshot evict_snapshot();
  void shorten(int length);
  Device& cache_device(size_t i) const { return model_.device_of(model_.graph().caches()[i]); }
  Device& state_device(size_t i) const { return model_.device_of(model_.graph().states()[i]); }
  size_t cache_bytes(size_t cache, int positions) const;
  int capacity_for(int needed) const;  // What it would be with room for so many tokens.
  uint64_t identity() const;
  template <typename Visit>
  void for_each_saved_buffer(Visit visit) const;

  const Model& model_;
  const SessionOptions options_;
  const int context_;
  int capacity_ = 0;
  std::vector<Token> tokens_;
  Buffers caches_;
  Rings rings_;
  std::vector<int32_t> pages_;  // These are Segment's tables, for the whole capacity.
  std::vector<int32_t> window_pages_;
  Buffers states_;
  int replay_ = 0;  // The last tokens, which were drafts and are still only in the states' logs.
  std::vector<Snapshot> snapshots_;  // By length, and none is longer than `tokens_`.
};

}  // namespace gannet
