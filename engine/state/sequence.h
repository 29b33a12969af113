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
  void grow(int needed);

  void begin_step(int count);
  void append(std::span<const Token> tokens);  // Which a step has just run.
  void snapshot();
  void rewind(int length);
  // For drafts. The first copies the recurrent state, and the second brings that copy back and
  // keeps `length` tokens. The caller then runs the state through those that came after the copy.
  void back_up_states();
  void return_to_backup(int length);
  void recover();  // From a step that stopped halfway.
  void clear();    // Even of what the caches hold past the end.

  void save(std::ostream& to) const;
  bool load(std::istream& from);

 private:
  using Buffers = std::vector<std::unique_ptr<Buffer>>;
  struct Snapshot {
    int length = 0;
    Buffers states;
  };

  Buffers allocate_states() const;
  void copy_states(const Buffers& from, const Buffers& to) const;
  Buffers evict_snapshot();
  Device& cache_device(size_t i) const { return model_.device_of(model_.graph().caches()[i]); }
  Device& state_device(size_t i) const { return model_.device_of(model_.graph().states()[i]); }
  size_t cache_bytes(size_t cache, int positions) const;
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
  Buffers states_;
  Buffers backup_;
  std::vector<Snapshot> snapshots_;  // By length, and none is longer than `tokens_`.
};

}  // namespace gannet
