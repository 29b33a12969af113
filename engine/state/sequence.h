#pragma once

#include <iosfwd>
#include <span>
#include <vector>

#include "engine/state/pool.h"
#include "engine/state/ring.h"

namespace gannet {

// Tokens, and leases on what a model remembers of them. A copy shares all of that until one of the
// two writes, so it is cheap. Session says what the functions that it passes on do.
class Sequence {
 public:
  explicit Sequence(StatePool& pool) : pool_(&pool), ring_(pool.ring_pages(), pool.window()) {}

  int length() const { return int(tokens_.size()); }
  std::span<const Token> tokens() const { return tokens_; }
  Room held() const;           // Shared or not, but without its snapshots.
  Room needs(int rows) const;  // What so many more tokens would take from the pool.
  int draft_room() const;      // Drafts stay in the page of the token before them.

  // Takes and copies what a step will write to. The segment is good until the next call.
  Segment begin_step(int rows, int drafts);
  void append(std::span<const Token> tokens, int drafts);  // Which that step has run.
  void take_back(int count);  // The last of those drafts, before the next step.
  void snapshot();
  int resumable(int length) const;  // The length that rewind() would leave.
  void rewind(int length);
  void recover();  // From a step that stopped halfway.
  void clear() { *this = Sequence(*pool_); }

  void save(std::ostream& to) const;
  bool load(std::istream& from);

 private:
  struct Snapshot {
    int length = 0;
    int replay = 0;
    Shelf::Lease state;
  };

  int ring_end(int rows) const;
  void shorten(int length);
  void evict_snapshot();
  template <typename Visit>
  void for_each_saved_part(Visit visit) const;

  StatePool* pool_;
  std::vector<Token> tokens_;
  std::vector<Shelf::Lease> pages_;
  Ring ring_;
  Shelf::Lease state_;  // Null while there is no past, or the model has no recurrent state.
  int replay_ = 0;  // The last tokens, which were drafts and are still only in the state's logs.
  std::vector<Snapshot> snapshots_;            // By length, and none is longer than `tokens_`.
  std::vector<int32_t> table_, window_table_;  // The last segment's.
};

}  // namespace gannet
