#pragma once

#include <vector>

#include "engine/execution/model.h"
#include "engine/execution/session_options.h"
#include "engine/state/shelf.h"

namespace gannet {

constexpr int max_snapshots = 8;

inline int pages_for(int positions) {
  return int((int64_t(positions) + KvCache::page_positions - 1) / KvCache::page_positions);
}

// Items on each of a pool's shelves.
struct Room {
  int pages = 0;
  int window_pages = 0;
  int states = 0;

  void operator+=(const Room& more) {
    *this = {pages + more.pages, window_pages + more.window_pages, states + more.states};
  }
};

size_t page_bytes(const CachePlaceholder& cache, const SessionOptions& options);
// Throws unless they suit the heads.
void check_cache_formats(const Graph& graph, const SessionOptions& options);
int widest_window(const Graph& graph);          // In positions; 0 if no cache slides.
int ring_pages(const Graph& graph, int batch);  // That a sequence has of the sliding caches.
// All that one sequence can hold, with its snapshots and a copy of its ring.
Room room_for_one(const Graph& graph, int context, int batch);

// What a model remembers of all its sequences: pages of KV caches, and recurrent states.
class StatePool {
 public:
  StatePool(const Model& model, const SessionOptions& options);

  int context() const { return context_; }  // The most tokens in one sequence.
  int window() const { return window_; }
  int ring_pages() const { return ring_pages_; }

  void set_limits(const Room& room);  // At first, room_for_one().
  bool has_room(const Room& more) const;
  void reserve(const Room& more);
  void distrust();
  size_t bytes_of(const Room& items) const;
  Room in_use() const { return {pages.in_use(), window_pages.in_use(), states.in_use()}; }
  SessionMemory memory() const;

  // The graph's commands with the pool's buffers. They are good until version() changes.
  std::vector<Command> commands() const;
  int version() const { return pages.version() + window_pages.version() + states.version(); }
  // Equal for two pools only if one can take up the other's bytes.
  uint64_t identity() const;

  Shelf pages;         // Of the caches that keep every position.
  Shelf window_pages;  // Of those that slide.
  Shelf states;

 private:
  const Model& model_;
  const SessionOptions options_;
  const int context_;
  const int window_;
  const int ring_pages_;
  std::vector<size_t> part_of_cache_;  // On its own shelf.
};

}  // namespace gannet
