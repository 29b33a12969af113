// A sequence's convolution state is a ring of RING_ROWS rows of COLUMNS channels: position p's
// input is in row p % RING_ROWS. A small step thus writes no row that it reads.
#include "step.inc"

#define RING_ROWS (TAPS + MOST_DRAFTS)

// Where the input from `back` positions before the segment's row `place` is, for `back` up to
// RING_ROWS.
uint ring_index(Segment segment, uint place, uint back, uint channel) {
  uint row = (segment.position + place + RING_ROWS - back) % RING_ROWS;
  return (segment.state * RING_ROWS + row) * COLUMNS + channel;
}
