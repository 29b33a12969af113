#pragma once

#include <vector>

#include "engine/state/shelf.h"

namespace gannet {

// A sequence's pages of the sliding caches, which write new positions over those that have left
// their window. It knows how far back the sequence can go. Just before the latest mark would be
// lost, it pins its pages, so that later steps write to copies.
class Ring {
 public:
  // `size` is in pages, and is 0 if no cache slides.
  Ring(int size, int window) : size_(size), window_(window) {}

  int size() const { return size_; }
  int floor() const { return floor_; }             // The shortest length whose window is whole.
  void set_floor(int length) { floor_ = length; }  // For one that is loaded.

  void mark(int length) { mark_ = length; }
  // Before a step that takes the sequence from `length` to `end`.
  void advance(int length, int end);
  bool would_pin(int end) const;
  int resumable(int length) const;  // The most of `length` that it can go back to,
  int rewind(int length);           // which this returns.

  std::vector<Shelf::Lease> pages;  // Page i of the sequence is in pages[i % size()].

 private:
  int floor_at(int end) const;

  int size_;
  int window_;
  int floor_ = 0;
  int mark_ = 0;
  std::vector<Shelf::Lease> pinned_;
  int pinned_floor_ = 0;  // Those serve the lengths from this to the next; 0 for none.
  int pinned_length_ = 0;
};

}  // namespace gannet
